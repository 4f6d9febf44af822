"""3x3 convolution by Winograd's F(4x4, 3x3), which takes a quarter of the multiplications.

Lavin and Gray, "Fast Algorithms for Convolutional Neural Networks", CVPR 2016. Each 4x4 tile of
output comes from a 6x6 tile of input through 36 independent matrix products over the channels.
"""

import functools
import operator
from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

TILE = 4
# Polynomials are evaluated at these points and at infinity. The paper's 0, 1, -1, 2, -2 amplify
# rounding errors over twice as much, which bfloat16 can't afford.
_POINTS = np.array([0, 0.625, -0.625, 1.5, -1.5])
_INPUT = np.array(
    [np.append(np.poly(np.delete(_POINTS, i))[::-1], 0) for i in range(len(_POINTS))]
    + [np.poly(_POINTS)[::-1]]
)


def _evaluation(coefficients: int) -> np.ndarray:
    return np.vstack([np.vander(_POINTS, coefficients, True), np.eye(coefficients)[-1]])


_OUTPUT = _evaluation(TILE).T
_KERNEL = _evaluation(3) / (_INPUT * _evaluation(len(_INPUT))).sum(1, keepdims=True)
_KERNEL_2D = np.kron(_KERNEL, _KERNEL).astype(np.float32)


def _mix(matrix: np.ndarray, parts: Sequence[jax.Array], axis: int) -> jax.Array:
    """`matrix @ parts` as sums that skip the zeros, so that XLA fuses it into one pass."""
    rows = (
        [part if w == 1 else part * float(w) for w, part in zip(row, parts, strict=True) if w]
        for row in matrix
    )
    return jnp.stack([functools.reduce(operator.add, terms) for terms in rows], axis)


def _transform_tiles(x: jax.Array) -> jax.Array:
    """Transforms the tiles that start at every fourth pixel, giving 36 x tiles x C."""
    size = len(_INPUT)
    for axis, stacked_axis in ((1, 0), (3, 1)):
        span = x.shape[axis] - size + 1
        parts = [lax.slice_in_dim(x, i, i + span, TILE, axis) for i in range(size)]
        x = _mix(_INPUT, parts, stacked_axis)
    return x.reshape(36, -1, x.shape[-1])


def _untransform_tiles(products: jax.Array, batch: int, height: int, width: int) -> jax.Array:
    rows, columns = -(-height // TILE), -(-width // TILE)
    y = products.reshape(6, 6, batch, rows, columns, -1)
    y = _mix(_OUTPUT, list(_mix(_OUTPUT, list(y), 3)), 4)
    return y.reshape(batch, rows * TILE, columns * TILE, -1)[:, :height, :width]


def _pad(x: jax.Array, border: int) -> jax.Array:
    """Adds a border of zeros, and enough more to fill the last tiles."""
    rows, columns = ((border, border + -size % TILE) for size in x.shape[1:3])
    return jnp.pad(x, ((0, 0), rows, columns, (0, 0)))


def _multiply(a: jax.Array, b: jax.Array) -> jax.Array:
    """The 36 products, of factors in the type of `b`, summed in float32."""
    return jnp.matmul(a.astype(b.dtype), b, preferred_element_type=jnp.float32)


def transform_kernel(kernel: jax.Array, factors: Any) -> jax.Array:
    """`factors` is the type in which the transformed tiles and kernel are multiplied."""
    transformed = jnp.matmul(_KERNEL_2D, kernel.reshape(9, -1))
    return transformed.reshape(36, *kernel.shape[2:]).astype(factors)


@functools.partial(jax.jit, static_argnames=("height", "width"), inline=True)
def convolve_padded(x: jax.Array, transformed: jax.Array, height: int, width: int) -> jax.Array:
    """Convolves `x`, which holds whole tiles and a one-pixel border, with a transformed kernel."""
    return _untransform_tiles(_multiply(_transform_tiles(x), transformed), len(x), height, width)


@functools.partial(jax.custom_vjp, nondiff_argnums=(2,))
def convolve(x: jax.Array, kernel: jax.Array, factors: Any) -> jax.Array:
    """Convolves with zero padding, keeping the size."""
    return convolve_padded(_pad(x, 1), transform_kernel(kernel, factors), x.shape[1], x.shape[2])


def _forward(x: jax.Array, kernel: jax.Array, factors: Any) -> tuple[jax.Array, Any]:
    return convolve(x, kernel, factors), (x, kernel)


@functools.partial(jax.jit, static_argnums=0, inline=True)
def _backward(factors: Any, saved: Any, dy: jax.Array) -> tuple[jax.Array, jax.Array]:
    # Automatic differentiation would turn each strided slice into a padded sum. Instead, both
    # gradients are Winograd convolutions themselves, and share one transform of `dy`.
    x, kernel = saved
    dy_tiles = _transform_tiles(_pad(dy, 1)).astype(factors)
    flipped = _KERNEL_2D[:, ::-1]
    transformed = transform_kernel(kernel[::-1, ::-1].swapaxes(2, 3), factors)
    dx = _untransform_tiles(_multiply(dy_tiles, transformed), *x.shape[:3])

    # XLA's fast product can't sum over a leading axis, so x is transposed while it is still small.
    x = _pad(x, 0)
    _, _, width, channels = x.shape
    x = x.reshape(-1, TILE, width // TILE, TILE, channels).transpose(1, 3, 4, 0, 2)
    x = lax.optimization_barrier(x.reshape(TILE, TILE, channels, -1))
    x_tiles = _mix(_OUTPUT.T, list(_mix(_OUTPUT.T, list(x), 1)), 1).reshape(36, channels, -1)
    return dx, jnp.matmul(flipped.T, _multiply(x_tiles, dy_tiles).reshape(36, -1)).reshape(
        kernel.shape
    )


convolve.defvjp(_forward, _backward)
