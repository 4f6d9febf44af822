"""Pictures and files to time on, with a real photo's detail so that codecs do real work."""

import functools
from pathlib import Path

import numpy as np
from PIL import Image


@functools.cache
def _texture() -> np.ndarray:
    from skimage import data

    return data.coffee()


def photo(width: int, height: int, seed: int = 0) -> np.ndarray:
    """Each seed gives another scene."""
    coarse = np.random.default_rng(seed).integers(256, size=(6, 6, 3), dtype=np.uint8)
    scene = np.array(Image.fromarray(coarse).resize((width, height), Image.Resampling.BICUBIC))
    detail = _texture().take(range(height), 0, mode="wrap").take(range(width), 1, mode="wrap")
    return scene // 2 + detail // 2


def write_photos(folder: Path, count: int) -> Path:
    """JPEG files with sides from 300 to 1,300 pixels."""
    folder.mkdir()
    for i, size in enumerate(np.random.default_rng(0).integers(300, 1300, (count, 2)).tolist()):
        Image.fromarray(photo(*size, i)).save(folder / f"{i}.jpg", quality=92)
    return folder


def write_pairs(folder: Path, count: int) -> Path:
    """PNG files of 481x321, in `input`, `target` and `results`."""
    for i in range(count):
        clean = photo(481, 321, i)
        for name, brightness in (("input", 64), ("target", 0), ("results", 4)):
            pixels = clean.copy()
            pixels[:, i % 7 :: 7] |= brightness
            path = folder / ("" if name == "results" else "pairs") / name / f"{i}.png"
            path.parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(path, compress_level=1)
    return folder / "pairs"


def write_clip(path: Path, frames: int) -> Path:
    """A pan, at 640x360."""
    import av

    scene = photo(640 + frames, 360)
    with av.open(str(path), "w") as container:
        stream = container.add_stream("libx264", 30)
        stream.codec_context.width, stream.codec_context.height = 640, 360
        for i in range(frames):
            frame = av.VideoFrame.from_ndarray(scene[:, i : i + 640].copy(), format="rgb24")
            container.mux(stream.encode(frame))
        container.mux(stream.encode())
    return path
