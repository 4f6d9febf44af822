"""PSNR and SSIM under each of the conventions that papers use."""

import math
from typing import NamedTuple

import numpy as np

from derain_jax.errors import UserError, check_choice
from derain_jax.ops import ssim
from derain_jax.ops.pixels import convert

PROTOCOLS = {
    "y": "the luma of 8-bit images, as in MPRNet and the papers that follow it",
    "prenet": "luma, with the truncation and the downsampled SSIM of the PReNet paper",
    "rgb": "all three colours of 8-bit images, as in enhancement papers",
}
# What identical images score, since infinity has no mean and no place in JSON.
MAX_PSNR = 100.0
_LUMA = np.array([65.481, 128.553, 24.966]) / 255
_BAND_ROWS = 32
_MARGIN = ssim.WINDOW - 1
_BAND = ssim.blur_matrix(_BAND_ROWS + _MARGIN)[_MARGIN // 2 : -_MARGIN // 2]


class Score(NamedTuple):
    psnr: float
    ssim: float


def score(result: np.ndarray, clean: np.ndarray, protocol: str = "y") -> Score:
    """Scores one HxWx3 image (uint8, uint16, or float in [0, 1]) against its clean one."""
    check_choice("protocol", protocol, PROTOCOLS)
    if result.shape != clean.shape:
        raise UserError(f"the sizes differ: {_size(result)} and {_size(clean)}")
    if min(clean.shape[:2]) < ssim.WINDOW:
        raise UserError(f"SSIM needs {ssim.WINDOW} pixels each way, and it is {_size(clean)}")
    if protocol == "prenet" and result.dtype.kind == "f":
        result = (255 * result.clip(0, 1)).astype(np.uint8)  # The original program truncates.
    a, b = (_planes(convert(image, np.uint8), protocol) for image in (result, clean))
    error = np.mean(np.square(a - b))
    psnr = min(10 * math.log10(255**2 / error), MAX_PSNR) if error else MAX_PSNR
    if protocol == "prenet":
        a, b = _shrink(a), _shrink(b)
    maps = (ssim.ssim_map(x, y, _blur, 255) for x, y in zip(a, b, strict=True))
    return Score(psnr, float(np.mean([values.mean() for values in maps])))


def _size(image: np.ndarray) -> str:
    return f"{image.shape[1]}x{image.shape[0]}"


def _planes(image: np.ndarray, protocol: str) -> np.ndarray:
    if protocol == "rgb":
        return image.transpose(2, 0, 1).astype(np.float64, order="C")
    luma = 16 + image.reshape(-1, 3).astype(np.float64) @ _LUMA
    return (np.floor(luma + 0.5) if protocol == "y" else luma).reshape(1, *image.shape[:2])


def _shrink(planes: np.ndarray) -> np.ndarray:
    """The automatic downsampling of the SSIM authors' MATLAB function."""
    _, height, width = planes.shape
    factor = max(1, math.floor(min(height, width) / 256 + 0.5))
    margins = ((factor - 1) // 2, factor // 2)
    padded = np.pad(planes, ((0, 0), margins, margins), mode="symmetric")
    offsets = np.ndindex(factor, factor)
    boxes = [padded[:, i : i + height : factor, j : j + width : factor] for i, j in offsets]
    return np.mean(boxes, 0)


def _blur(plane: np.ndarray) -> np.ndarray:
    """The window over the valid region, as banded matrix products."""
    for _ in range(2):
        blurred = np.empty((plane.shape[0] - _MARGIN, plane.shape[1]))
        for top in range(0, len(blurred), _BAND_ROWS):
            rows = blurred[top : top + _BAND_ROWS]
            reach = len(rows) + _MARGIN
            np.matmul(_BAND[: len(rows), :reach], plane[top : top + reach], out=rows)
        plane = blurred.T
    return plane
