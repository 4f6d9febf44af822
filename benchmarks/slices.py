"""HDRnet's slice and apply, in four ways that are checked against each other."""

import functools
from collections.abc import Callable

import jax
import jax.numpy as jnp
import numpy as np

from benchmarks.inputs import photo
from derain_jax.ops.bilateral import slice_and_apply
from derain_jax.ops.frame import Frame


def program(kind: str, size: tuple[int, int]) -> Callable[[], object]:
    image, rng = photo(*size), np.random.default_rng(0)
    grid, guide = rng.random((16, 16, 8, 12), np.float32), rng.random(size[::-1], np.float32)
    arrays = jax.device_put((grid, guide, image / np.float32(255)))
    frame = Frame.for_device(jax.devices()[0], fast=False)
    ours = jax.jit(lambda *arrays: slice_and_apply(*(x[None] for x in arrays), frame)[0])
    if kind == "torch":
        from benchmarks.peers import grid_sample

        run = grid_sample(grid, guide, image)
    else:
        gathers = jax.jit(functools.partial(_eight_gathers, fuse=kind == "fused"))
        run = functools.partial(_wait_for, ours if kind == "ours" else gathers, arrays)
    np.testing.assert_allclose(run(), ours(*arrays), atol=1e-4)
    return run


def _wait_for(function: Callable[..., jax.Array], arrays: tuple[jax.Array, ...]) -> jax.Array:
    return function(*arrays).block_until_ready()


def _eight_gathers(grid: jax.Array, guide: jax.Array, image: jax.Array, fuse: bool) -> jax.Array:
    """Slices the eight corners and applies the matrices, by `einsum` or by sums that XLA fuses."""
    rows, columns = (jnp.indices(guide.shape)[i] + 0.5 for i in range(2))
    unit = (rows / guide.shape[0], columns / guide.shape[1], guide)
    places = [(u * n - 0.5).clip(0, n - 1) for u, n in zip(unit, grid.shape, strict=False)]
    matrix = 0
    for corner in np.ndindex(2, 2, 2):
        cells = [jnp.floor(place) + step for place, step in zip(places, corner, strict=True)]
        weights = [1 - jnp.abs(place - cell) for place, cell in zip(places, cells, strict=True)]
        values = grid.at[tuple(cell.astype(jnp.int32) for cell in cells)].get(mode="clip")
        matrix += (weights[0] * weights[1] * weights[2])[..., None] * values
    matrix = matrix.reshape(*guide.shape, 3, 4)
    if not fuse:
        return (
            jnp.einsum("hwoi,hwi->hwo", matrix[..., :3], image, precision="highest")
            + matrix[..., 3]
        )
    return sum(matrix[..., i] * image[..., i : i + 1] for i in range(3)) + matrix[..., 3]
