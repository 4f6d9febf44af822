"""The losses, each one value for a sample, and their weighted sum. All are in float32."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import optax

from derain_jax.errors import UserError
from derain_jax.models.base import Output
from derain_jax.ops import ssim, wavelet
from derain_jax.ops.frame import Frame
from derain_jax.training import vgg


def negative_ssim(images: jax.Array, targets: jax.Array) -> jax.Array:
    """On RGB with zero padding, as in PReNet's training, and so unlike the metric."""
    rows, columns = (ssim.blur_matrix(size).astype("f4") for size in images.shape[1:3])

    def blur(x: jax.Array) -> jax.Array:
        # A variance is a small difference of large terms, which fewer bits would swamp.
        return jnp.einsum("ih,nchw,jw->ncij", rows, x, columns, precision="highest")

    a, b = (x.transpose(0, 3, 1, 2) for x in (images, targets))
    return -ssim.ssim_map(a, b, blur, 1).mean((1, 2, 3))


def mse(images: jax.Array, targets: jax.Array) -> jax.Array:
    return optax.squared_error(images, targets).mean((1, 2, 3))


def log_mse(images: jax.Array, targets: jax.Array, floor: float) -> jax.Array:
    """Minimizing it maximizes mean PSNR, so light rain counts as much as heavy.

    `floor` is the error below which a sample is pressed no harder.
    """
    return jnp.log(mse(images, targets) + floor)


def smooth_l1(images: jax.Array, targets: jax.Array) -> jax.Array:
    return optax.huber_loss(images, targets).mean((1, 2, 3))


_PIXEL_LOSSES: dict[str, Callable[..., jax.Array]] = {
    "ssim": negative_ssim,
    "mse": mse,
    "log_mse": log_mse,
    "smooth_l1": smooth_l1,
}


def load_constants(weights: Mapping[str, Any]) -> Any:
    """The arrays that `total` needs beside the batch. `weights` is a config's loss section."""
    if not any(weights[name] for name in (*_PIXEL_LOSSES, "perceptual")):
        raise UserError(
            f"Every loss has weight 0; set one of loss.{', loss.'.join(_PIXEL_LOSSES)}."
        )
    if not weights["log_mse_floor"] > 0:
        raise UserError("loss.log_mse_floor must be above 0, or a perfect result has no loss.")
    return vgg.load(weights["vgg_weights"]) if weights["perceptual"] else None


def total(
    weights: Mapping[str, Any], constants: Any, output: Output, clean: jax.Array, frame: Frame
) -> jax.Array:
    supervised = [(output.image, weights["final_weight"])]
    if weights["intermediate_weight"]:
        supervised += [(image, weights["intermediate_weight"]) for image in output.intermediates]
    loss = jnp.zeros(len(clean))
    functions = _PIXEL_LOSSES | {"log_mse": partial(log_mse, floor=weights["log_mse_floor"])}
    for image, image_weight in supervised:
        target = clean
        while target.shape[1] > image.shape[1]:
            target = wavelet.coarser(target)
        for name, function in functions.items():
            if weights[name]:
                loss += image_weight * weights[name] * function(image, target)
    if weights["perceptual"]:
        features = (vgg.features(constants, x, frame) for x in (output.image, clean))
        loss += weights["perceptual"] * sum(map(mse, *features))
    return loss
