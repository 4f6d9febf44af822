"""The embedded data: scenes of overlapping shapes, under generated rain."""

import functools
from pathlib import Path
from typing import NamedTuple

import jax
import numpy as np

from derain_jax.data import dice, rain, streaks
from derain_jax.ops.pixels import from_float

_SHAPES = 40
_ONLY_RAIN = rain.RainSettings(dry=0, heavy=0, enlarged=0, textured=0, hazy=0, noisy=0)
_add_rain = jax.jit(functools.partial(rain.add_rain, settings=_ONLY_RAIN))


class Scene(NamedTuple):
    """Reads like a `Pair`."""

    name: str
    seed: tuple[int, int]
    side: int

    def read(self) -> tuple[np.ndarray, np.ndarray]:
        rng = np.random.default_rng(self.seed)
        pair = _add_rain(jax.random.key(rng.integers(2**31)), draw_scene(rng, self.side))
        rainy, clean = (from_float(np.asarray(image), np.uint8) for image in pair)
        return rainy, clean


def version() -> str:
    """Changes whenever the code that makes the data does."""
    files = (__file__, dice.__file__, rain.__file__, streaks.__file__)
    return "".join(Path(file).read_text("utf-8") for file in files)


def draw_scene(rng: np.random.Generator, side: int) -> np.ndarray:
    """Shaded discs and boxes, large ones first, as in the dead leaves model of natural images."""
    points = np.moveaxis(np.mgrid[:side, :side], 0, -1).astype(np.float32) / side
    palette = rng.uniform(0.1, 0.7, (4, 1)) + rng.uniform(-0.18, 0.18, (4, 3))
    scene = palette[0] + points @ rng.uniform(-0.2, 0.2, (2, 3))
    for radius in np.geomspace(0.35, 0.02, _SHAPES):
        angle = rng.uniform(0, np.pi)
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        local = (points - rng.uniform(0, 1, 2)) @ turn * [1, rng.uniform(1, 2)]
        u, v = np.abs(local[..., 0]), np.abs(local[..., 1])
        distance = np.hypot(u, v) if rng.random() < 0.5 else np.maximum(u, v)
        cover = ((radius - distance) * side).clip(0, 1)[..., None]
        shade = local[..., :1] * rng.uniform(-0.1, 0.1) / radius
        colour = palette[rng.integers(4)] + rng.uniform(-0.08, 0.08, 3) + shade
        scene += cover * (colour - scene)
    return scene.clip(0, 1).astype(np.float32)
