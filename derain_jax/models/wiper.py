"""Wiper: a residual U-net that works only at reduced resolution, where convolutions can be wide."""

import functools
from typing import Any

import flax.linen as nn
import jax
import jax.numpy as jnp

from derain_jax.errors import UserError, check_at_least
from derain_jax.models.base import Model, Output
from derain_jax.models.layers import Block, Conv
from derain_jax.ops.conv import convolve_blocks
from derain_jax.ops.frame import Frame
from derain_jax.ops.pooling import box_mean
from derain_jax.ops.strips import Layer
from derain_jax.ops.wavelet import depth_to_space, space_to_depth

# Brings pixel values, once centred, near to unit variance.
_PIXEL_SCALE = 4
_CHROMA_SCALE = 4
_CLIPPING, _CLIPPING_SCALE = 0.97, 50


class Wiper(Model):
    """Levels at 1/2, 1/4, ... of the image's size. No pixel is dropped on the way down.

    Attributes:
        widths: The channels at each level.
        encoder_blocks: The residual blocks at each level, on the way down.
        decoder_blocks: The same on the way up, for all levels but the last.
        context: The radius, in the deepest level's pixels, of a mean that steers that level.
            0 leaves it out.
        colour_cues: Whether the input has its colour amplified and its clipped pixels marked.
        mask: Whether each pixel's change is scaled by a mask, which can leave it untouched.
    """

    widths: tuple[int, ...] = (48, 64, 96)
    encoder_blocks: tuple[int, ...] = (1, 2, 3)
    decoder_blocks: tuple[int, ...] = (1, 1)
    context: int = 8
    colour_cues: bool = True
    mask: bool = True

    def __post_init__(self) -> None:
        levels = len(self.widths)
        if not levels or (len(self.encoder_blocks), len(self.decoder_blocks)) != (
            levels,
            levels - 1,
        ):
            raise UserError(
                "Give encoder_blocks one entry for each width, and decoder_blocks one less."
            )
        check_at_least(0, context=self.context)
        if self.context and self.encoder_blocks[-1] < 2:
            raise UserError("Give the deepest level two encoder_blocks or more, or set context=0.")
        super().__post_init__()

    @property
    def multiple(self) -> int:
        return 2 ** len(self.widths)

    @property
    def reach(self) -> int:
        # Traced back from the output. A block at level n spans 2^(n+2) pixels.
        reach = 2
        for level, count in enumerate(self.decoder_blocks):
            reach += count * 2 ** (level + 2)
            reach += -reach % 2 ** (level + 2)  # Whole pixels of the next level.
        *upper, deepest = self.encoder_blocks
        # The context is gathered beside all the deepest blocks but the first and the last.
        across = max(2 * deepest, 4 + self.context) if self.context else 2 * deepest
        reach += across * self.multiple
        return reach + sum(count * 2 ** (level + 2) for level, count in enumerate(upper)) + 2

    @nn.compact
    def __call__(self, images: jax.Array, frame: Frame, summary: Any = None) -> Output:
        centred = (images - 0.5) * _PIXEL_SCALE
        x = _cues(images, centred) if self.colour_cues else centred
        levels = []
        for level, (width, count) in enumerate(zip(self.widths, self.encoder_blocks, strict=True)):
            frame = frame.halved()
            x = Conv(width, 1 if level else 3, name=f"down{level}")(space_to_depth(x), frame)
            blocks = self._blocks(f"encoder{level}", width, count)
            if self.context and level == len(self.widths) - 1:
                x = self._with_context(x, blocks, frame)
            else:
                x = convolve_blocks(x, blocks, frame)
            levels.append((x, frame))

        for level, count in reversed(list(enumerate(self.decoder_blocks))):
            (skip, finer), width = levels[level], self.widths[level]
            x = skip + depth_to_space(Conv(4 * width, 1, name=f"up{level}")(x, frame))
            x, frame = (
                convolve_blocks(x, self._blocks(f"decoder{level}", width, count), finer),
                finer,
            )

        head = Conv(4 * (4 + self.mask), kernel_init=nn.initializers.zeros, name="output")
        change = depth_to_space(head(x, frame)).astype(jnp.float32)
        # As in HDRnet, each pixel gets an affine change: a gain, which lifts a veil, and an offset.
        offset = change[..., :3] + change[..., 3:4] * centred
        if self.mask:
            offset *= 1 + jnp.tanh(change[..., 4:])
        return Output(images + offset / _PIXEL_SCALE)

    def _blocks(self, prefix: str, width: int, count: int) -> list[tuple[Layer, Layer]]:
        return [Block(width, name=f"{prefix}_{i}")(nn.relu) for i in range(count)]

    def _with_context(
        self, x: jax.Array, blocks: list[tuple[Layer, Layer]], frame: Frame
    ) -> jax.Array:
        """How dense the rain is, and how much light it adds, show only over a wide area."""

        def dense(name: str, y: jax.Array) -> jax.Array:
            return Conv(x.shape[-1], 1, name=f"context_{name}")(y, frame)

        x = convolve_blocks(x, blocks[:1], frame)
        context = nn.relu(dense("mix", box_mean(nn.relu(dense("in", x)), self.context, frame)))
        x = convolve_blocks(x, blocks[1:-1], frame)
        x = x * (1 + dense("gain", context)) + dense("offset", context)
        return convolve_blocks(x, blocks[-1:], frame)


def _cues(images: jax.Array, centred: jax.Array) -> jax.Array:
    """Rain is grey, so the scene's colour shows through it, except where a channel is clipped."""
    grey = sum(jnp.split(centred, 3, -1)) / 3
    brightest = functools.reduce(jnp.maximum, jnp.split(images, 3, -1))
    clipped = nn.relu(brightest - _CLIPPING) * _CLIPPING_SCALE
    return jnp.concatenate([grey + _CHROMA_SCALE * (centred - grey), clipped], -1)
