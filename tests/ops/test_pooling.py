import numpy as np
import pytest
from scipy.ndimage import uniform_filter

from derain_jax.ops.frame import Frame
from derain_jax.ops.pooling import box_mean


@pytest.mark.parametrize("radius", [1, 4, 30])
def test_matches_scipy_and_ignores_padding(radius):
    padded = np.random.default_rng(radius).random((2, 16, 24, 3), "f4")
    x, window = padded[:, :11, :20], (1, 2 * radius + 1, 2 * radius + 1, 1)
    total, count = (uniform_filter(a, window, mode="constant") for a in (x, np.ones_like(x)))
    found = box_mean(padded, radius, Frame(np.array([11, 20])))
    np.testing.assert_allclose(found[:, :11, :20], total / count, rtol=1e-5)
