"""The host's part of rain synthesis: rendered streak layers before it, and JPEG after it."""

import functools
import io
from collections.abc import Sequence
from pathlib import Path

import jax
import numpy as np
from PIL import Image

from derain_jax.data import sets
from derain_jax.data.rain import RainSettings, add_rain
from derain_jax.errors import UserError
from derain_jax.io.files import list_files
from derain_jax.io.images import read_rgb
from derain_jax.ops.pixels import convert, from_float, to_float

# These bound the layers' memory at 400 MB.
_MAX_LAYERS = 1024
_MAX_LAYER_SIDE = 640
_JPEG_QUALITIES = (65, 96)


class Synthesizer:
    """Turns batches of clean patches into pairs. Each sample depends only on its own seed."""

    def __init__(self, settings: RainSettings, streaks_dir: str | Path = "") -> None:
        for name, share in settings._asdict().items():
            if not 0 <= share <= 1:
                raise UserError(f"data.rain.{name} is {share}; give a share from 0 to 1.")
        self._settings = settings
        self._layers = _read_layers(sets.require_folder(streaks_dir)) if streaks_dir else []

    def __call__(self, scenes: np.ndarray, seeds: Sequence[Sequence[int]]) -> np.ndarray:
        """Returns the rainy and the clean batch, stacked, in the dtype of `scenes`."""
        rngs = [np.random.default_rng(seed) for seed in seeds]
        keys = np.array([rng.integers(2**32, size=2) for rng in rngs], np.uint32)
        layers = None
        if self._layers:
            layers = np.array([self._cut_layer(rng, *scenes.shape[1:3]) for rng in rngs])
        pairs = np.stack(jax.device_get(_add_rain(keys, scenes, layers, self._settings)))
        for rng, rainy, clean in zip(rngs, *pairs, strict=True):
            if rng.random() < self._settings.jpeg:
                dry = np.array_equal(rainy, clean)
                picture, stream = Image.fromarray(convert(rainy, np.uint8)), io.BytesIO()
                picture.save(stream, "JPEG", quality=int(rng.integers(*_JPEG_QUALITIES)))
                rainy[...] = convert(np.asarray(Image.open(stream)), rainy.dtype)
                if dry:  # Nothing in a rain-free photo is to be changed, its artefacts included.
                    clean[...] = rainy
        return pairs

    def _cut_layer(self, rng: np.random.Generator, height: int, width: int) -> np.ndarray:
        """A piece of one layer, turned by the wind, stretched and perhaps mirrored."""
        layer = self._layers[rng.integers(len(self._layers))]
        angle, stretch = rng.triangular(-0.5, 0, 0.5), np.exp(rng.triangular(-0.2, 0, 0.5))
        turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
        scales = np.array([rng.choice([-1, 1]) * stretch, 1 / stretch]) * rng.uniform(0.92, 1.15)
        to_layer = scales[:, None] * turn
        corners = to_layer @ [[0, width, 0, width], [0, 0, height, height]]
        columns, rows = np.ceil(np.ptp(corners, axis=1)).astype(int)
        top, left = rng.integers(np.maximum(np.subtract(layer.shape, (rows, columns)), 1))
        piece = layer[top:].take(range(rows), 0, mode="wrap")
        piece = piece[:, left:].take(range(columns), 1, mode="wrap")
        affine = np.column_stack([to_layer, -corners.min(1)]).ravel().tolist()
        warped = Image.fromarray(piece).transform(
            (width, height), Image.Transform.AFFINE, affine, Image.Resampling.BICUBIC
        )
        return np.asarray(warped)


@functools.partial(jax.jit, static_argnames="settings")
def _add_rain(
    keys: jax.Array, scenes: jax.Array, layers: jax.Array | None, settings: RainSettings
) -> list[jax.Array]:
    samples = (keys, to_float(scenes), None if layers is None else to_float(layers))
    # One at a time, a sample skips the branches that it doesn't take, which repays a CPU.
    together = None if jax.default_backend() == "cpu" else len(keys)
    one = functools.partial(add_rain, settings=settings)
    pair = jax.lax.map(lambda sample: one(*sample), samples, batch_size=together)
    return [from_float(images, scenes.dtype) for images in pair]


def _read_layers(folder: Path) -> list[np.ndarray]:
    files = list_files(folder)
    if not 1 <= len(files) <= _MAX_LAYERS:
        raise UserError(f"{folder} holds {len(files)} streak layers; give 1 to {_MAX_LAYERS}.")
    side = _MAX_LAYER_SIDE
    return [convert(read_rgb(path)[:side, :side, 1], np.uint8).copy() for path in files]
