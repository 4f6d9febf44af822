"""Means over a wide neighbourhood."""

import jax
import jax.numpy as jnp

from derain_jax.ops.frame import Frame


def box_mean(x: jax.Array, radius: int, frame: Frame) -> jax.Array:
    """At each pixel of NxHxWxC, the mean of the valid pixels up to `radius` rows and columns away.

    Banded matrix products do it, as they are quick on every backend and in both directions.
    """
    x = frame.zero_padding(x)
    for axis, product in enumerate(("ih,nhwc->niwc", "jw,nhwc->nhjc")):
        places = jnp.arange(x.shape[axis + 1])
        near = jnp.abs(places[:, None] - places) <= radius
        if frame.extent is not None:
            near &= places < frame.extent[axis]
        band = near.astype(jnp.float32)
        band /= jnp.maximum(band.sum(1, keepdims=True), 1)
        x = jnp.einsum(product, band.astype(x.dtype), x, precision=frame.precision)
    return x
