"""The callable that `derain_jax.load` returns."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from derain_jax.errors import UserError
from derain_jax.inference.restorer import Restorer
from derain_jax.ops.pixels import convert

# Resampling overshoots a little; values further out than this are on another scale.
_RANGE_SLACK = 0.5


class Chain:
    """One or more models, each working on the unrounded result of the one before."""

    def __init__(self, restorers: Sequence[Restorer], callers: int = 1) -> None:
        if not restorers:
            raise UserError("The list of models is empty; name at least one.")
        self.restorers, self._callers = restorers, callers

    def shared_by(self, callers: int) -> "Chain":
        """The same models, tuned for the throughput of this many threads, not for one's wait."""
        return Chain(self.restorers, callers)

    def __call__(self, images: Any, dtype: Any = None) -> np.ndarray:
        """Restores an HxWx3 or NxHxWx3 array. The result has `dtype`, by default the input's."""
        return self.pictures(images, dtype)["image"]

    def pictures(
        self, images: Any, dtype: Any = None, also: Collection[str] = ()
    ) -> dict[str, np.ndarray]:
        """The result as `image`, and the `stages` and `extras` that `also` asks for.

        In a chain of several, their names start with `model1_`, `model2_` and so on.
        """
        images = _checked(np.asarray(images))
        dtype = np.dtype(dtype or images.dtype)
        if not images.size:
            return {"image": images.astype(dtype)}
        batch = images.reshape(-1, *images.shape[-3:])
        batch = batch.astype(np.float32, copy=False) if batch.dtype.kind == "f" else batch
        pictures: dict[str, np.ndarray] = {}
        for number, restorer in enumerate(self.restorers, 1):
            last = number == len(self.restorers)
            result_type = dtype if last and dtype.kind == "u" else np.float32
            results = restorer.restore(batch, result_type, also, self._callers)
            batch = results.pop("image")
            prefix = f"model{number}_" if len(self.restorers) > 1 else ""
            pictures |= {prefix + name: picture for name, picture in results.items()}
        return {
            name: convert(picture, dtype).reshape(images.shape)
            for name, picture in {"image": batch, **pictures}.items()
        }


def _checked(images: np.ndarray) -> np.ndarray:
    if images.ndim not in (3, 4) or images.shape[-1] != 3:
        raise UserError(f"The array's shape is {images.shape}; give HxWx3 or NxHxWx3, in RGB.")
    if images.dtype.kind == "f" and images.size:
        low, high = images.min(), images.max()
        if not (low >= -_RANGE_SLACK and high <= 1 + _RANGE_SLACK):
            raise UserError(f"The array runs from {low} to {high}; floats must be in [0, 1].")
    elif images.dtype.kind != "f" and images.dtype not in (np.uint8, np.uint16):
        raise UserError(f"The array's dtype is {images.dtype}; give uint8, uint16 or float.")
    return images
