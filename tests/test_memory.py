"""Peak memory of real processes, each on two cores at most, as memory grows with the cores."""

import os
import subprocess
import sys

import numpy as np
import pytest

import derain_jax
from derain_jax.io import exports
from derain_jax.models.base import Trained
from derain_jax.training.config import build_model, load_config
from tests.helpers import save, scene, train_words

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")]
PROGRAM = """import os, sys
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])
from derain_jax.__main__ import main
assert main(sys.argv[1:]) == 0
print(next(line.split()[1] for line in open('/proc/self/status') if 'VmHWM' in line))
"""


def peak_gigabytes(*words):
    command = [sys.executable, "-c", PROGRAM, *map(str, words)]
    return (
        int(subprocess.check_output(command, env=os.environ | {"JAX_NUM_CPU_DEVICES": "1"}))
        * 1024e-9
    )


def test_a_24_megapixel_photo_with_the_default_model(tmp_path):
    photo = save(tmp_path / "a.jpg", scene(0, 4000, 6000))
    assert peak_gigabytes("infer", photo, "--output", tmp_path / "b.jpg") < 1.5


def test_a_12_megapixel_photo_with_the_pyramid(tmp_path):
    model = build_model(load_config("pyramid"))
    exports.save(tmp_path / "model", Trained(model, model.initial_variables(0)))
    photo = save(tmp_path / "a.jpg", scene(0, 3000, 4000))
    assert (
        peak_gigabytes(
            "infer", photo, "--output", tmp_path / "b.jpg", "--model", tmp_path / "model"
        )
        < 2
    )


@pytest.mark.parametrize(("name", "most_bytes"), [(None, 320e6), ("hdrnet-lowlight", 25e6)])
def test_device_memory_is_bounded_by_a_tile(name, most_bytes):
    """At 2 and at 24 MP, no program that was compiled needs more than a fixed amount."""
    model = derain_jax.load(name)
    for size in ((1200, 1600), (4000, 6000)):
        model(np.zeros((*size, 3), np.uint8))
    families = model.restorers[0]._programs.values()
    for program in (program for family in families for program in family.compiled.values()):
        use = program.memory_analysis()
        assert (
            use.temp_size_in_bytes + use.argument_size_in_bytes + use.output_size_in_bytes
            < most_bytes
        )


def test_training_memory_does_not_grow_with_the_data(tmp_path):
    peaks = []
    for count in (400, 1600):  # Decoded, these are 0.5 and 1.9 GB.
        data = tmp_path / f"data{count}"
        for i in range(count):
            save(data / f"{i}.jpg", np.hstack([scene(i, 384, 512)] * 2))
        settings = {"data__crops_per_image": 1, "train__batch_size": 32, "train__steps": 50}
        quiet = {"train__validate_every": 50, "train__checkpoint_every": 50}
        words = train_words(
            tmp_path / f"run{count}", data, data__layout="clean_left", **settings, **quiet
        )
        peaks.append(peak_gigabytes(*words))
    assert peaks[1] < peaks[0] + 0.2
