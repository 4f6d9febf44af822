"""What an operation must know besides its arrays: where they lie, and what they run on."""

import dataclasses
from typing import Any, Self

import jax
import jax.numpy as jnp

from derain_jax import machine

BATCH_AXIS = "batch"


@jax.tree_util.register_dataclass
@dataclasses.dataclass(frozen=True)
class Frame:
    """The default frame is a whole, unpadded image in float32, with no backend's tuning.

    Attributes:
        extent: The valid height and width. Pixels past them are padding, and must not count.
        origin: The row and column at which this tile starts in its image.
        image_size: The height and width of the image that this tile comes from.
        present: In a batch that is split over `BATCH_AXIS`, whether each sample is real rather
            than padding.
        backend: The platform being compiled for: cpu, cuda, tpu, or portable.
        dtype: The type of features and products. Parameters and images stay float32.
        winograd_dtype: On CPU, the type of the factors in Winograd's products.
        fused_attention: Whether the device has cuDNN's attention kernel for `dtype`.
        training: Whether gradients will be taken, and batch statistics updated.
    """

    extent: jax.Array | None = None
    origin: jax.Array | None = None
    image_size: jax.Array | None = None
    present: jax.Array | None = None
    backend: str = dataclasses.field(default="portable", metadata={"static": True})
    dtype: Any = dataclasses.field(default=jnp.float32, metadata={"static": True})
    winograd_dtype: Any = dataclasses.field(default=jnp.float32, metadata={"static": True})
    fused_attention: bool = dataclasses.field(default=False, metadata={"static": True})
    training: bool = dataclasses.field(default=False, metadata={"static": True})

    @classmethod
    def for_device(cls, device: Any, *, fast: bool) -> Self:
        """`fast` selects bfloat16 on devices that multiply it natively."""
        capability = str(getattr(device, "compute_capability", "0")).split(".")[0]
        ampere = capability.isdigit() and int(capability) >= 8
        bfloat16 = fast and (device.platform == "tpu" or ampere)
        cpu_bfloat16 = fast and device.platform == "cpu" and machine.multiplies_bfloat16()
        return cls(
            winograd_dtype=jnp.bfloat16 if cpu_bfloat16 else jnp.float32,
            backend="cuda" if device.platform == "gpu" else device.platform,
            dtype=jnp.bfloat16 if bfloat16 else jnp.float32,
            fused_attention=bfloat16 and ampere,
        )

    @property
    def precision(self) -> jax.lax.Precision | None:
        """Accelerators round float32 products to fewer bits unless told otherwise."""
        return jax.lax.Precision.HIGHEST if self.dtype == jnp.float32 else None

    def replace(self, **changes: Any) -> Self:
        return dataclasses.replace(self, **changes)

    def halved(self) -> Self:
        """The frame of features at half the resolution."""
        return self if self.extent is None else self.replace(extent=self.extent // 2)

    def valid(self, x: jax.Array) -> jax.Array | None:
        """An HxWx1 mask of the pixels of `x` that count, or None if all do."""
        if self.extent is None:
            return None
        rows = jnp.arange(x.shape[1]) < self.extent[0]
        columns = jnp.arange(x.shape[2]) < self.extent[1]
        return rows[:, None, None] & columns[:, None]

    def zero_padding(self, x: jax.Array) -> jax.Array:
        valid = self.valid(x)
        return x if valid is None else jnp.where(valid, x, 0)

    def mean(self, x: jax.Array) -> jax.Array:
        """The Nx1x1xC mean over valid pixels."""
        return jnp.mean(x, (1, 2), keepdims=True, where=self.valid(x))

    def batch_mean(self, x: jax.Array) -> jax.Array:
        """Each channel's mean over the real samples on all devices."""
        means = x.reshape(len(x), -1, x.shape[-1]).mean(1)
        if self.present is None:
            return means.mean(0)
        total = jnp.sum(means, 0, where=self.present[:, None])
        return jax.lax.psum(total, BATCH_AXIS) / jax.lax.psum(self.present.sum(), BATCH_AXIS)
