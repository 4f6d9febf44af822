import jax
import numpy as np
import pytest

from derain_jax import UserError, models
from derain_jax.inference.tiles import round_up
from derain_jax.models.cost import operations_per_pixel
from derain_jax.ops.frame import Frame
from derain_jax.training.config import build_model, load_config
from tests.helpers import TINY, tiny


@pytest.mark.parametrize(
    ("name", "settings"),
    [("prenet", {"cell": "gru"}), ("pyramid", {}), ("pyramid", {"wavelets": False}), ("wiper", {})],
)
def test_padding_does_not_change_a_result(name, settings):
    model, variables = tiny(name, **settings)
    padded = np.random.default_rng(0).random((1, 48, 64, 3), "f4")
    apply = jax.jit(model.apply)
    expected = apply(variables, padded[:, :24, :40], Frame()).image
    found = apply(variables, padded, Frame(np.array([24, 40]), backend="cpu")).image
    np.testing.assert_allclose(found[:, :24, :40], expected, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("prenet", {}),
        ("prenet", {"cell": "gru"}),
        ("wiper", {}),
        ("wiper", {"encoder_blocks": (0, 4), "context": 1}),
        ("wiper", {"widths": (8,) * 3, "encoder_blocks": (1, 0, 3), "decoder_blocks": (0, 1)}),
        ("wiper", {"encoder_blocks": (1, 1), "context": 0}),
    ],
)
def test_no_pixel_reaches_further_than_declared(name, settings):
    model, variables = tiny(name, **settings)
    images = np.random.default_rng(0).random((1, 16, 320, 3), "f4")
    nudge = np.zeros_like(images)
    nudge[0, :, 160 : 160 + model.multiple] = 1

    @jax.jit
    def change(images, nudge):
        return jax.jvp(lambda x: model.apply(variables, x, Frame()).image, [images], [nudge])[1]

    (touched,) = np.nonzero(change(images, nudge).any((0, 1, 3)))
    distance = max(160 - touched.min(), touched.max() - (159 + model.multiple))
    declared = round_up(model.reach, model.multiple)
    assert declared - 1 <= round_up(distance, model.multiple) <= declared  # A GRU starts at zero.


@pytest.mark.parametrize("name", TINY)
def test_bad_settings_are_named(name):
    with pytest.raises(UserError, match="'colour'"):
        models.build(name, {"colour": 1})


def test_the_large_wiper_costs_a_fifth_of_restormer():
    model = build_model(load_config("wiper_l"))
    assert 20e9 < operations_per_pixel(model) * 256**2 / 2 < 141e9 / 5


def test_prenet_takes_312_gigaflop_for_a_rain100_image():
    operations = operations_per_pixel(models.build("prenet", {})) * 481 * 321
    assert operations == pytest.approx(312e9, rel=0.005)
