import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from derain_jax.ops import conv, winograd
from derain_jax.ops.frame import Frame
from derain_jax.ops.strips import Layer

NHWC = ("NHWC", "HWIO", "NHWC")


def plain(x, kernel, stride=1, dilation=1):
    return lax.conv_general_dilated(
        x, kernel, (stride,) * 2, "SAME", rhs_dilation=(dilation,) * 2, dimension_numbers=NHWC
    )


def normal(rng, *shape):
    return (rng.normal(size=shape) / (np.prod(shape[:3]) ** 0.5 if shape[0] == 3 else 1)).astype(
        "f4"
    )


@pytest.mark.parametrize("seed", range(6))
def test_strips_match_xla_and_ignore_padding(seed):
    rng = np.random.default_rng(seed)
    height, width = rng.integers(9, 90, 2)
    extent = rng.integers(1, (height + 1, width + 1))
    a, b, skip = (normal(rng, 2, height, width, channels) for channels in (16, 8, 20))
    layer = Layer(normal(rng, 3, 3, 24, 20), jnp.add)
    run = jax.jit(lambda frame: conv.convolve([a, b], layer, frame, [skip]))
    valid = np.s_[:, : extent[0], : extent[1]]
    expected = plain(np.concatenate([a, b], -1)[valid], layer.kernel) + skip[valid]
    np.testing.assert_allclose(run(Frame(extent, backend="cpu"))[valid], expected, atol=1e-4)


@pytest.mark.parametrize(
    ("height", "valid_height", "count"), [(96, 96, 1), (98, 61, 3), (96, 1, 2)]
)
def test_streamed_blocks_match_one_layer_at_a_time(height, valid_height, count):
    rng = np.random.default_rng(0)
    x = normal(rng, 1, height, 301, 16)
    blocks = [
        (Layer(normal(rng, 3, 3, 16, 16), jnp.cos), Layer(normal(rng, 3, 3, 16, 16), jnp.add))
        for _ in range(count)
    ]
    frame = Frame(np.array([valid_height, 290]), backend="cpu")
    run = jax.jit(lambda frame: conv.convolve_blocks(x, blocks, frame))
    assert str(jax.make_jaxpr(run)(frame)).count("while[") == 1
    expected = x[:, :valid_height, :290]
    for first, second in blocks:
        expected = expected + plain(jnp.cos(plain(expected, first.kernel)), second.kernel)
    np.testing.assert_allclose(run(frame)[:, :valid_height, :290], expected, atol=2e-4)


@pytest.mark.parametrize(
    ("shape", "stride", "dilation"),
    [((9, 14), 1, 1), ((2, 3), 1, 1), ((8, 11), 2, 1), ((7, 8), 1, 3)],
)
def test_cpu_gradients_match_xla(shape, stride, dilation):
    rng = np.random.default_rng(1)
    x, kernel = normal(rng, 2, *shape, 5), normal(rng, 3, 3, 5, 7)
    frame = Frame(backend="cpu", training=True)

    def ours(x, kernel):
        return conv.convolve([x], Layer(kernel, jnp.sin), frame, stride=stride, dilation=dilation)

    results = [
        jax.jit(jax.grad(lambda *a, f=f: f(*a).sum(), (0, 1)))(x, kernel)
        for f in (ours, lambda x, k: jnp.sin(plain(x, k, stride, dilation)))
    ]
    for found, expected in zip(*results, strict=True):
        np.testing.assert_allclose(found, expected, atol=2e-4)


def test_bfloat16_products_stay_within_a_few_percent():
    rng = np.random.default_rng(3)
    x, kernel, weights = (normal(rng, *s) for s in ((2, 20, 20, 16), (3, 3, 16, 16), (20, 20, 16)))

    def results(convolve):
        y, backward = jax.vjp(convolve, x, kernel)
        return y, *backward(jnp.broadcast_to(weights, y.shape))

    ours = jax.jit(lambda: results(lambda x, k: winograd.convolve(x, k, jnp.bfloat16)))()
    for found, expected in zip(ours, results(plain), strict=True):
        assert 1e-3 < np.std(found - expected) / np.std(expected) < 0.025


def test_transposed_matches_xla():
    rng = np.random.default_rng(2)
    x, kernel = normal(rng, 2, 5, 6, 4), normal(rng, 3, 3, 4, 7)
    expected = lax.conv_transpose(x, kernel, (2, 2), "SAME", dimension_numbers=NHWC)
    np.testing.assert_allclose(conv.convolve_transposed(x, kernel, Frame()), expected, atol=1e-5)
