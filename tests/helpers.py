import json
import os
import subprocess
import sys

import jax
import numpy as np
from PIL import Image

from derain_jax import models
from derain_jax.io import exports
from derain_jax.models.base import Trained

TINY = {
    "prenet": {"stages": 2, "features": 16, "blocks": 1},
    "pyramid": {"scales": 2, "features": 8, "blocks": 1, "window": 64},
    "hdrnet": {"input_size": 32, "spatial_bins": 8, "luma_bins": 4},
    "wiper": {"widths": (16, 16), "encoder_blocks": (1, 2), "decoder_blocks": (1,), "context": 3},
}
QUICK_RUN = {
    "model.features": 4,
    "model.blocks": 1,
    "data.patch_size": 16,
    "train.batch_size": 4,
    "train.steps": 6,
    "train.log_every": 1,
    "train.checkpoint_every": 3,
    "train.validate_every": 3,
}


def tiny(name, seed=0, **settings):
    """A small model in which no weight is zero, so that every layer shows in the output."""
    model = models.build(name, TINY[name] | settings)
    rng = np.random.default_rng(seed)

    def draw(path, leaf):
        values = rng.normal(size=leaf.shape) * 0.7 / np.prod(leaf.shape[:-1]) ** 0.5
        if path[-1].key == "variance":
            values = 1 + abs(values)
        elif leaf.ndim == 1 or path[-2].key == "output":
            values *= 0.1
        return values.astype(np.float32)

    return Trained(model, jax.tree.map_with_path(draw, model.variable_shapes()))


def scene(seed, height=32, width=48):
    """A uint8 picture, smooth enough to survive lossy formats."""
    coarse = np.random.default_rng(seed).integers(30, 220, (8, 8, 3), np.uint8)
    return np.array(Image.fromarray(coarse).resize((width, height), Image.BICUBIC))


def save(path, pixels, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, **options)
    return path


def write_pairs(folder, count, first=0):
    for i in range(first, first + count):
        clean = scene(i)
        rainy = clean.copy()
        rainy[:, i % 5 :: 5] |= 64
        save(folder / "input" / f"{i}.png", rainy)
        save(folder / "target" / f"{i}.png", clean)
    return folder


def train_words(workdir, data, config="quickstart", base=QUICK_RUN, **changes):
    """`changes` write a setting's dot as two underscores."""
    settings = base | {"data.dir": data} | {k.replace("__", "."): v for k, v in changes.items()}
    flags = [f"--config.{key}={value}" for key, value in settings.items()]
    return ["train", "--config", config, "--workdir", str(workdir), *flags]


def spawn(words, devices=1, **options):
    return subprocess.Popen(
        [sys.executable, "-m", f"derain_jax.{words[0]}", *map(str, words[1:])],
        env=os.environ | {"JAX_NUM_CPU_DEVICES": str(devices)},
        **{"stderr": subprocess.PIPE, "text": True, **options},
    )


def finish(process):
    _, errors = process.communicate(timeout=600)
    assert process.returncode == 0, errors


def logged(workdir, key="loss"):
    lines = map(json.loads, (workdir / "metrics.jsonl").read_text().splitlines())
    return [(line["step"], line[key]) for line in lines if key in line]


def weights(path):
    leaves = jax.tree.leaves(exports.load(path).variables)
    return np.concatenate([leaf.ravel() for leaf in leaves])
