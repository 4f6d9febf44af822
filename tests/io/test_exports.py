import json
import shutil
from pathlib import Path

import jax
import numpy as np
import pytest
from orbax.checkpoint import v1 as ocp

import derain_jax
from derain_jax import UserError
from derain_jax.io import atomic, exports
from derain_jax.io.locate import open_model
from tests.helpers import TINY, logged, tiny, train_words

FIXTURES = Path(__file__).parent.parent / "fixtures"


@pytest.mark.parametrize(("seed", "name"), list(enumerate(TINY)))
def test_round_trip(tmp_path, seed, name):
    trained = tiny(name, seed, **({"batch_norm": True} if name == "hdrnet" else {}))
    exports.save(tmp_path / "ü x", trained)
    loaded = open_model(tmp_path / "ü x")
    assert loaded.model == trained.model
    jax.tree.map(np.testing.assert_array_equal, loaded.variables, trained.variables)


def test_orbax_alone_reads_it(tiny_export):
    assert isinstance(ocp.load(tiny_export)["params"]["input"]["kernel"], np.ndarray)
    metadata = ocp.metadata(tiny_export).custom_metadata
    assert (metadata["model"], metadata["settings"]["stages"]) == ("prenet", 2)


def test_an_export_does_not_tell_where_it_was_made(tiny_export):
    contents = b"".join(file.read_bytes() for file in tiny_export.rglob("*") if file.is_file())
    assert tiny_export.parent.name.encode() not in contents


def test_settings_follow_a_colon(tiny_export):
    assert open_model(f"{tiny_export}:stages=1").model.stages == 1
    with pytest.raises(UserError, match="does not fit"):
        open_model(f"{tiny_export}:features=8")
    with pytest.raises(UserError, match="stages is 'many'"):
        open_model(f"{tiny_export}:stages=many")


@pytest.mark.parametrize("seed", range(8))
def test_damage_gives_a_message_or_the_right_weights(tiny_export, tmp_path, seed):
    rng = np.random.default_rng(seed)
    copy = shutil.copytree(tiny_export, tmp_path / "copy")
    files = sorted((f for f in copy.rglob("*") if f.is_file()), key=lambda f: -f.stat().st_size)
    file = files[seed // 2]
    data = bytearray(file.read_bytes())
    middle = rng.integers(len(data) // 4, len(data) // 2)
    data[middle : len(data) if seed % 2 else middle + 4] = b"" if seed % 2 else b"\x01\x02\x03\x04"
    file.write_bytes(data)
    try:
        loaded = open_model(copy)
    except UserError as error:
        assert "damaged" in str(error)
    else:
        assert file != files[0]  # The largest file holds the weights.
        jax.tree.map(np.testing.assert_array_equal, loaded.variables, tiny("prenet").variables)


def test_a_newer_format_is_refused(tiny_export, tmp_path):
    file = shutil.copytree(tiny_export, tmp_path / "copy") / "_CHECKPOINT_METADATA"
    metadata = json.loads(file.read_text())
    metadata["custom_metadata"]["format_version"] += 1
    file.write_text(json.dumps(metadata))
    with pytest.raises(UserError, match="upgrade"):
        open_model(file.parent)


def test_export_never_replaces_another_kind_of_folder(cli, tiny_export, tmp_path):
    (tmp_path / "thesis.txt").write_text("mine")
    assert cli("export", tiny_export, "--output", tmp_path, "--overwrite")[0] == 1
    assert (tmp_path / "thesis.txt").exists()
    assert cli("export", tiny_export, "--output", tmp_path / "new")[0] == 0
    assert "--overwrite" in cli("export", tiny_export, "--output", tmp_path / "new")[2]


def test_a_failed_write_leaves_the_old_file(tmp_path):
    atomic.write_bytes(tmp_path / "a", b"old")
    with pytest.raises(OSError, match="full"), atomic.staged(tmp_path / "a") as new:
        new.write_bytes(b"ne")
        raise OSError("full")
    assert [(f.name, f.read_bytes()) for f in tmp_path.iterdir()] == [("a", b"old")]


@pytest.mark.parametrize("name", TINY)
def test_format_1_exports_give_the_outputs_that_they_gave(name):
    expected = np.load(FIXTURES / "format1/outputs.npz")
    found = derain_jax.load(FIXTURES / "format1" / name)(expected["input"])
    np.testing.assert_allclose(found, expected[name], atol=1e-4)


def test_a_format_2_export_opens():
    expected = np.load(FIXTURES / "format2/outputs.npz")
    found = derain_jax.load(FIXTURES / "format2/wiper")(expected["input"])
    np.testing.assert_allclose(found, expected["wiper"], atol=1e-4)


def test_a_format_1_checkpoint_resumes(cli, pairs_dir, tmp_path):
    shutil.copytree(FIXTURES / "format1/run", tmp_path / "run")
    assert cli(*train_words(tmp_path / "run", pairs_dir))[0] == 0
    expected = np.load(FIXTURES / "format1/outputs.npz")["losses_after_step_3"]
    steps, losses = zip(*logged(tmp_path / "run"), strict=True)
    assert steps == (4, 5, 6)
    np.testing.assert_allclose(losses, expected, rtol=1e-3)
