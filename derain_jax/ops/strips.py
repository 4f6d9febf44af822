"""Winograd convolutions that stream an image through a CPU's cache, in strips of rows."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import lax

from derain_jax.ops import winograd
from derain_jax.ops.frame import Frame

# Pixels times channels in one strip.
_STRIP_VALUES = 32 * 1024


class Layer(NamedTuple):
    """An HWIO kernel, and `finish(y, *operands)`, which must treat each pixel on its own."""

    kernel: jax.Array
    finish: Callable[..., Any]


def strip_rows(x: jax.Array, kernel: jax.Array) -> int:
    """The height of a strip: whole tiles that divide the image's height."""
    batch, height, width, _ = x.shape
    # A wide kernel leaves the cache between strips, so it needs more tiles to repay each load.
    pixels = max(_STRIP_VALUES // max(kernel.shape[2:]), min(kernel.shape[2:]) * winograd.TILE**2)
    tile_rows = -(-height // winograd.TILE)
    most = max(1, round(pixels / (batch * width * winograd.TILE)))
    return winograd.TILE * max(n for n in range(1, most + 1) if tile_rows % n == 0)


def convolve(
    inputs: Sequence[jax.Array],
    layers: Sequence[Layer],
    frame: Frame,
    operands: Sequence[jax.Array] = (),
) -> Any:
    """Runs one layer with its operands, or residual blocks of two layers each.

    A block's second `finish` gets the block's input. Each layer runs one row behind the one
    before it and remembers its last two input rows, so no row is computed twice, and only the
    last layer's result goes to main memory.
    """
    batch, height, width, _ = inputs[0].shape
    rows = strip_rows(inputs[0], layers[0].kernel)
    valid_height, valid_width = (height, width) if frame.extent is None else frame.extent
    kernels = [winograd.transform_kernel(layer.kernel, frame.winograd_dtype) for layer in layers]
    lag = len(layers) - 1

    def masked(x: jax.Array, top: jax.Array) -> jax.Array:
        row = top + jnp.arange(x.shape[1])[:, None, None]
        column = jnp.arange(width)[:, None]
        return jnp.where((row >= 0) & (row < valid_height) & (column < valid_width), x, 0)

    def read(x: jax.Array, top: jax.Array, count: int) -> jax.Array:
        return jnp.take(x, top + jnp.arange(count), 1, mode="clip")

    def advance(index: jax.Array, carry: Any) -> Any:
        outputs, windows, tails = carry
        top = index * rows
        channel = 0
        for x in inputs:
            part = masked(read(x, top + lag - 1, rows + 2), top + lag - 1)
            windows[0] = lax.dynamic_update_slice(windows[0], part, (0, 0, 1, channel))
            channel += x.shape[-1]
        y = winograd.convolve_padded(windows[0], kernels[0], rows, width)
        y = layers[0].finish(y, *(read(x, top, rows) for x in operands))

        for i in range(1, len(layers)):
            window = lax.dynamic_update_slice(windows[i % 2], tails[i - 1], (0, 0, 0, 0))
            window = lax.dynamic_update_slice(window, masked(y, top + lag - i + 1), (0, 2, 1, 0))
            windows[i % 2], tails[i - 1] = window, window[:, -2:]
            skip = [windows[0][:, :rows, 1 : width + 1]] if i % 2 else []
            y = layers[i].finish(winograd.convolve_padded(window, kernels[i], rows, width), *skip)

        def write(whole: jax.Array, part: jax.Array) -> jax.Array:
            # Strips above the image only fill the tails, and the first real one overwrites them.
            return lax.dynamic_update_slice_in_dim(whole, part, jnp.maximum(top, 0), 1)

        return jax.tree.map(write, outputs, y), windows, tails

    # Writing into a window whose margins stay zero is faster than padding each strip.
    margins = 2 + -width % winograd.TILE
    window = jnp.zeros((batch, rows + 2, width + margins, layers[0].kernel.shape[2]))
    y = jax.ShapeDtypeStruct((batch, height, width, kernels[-1].shape[-1]), jnp.float32)
    outputs = jax.tree.map(
        lambda x: jnp.zeros((batch, height + -height % rows, *x.shape[2:]), x.dtype),
        y if lag else jax.eval_shape(layers[0].finish, y, *operands),
    )
    carry = (outputs, [window] * min(2, len(layers)), [window[:, :2]] * lag)
    outputs, _, _ = lax.fori_loop(-lag // rows, -(-valid_height // rows), advance, carry)
    return jax.tree.map(lambda x: x[:, :height], outputs)
