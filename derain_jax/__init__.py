"""Rain removal in JAX. `load` returns a model as a function from images to images."""

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from derain_jax.errors import UserError

if TYPE_CHECKING:
    from derain_jax.inference.chain import Chain

__all__ = ["UserError", "load"]
__version__ = "0.2.0"

_Model = str | os.PathLike[str]


def load(model: _Model | Sequence[_Model] | None = None, precision: str = "float32") -> "Chain":
    """Returns a callable that restores an HxWx3 or NxHxWx3 array, keeping its shape and dtype.

    The array is uint8, uint16, or float in [0, 1].

    Args:
        model: A shipped model's name, an export, a work directory or a PReNet `.pth` file, with
            any settings after a colon (`run/export:stages=3`). Several run one after another.
            None is the default shipped model.
        precision: `float32`, or `fast`, which uses bfloat16 where the device has it, and overlaps
            tiles less.
    """
    from derain_jax.inference.chain import Chain
    from derain_jax.inference.restorer import Restorer
    from derain_jax.io.locate import open_model

    models = [model] if model is None or isinstance(model, str | os.PathLike) else model
    return Chain([Restorer(open_model(name), precision) for name in models])
