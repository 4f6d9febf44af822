"""The package as users install it, outside the checkout."""

import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import derain_jax
from tests.helpers import save, scene, train_words

pytestmark = pytest.mark.slow
ROOT = Path(__file__).parent.parent


def call(*words, **options):
    done = subprocess.run([*map(str, words)], capture_output=True, text=True, **options)
    assert done.returncode == 0, done.stderr
    return done.stdout


def uv(*words):
    return call(sys.executable, "-m", "uv", *words)


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A repository of the checkout as it is now, uncommitted changes included."""
    path = tmp_path_factory.mktemp("repository")
    call("git", "init", path)
    git = ["git", "--git-dir", path / ".git", "--work-tree", ROOT]
    call(*git, "add", "--all", cwd=ROOT)
    call(*git, "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "test", cwd=ROOT)
    return path


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    folder = tmp_path_factory.mktemp("wheel")
    uv("build", ROOT, "--out-dir", folder, "--python", sys.executable)
    return next(folder.glob("*.whl"))


def test_the_wheel_holds_the_configs_weights_and_types(wheel):
    files = [
        path
        for folder in ("configs", "derain_jax")
        for path in (ROOT / folder).rglob("*")
        if path.is_file() and "__pycache__" not in path.parts
    ]
    names = (path.relative_to(ROOT).as_posix().removeprefix("derain_jax/") for path in files)
    held = {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info" not in name}
    assert held == {f"derain_jax/{name}" for name in names} > {"derain_jax/py.typed"}


def test_windows_has_a_wheel_for_everything_required():
    platform = ["--python-platform", "windows", "--python", sys.executable]
    pins = uv("pip", "compile", ROOT / "pyproject.toml", *platform)
    assert "jaxlib==" in pins
    assert "array-record" not in pins


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_a_new_environment_trains_exports_and_derains(source, request, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("JAX_NUM_CPU_DEVICES", "2")
    found = request.getfixturevalue("wheel" if source == "wheel" else "repository")
    uv("venv", "env", "--python", sys.executable)
    uv("pip", "install", "--python", "env", found if source == "wheel" else f"git+{found.as_uri()}")
    command = Path("env/bin/derain-jax").absolute()
    call(command, *train_words("run", ""))
    call(command, "export", "run", "--output", "exported")
    shutil.rmtree("run")

    uv("pip", "uninstall", "--python", "env", "array-record")  # As on Windows.
    save(Path("rainy.png"), scene(0))
    for model in ("exported", "wiper-s"):
        call(command, "infer", "rainy.png", "--output", f"{model}.png", "--model", model)
        expected = derain_jax.load(model)(scene(0))
        np.testing.assert_allclose(Image.open(f"{model}.png"), expected.astype(int), atol=1)
    refusal = subprocess.run([command, "train", "--config=quickstart"], capture_output=True)
    assert refusal.stderr.startswith(b"error: Training needs ArrayRecord")
    assert not os.path.exists("runs")
