import numpy as np

from derain_jax.data.rain import RainSettings
from derain_jax.data.synthesis import Synthesizer
from tests.helpers import save, scene

SCENES = np.stack([scene(i, 48, 48) for i in range(24)])
SEEDS = [(i,) for i in range(24)]
ONLY_RAIN = RainSettings(dry=0, enlarged=0, textured=0, hazy=0, noisy=0, jpeg=0)


def test_rain_only_adds_light_and_falls_downwards():
    rainy, clean = Synthesizer(ONLY_RAIN)(SCENES, SEEDS)
    np.testing.assert_array_equal(clean, SCENES)
    rain = rainy.astype(int) - clean
    assert rain.min() >= 0
    assert np.ptp(rain.mean((1, 2, 3))) > 10
    assert np.abs(np.diff(rain, axis=2)).mean() > 1.5 * np.abs(np.diff(rain, axis=1)).mean()


def test_dry_samples_teach_no_change():
    settings = RainSettings(dry=1, enlarged=0.5, textured=0.5, hazy=1, noisy=0.5, jpeg=0.5)
    rainy, clean = Synthesizer(settings)(SCENES, SEEDS)
    np.testing.assert_array_equal(rainy, clean)
    assert (clean != SCENES).any()


def test_a_sample_depends_only_on_its_seed():
    synthesize = Synthesizer(ONLY_RAIN)
    backwards = synthesize(SCENES[::-1], SEEDS[::-1])
    np.testing.assert_array_equal(backwards[:, ::-1], synthesize(SCENES, SEEDS))


def test_a_downpour_is_far_denser_than_soft_rain():
    soft, heavy = (Synthesizer(ONLY_RAIN._replace(heavy=h))(SCENES // 4, SEEDS) for h in (0, 1))
    assert (heavy[0] - heavy[1]).mean() > 2 * (soft[0] - soft[1]).mean() > 0


def test_rendered_layers_are_used(tmp_path):
    save(tmp_path / "flat.png", np.full((20, 20), 20, np.uint8))
    rainy, clean = Synthesizer(ONLY_RAIN._replace(rendered=1, heavy=0), tmp_path)(
        SCENES // 2, SEEDS
    )
    rain = (rainy - clean).reshape(24, -1)
    assert np.ptp(rain, axis=1).max() <= 1
    assert 15 <= rain.min() < rain.max() <= 24
