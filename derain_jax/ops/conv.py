"""The one convolution that all models use, and the choice of algorithm for each backend."""

from collections.abc import Sequence
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax

from derain_jax.ops import strips, winograd
from derain_jax.ops.frame import Frame
from derain_jax.ops.strips import Layer

# Below this many channels, Winograd's transforms cost more than its products save.
_MIN_WINOGRAD_CHANNELS = 16
# Streaming several layers together takes extra rows at the top; allow a tenth of the image.
_MAX_LEAD_IN = 0.1


def convolve(
    inputs: Sequence[jax.Array],
    layer: Layer,
    frame: Frame,
    operands: Sequence[jax.Array] = (),
    *,
    stride: int = 1,
    dilation: int = 1,
) -> Any:
    """Returns `layer.finish(y, *operands)`, where `y` convolves the concatenated inputs.

    Padding is TensorFlow's SAME, with zeros from the frame's extent on.
    """
    inputs = [x.astype(frame.dtype) for x in inputs]
    kernel = layer.kernel.astype(frame.dtype)
    use_winograd = stride == dilation == 1 and _suits_winograd(inputs[0], kernel, frame)
    if use_winograd and not frame.training:
        return strips.convolve(inputs, [layer], frame, operands)

    x = jnp.concatenate(inputs, -1)
    if kernel.shape[:2] == (1, 1):
        x = lax.slice(x, (0, 0, 0, 0), x.shape, (1, stride, stride, 1))
        y = jnp.matmul(x, kernel[0, 0], precision=frame.precision)
    elif use_winograd:
        y = winograd.convolve(frame.zero_padding(x), kernel, frame.winograd_dtype)
    elif frame.backend == "cpu" and frame.training:
        # XLA's own gradient of a convolution is dozens of times slower inside a scan.
        y = _convolve_by_taps(frame.zero_padding(x), kernel, stride, dilation)
    else:
        y = lax.conv_general_dilated(
            frame.zero_padding(x),
            kernel,
            (stride, stride),
            "SAME",
            rhs_dilation=(dilation, dilation),
            dimension_numbers=("NHWC", "HWIO", "NHWC"),
            precision=frame.precision,
        )
    return layer.finish(y, *operands)


def convolve_blocks(x: jax.Array, blocks: Sequence[tuple[Layer, Layer]], frame: Frame) -> jax.Array:
    """Runs residual blocks of equal width. A block's second `finish` gets the block's input."""
    layers = [layer for block in blocks for layer in block]
    if layers and not frame.training and _suits_winograd(x, layers[0].kernel, frame):
        lead_in = max(len(layers), strips.strip_rows(x, layers[0].kernel))
        if lead_in <= _MAX_LEAD_IN * x.shape[1]:
            return strips.convolve([x], layers, frame)
    for first, second in blocks:
        x = convolve([convolve([x], first, frame)], second, frame, [x])
    return x


def convolve_transposed(x: jax.Array, kernel: jax.Array, frame: Frame) -> jax.Array:
    """Doubles the size with a 3x3 kernel, as `lax.conv_transpose` does with SAME padding.

    Each of the four output phases meets only some taps, so no product is spent on inserted zeros.
    """
    batch, height, width, _ = x.shape
    x = jnp.pad(frame.zero_padding(x).astype(frame.dtype), ((0, 0), (1, 0), (1, 0), (0, 0)))
    kernel = kernel.astype(frame.dtype)
    taps_of_phase = (((0, 0), (2, 1)), ((1, 1),))  # (tap, offset into the padded input)

    def phase(rows: Sequence[tuple[int, int]], columns: Sequence[tuple[int, int]]) -> Any:
        return sum(
            jnp.matmul(x[:, i : i + height, j : j + width], kernel[a, b], precision=frame.precision)
            for a, i in rows
            for b, j in columns
        )

    lines = [jnp.stack([phase(r, c) for c in taps_of_phase], 3) for r in taps_of_phase]
    return jnp.stack(lines, 2).reshape(batch, 2 * height, 2 * width, kernel.shape[-1])


def _convolve_by_taps(x: jax.Array, kernel: jax.Array, stride: int, dilation: int) -> jax.Array:
    size = len(kernel)
    span = (size - 1) * dilation + 1
    margins = lax.padtype_to_pads(x.shape[1:3], (span, span), (stride, stride), "SAME")
    x = jnp.pad(x, ((0, 0), *margins, (0, 0)))
    height, width = (length - span + 1 for length in x.shape[1:3])
    offsets = range(0, span, dilation)
    taps = [x[:, i : i + height : stride, j : j + width : stride] for i in offsets for j in offsets]
    return jnp.concatenate(taps, -1) @ kernel.reshape(-1, kernel.shape[-1])


def _suits_winograd(x: jax.Array, kernel: jax.Array, frame: Frame) -> bool:
    if frame.backend != "cpu" or frame.dtype != jnp.float32 or kernel.shape[:2] != (3, 3):
        return False
    batch, height, width, _ = x.shape
    channels = min(kernel.shape[2:])
    repays_kernel_transform = batch * height * width >= channels * winograd.TILE
    return repays_kernel_transform and (frame.training or channels >= _MIN_WINOGRAD_CHANNELS)
