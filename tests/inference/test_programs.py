import numpy as np
import pytest
from PIL import Image

import derain_jax
from derain_jax.io import exports
from tests.helpers import finish, save, scene, spawn, tiny


@pytest.mark.slow
def test_kept_programs_serve_other_weights_but_not_other_settings(tmp_path, monkeypatch):
    monkeypatch.setenv("DERAIN_CACHE_DIR", str(tmp_path / "cache"))
    photo, result = save(tmp_path / "a.png", scene(0)), tmp_path / "b.png"
    for seed in (0, 1):
        exports.save(tmp_path / str(seed), tiny("prenet", seed))

    def kept_after(model):
        finish(spawn(["infer", photo, "--output", result, "--overwrite", "--model", model]))
        expected = derain_jax.load(model)(scene(0)).astype(int)
        np.testing.assert_allclose(Image.open(result), expected, atol=1)
        return {path: path.stat().st_mtime_ns for path in tmp_path.glob("cache/programs/*/*")}

    (program,) = first = kept_after(tmp_path / "0")
    assert kept_after(tmp_path / "1") == first
    program.write_bytes(program.read_bytes()[:-100])
    assert kept_after(tmp_path / "1").keys() == {program}
    assert len(kept_after(f"{tmp_path / '1'}:stages=1")) == 2
