import jax
import numpy as np
import pytest

import derain_jax
from derain_jax import UserError, models
from derain_jax.data.generated import Scene
from derain_jax.evaluation.protocols import score
from derain_jax.exporting.program import make_program
from derain_jax.inference.chain import Chain
from derain_jax.inference.restorer import Restorer
from derain_jax.inference.tiles import Planner
from derain_jax.threads import ordered_map
from tests.helpers import TINY, scene, tiny


@pytest.fixture(scope="module", params=TINY)
def family(request):
    trained = tiny(request.param)
    return trained, Chain([Restorer(trained)])


@pytest.mark.parametrize("size", [(1, 1), (45, 70), (70, 901)])
def test_tiles_give_the_whole_image_result(family, size):
    trained, model = family
    images = np.random.default_rng(size).random((1, *size, 3), "f4")
    np.testing.assert_allclose(model(images), jax.jit(make_program(trained))(images), atol=3e-5)


def test_shapes_and_types_are_kept_and_agree(family):
    _, model = family
    image = scene(0, 21, 30)
    eight, sixteen, real = model(image), model(image * np.uint16(257)), model(image / 255)
    assert [x.dtype for x in (eight, sixteen, real)] == [np.uint8, np.uint16, np.float64]
    assert np.abs(eight - sixteen / 257).max() <= 0.51
    assert np.abs(eight - real * 255).max() <= 0.51
    batch = model(np.stack([scene(1, 21, 30), image]))
    assert np.abs(batch[1] - eight.astype(int)).max() <= 1


@pytest.mark.parametrize("name", TINY)
def test_tiles_cover_any_size_once_with_few_bounded_shapes(name):
    model = tiny(name).model
    for workers in (1, 2, 8):
        planner, shapes = Planner(model, workers, "cpu"), set()
        sizes = np.random.default_rng(workers).integers(1, 900, (60, 2)).tolist()
        for size in [*sizes, (4000, 6000), (1, 30000)]:
            plan = planner.plan(*size, 1)
            shapes.add(plan.canvas)
            for length, spans, side in zip(size, plan[1:], plan.canvas, strict=True):
                cover = np.zeros(length + model.multiple)
                for span in spans:
                    assert span.size <= side <= 896
                    cover[span.keep] += 1 if span.weights is None else span.weights
                np.testing.assert_allclose(cover[:length], 1, atol=1e-6)
        assert len(shapes) <= 15


@pytest.mark.parametrize("name", ["wiper-s", "reference/prenet/Rain100H/PReNet6/net_latest.pth"])
def test_fast_costs_at_most_a_twentieth_of_a_decibel(name, request):
    path = request.getfixturevalue("reference") / name if "/" in name else name
    rainy, clean = (np.tile(x, (1, 4, 1)) for x in Scene("", (0, 3), 96).read())
    exact, fast = (derain_jax.load(path, precision)(rainy) for precision in ("float32", "fast"))
    assert score(fast, clean).psnr > score(exact, clean).psnr - 0.05
    assert score(fast, exact).psnr > 50


def test_threads_that_share_a_model_get_their_own_results(family):
    _, model = family
    images = [scene(i, 40 + i, 70 - i) for i in range(6)]
    for image, result in zip(images, ordered_map(model.shared_by(3), images, 3), strict=True):
        np.testing.assert_allclose(result, model(image).astype(int), atol=1)


def test_global_context_leaves_no_seam_on_a_sky():
    sky = np.linspace([0.2, 0.4, 0.7], [0.9, 0.9, 1.0], 400, dtype="f4")[None].repeat(48, 0) * 0.8
    change = (Chain([Restorer(tiny("pyramid"))])(sky) - sky)[16:32].mean(0)
    blocks = change.reshape(-1, 8, 3).mean(1)[1:-1]  # Untrained strides leave a fine pattern.
    assert np.abs(change).max() > 5 / 255
    assert np.abs(np.diff(blocks, axis=0)).max() < 0.5 / 255


def test_a_chain_does_not_round_between_models(tiny_export):
    one, image = derain_jax.load(tiny_export), scene(0)
    chained = derain_jax.load([tiny_export, tiny_export])(image)
    np.testing.assert_array_equal(chained, one(one(image, np.float32), np.uint8))
    assert (chained != one(one(image))).any()


@pytest.mark.parametrize(
    ("array", "cause"),
    [
        (np.zeros((4, 4), np.uint8), "shape"),
        (np.zeros((3, 4, 4), np.uint8), "shape"),
        (np.zeros((4, 4, 3), np.int64), "dtype"),
        (np.full((4, 4, 3), 255.0), r"\[0, 1\]"),
        (np.full((4, 4, 3), np.nan), "nan"),
    ],
)
def test_bad_arrays_are_refused(tiny_export, array, cause):
    with pytest.raises(UserError, match=cause):
        derain_jax.load(tiny_export)(array)


def test_mixed_sizes_share_shapes_and_a_repeated_size_earns_its_own():
    planner = Planner(models.build("wiper", {}), 2, "cpu")
    sizes = np.random.default_rng(0).integers(300, 1300, (100, 2)).tolist()
    assert len({planner.plan(*size, 1, 2).canvas for size in sizes}) <= 8
    assert [planner.plan(321, 481, 1, 2).canvas for _ in range(200)][-1] == (352, 512)
