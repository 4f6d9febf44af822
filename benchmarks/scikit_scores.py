"""The peer of `evaluate --results`: the same four scores by scikit-image. Give PAIRS RESULTS."""

import sys
from pathlib import Path

import numpy as np
from PIL import Image
from skimage.color import rgb2ycbcr
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

_MATLAB = {"gaussian_weights": True, "use_sample_covariance": False, "data_range": 255}


def _luma(path: Path) -> np.ndarray:
    return rgb2ycbcr(np.asarray(Image.open(path)))[..., 0].round()


if __name__ == "__main__":
    pairs, results = map(Path, sys.argv[1:])
    scores = []
    for path in results.iterdir():
        clean = _luma(pairs / "target" / path.name)
        for image in (_luma(path), _luma(pairs / "input" / path.name)):
            scores.append(peak_signal_noise_ratio(clean, image, data_range=255))
            scores.append(structural_similarity(clean, image, **_MATLAB))
    print(np.reshape(scores, (-1, 4)).mean(0))
