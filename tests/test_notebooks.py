"""Executes the Colab notebooks, with a stand-in for google.colab and eight simulated devices."""

import os
import re
import shutil
import sys
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import logged, save, scene, train_words, write_pairs

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent
PHOTO = "-my $(rainy) 'photo'.png"
COLAB = f"""
import os, shutil, sys, types
files = types.SimpleNamespace(
    upload=lambda: {{{PHOTO!r}: b""}}, download=lambda path: shutil.copy(path, "downloaded.png")
)
drive = types.SimpleNamespace(mount=lambda path: os.makedirs("drive", exist_ok=True))
sys.modules["google.colab"] = types.SimpleNamespace(files=files, drive=drive)
"""


@pytest.fixture
def execute(tmp_path, monkeypatch):
    """Fills in a notebook's fields, runs it, and returns its outputs."""
    import nbclient
    import nbformat

    monkeypatch.chdir(tmp_path)
    # The kernel is whichever `python` the PATH has first.
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "8")

    def run(name, **fields):
        notebook = nbformat.read(ROOT / "colab" / name, 4)
        nbformat.validate(notebook)
        form = notebook.cells[1]
        for key, value in {"SOURCE": ROOT, **fields}.items():
            form.source, count = re.subn(f"(?m)^{key} = .*", f"{key} = {str(value)!r}", form.source)
            assert count == 1
        for cell in notebook.cells:  # pip resolves, and leaves this environment as it is.
            cell.source = cell.source.replace("pip install -q", "pip install --dry-run")
        notebook.cells.insert(0, nbformat.v4.new_code_cell(COLAB))
        nbclient.NotebookClient(notebook, timeout=600).execute()
        outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
        text = "".join(output.get("text", "") for output in outputs)
        assert f"already satisfied: jax=={version('jax')}" in text
        assert re.search(r"Would install derain.jax-[\d.]+\s*\n", text), text
        return text, [output.data for output in outputs if "data" in output]

    return run


def test_deraining(execute):
    import derain_jax

    save(Path(PHOTO), scene(0))
    _, shown = execute("derain.ipynb")
    np.testing.assert_array_equal(Image.open("downloaded.png"), derain_jax.load()(scene(0)))
    assert 'class="slider"' in shown[0]["text/html"]


def test_training_resumes_after_a_disconnect(execute, pairs_dir):
    workdir = Path("drive/my run")
    fields = {
        "DATA": pairs_dir,
        "TEST_DATA": write_pairs(Path("held"), 2, first=50),
        "WORKDIR": workdir,
        "SETTINGS": " ".join(train_words("", pairs_dir, train__batch_size=8)[5:]),
    }
    execute("train.ipynb", **fields)
    unbroken = logged(workdir)
    for lost in ("checkpoints/6", "export"):
        shutil.rmtree(workdir / lost)

    text, shown = execute("train.ipynb", **fields)
    assert "Resuming from step 3" in text
    assert logged(workdir) == unbroken
    assert logged(workdir, "devices")[-1] == (6, 8)
    assert "image/png" in shown[0]
    assert "Scores on held" in shown[1]["text/html"]
    assert (workdir / "model.stablehlo").stat().st_size
