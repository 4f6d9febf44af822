import csv
import json
import shutil

import numpy as np
import pytest
from scipy.ndimage import uniform_filter
from skimage import color, metrics

from derain_jax.evaluation.protocols import score
from tests.helpers import save, scene


def scikit(a, b, axis=None):
    options = {"gaussian_weights": True, "use_sample_covariance": False, "channel_axis": axis}
    return (
        metrics.peak_signal_noise_ratio(a, b, data_range=255),
        metrics.structural_similarity(a, b, data_range=255, **options),
    )


@pytest.mark.parametrize("size", [(11, 11), (43, 75), (384, 400), (640, 650)])
def test_protocols_match_scikit_image(size):
    clean = scene(0, *size)
    noisy = clean + np.random.default_rng(0).integers(12, size=clean.shape, dtype=np.uint8)
    a, b = (color.rgb2ycbcr(image)[..., 0] for image in (noisy, clean))
    assert score(noisy, clean, "rgb") == pytest.approx(scikit(noisy, clean, -1))
    assert score(noisy, clean, "y") == pytest.approx(scikit(a.round(), b.round()), rel=1e-4)
    f = {384: 2, 640: 3}.get(size[0], 1)
    small = (uniform_filter(x, f, origin=f % 2 - 1)[::f, ::f] for x in (a, b))
    assert score(noisy, clean, "prenet") == pytest.approx((scikit(a, b)[0], scikit(*small)[1]))


def test_flat_greys_and_truncation():
    dark, light = (np.full((16, 16, 3), level, np.uint8) for level in (100, 110))
    assert score(dark, light, "rgb").psnr == pytest.approx(28.13, abs=0.005)
    assert score(np.full(dark.shape, 100.9 / 255), light, "prenet").psnr == pytest.approx(
        29.45, abs=0.005
    )
    assert score(np.full(dark.shape, 109.6 / 255), light, "y") == pytest.approx((100, 1))


def test_results_are_found_by_name(cli, pairs_dir, tmp_path):
    for i in range(8):
        save(tmp_path / f"{i}.bmp", np.where(scene(i) < 128, scene(i) + i, scene(i) - i))
    summary = json.loads(
        cli("evaluate", "--data", pairs_dir, "--results", tmp_path, "--json", "--protocol", "rgb")[
            1
        ]
    )
    assert summary.keys() == {
        "name",
        "psnr",
        "ssim",
        "input_psnr",
        "input_ssim",
        "count",
        "protocol",
        "images",
    }
    expected = [100, *(20 * np.log10(255 / np.arange(1, 8)))]
    assert [image["psnr"] for image in summary["images"]] == pytest.approx(expected)
    (tmp_path / "5.bmp").unlink()
    status, _, errors = cli("evaluate", "--data", pairs_dir, "--results", tmp_path)
    assert (status, "no result for input/5.png" in errors) == (1, True)


@pytest.mark.parametrize("name", ["Rain100L", "Rain100H"])
def test_the_original_programs_scores(cli, reference, tmp_path, name):
    with (reference / "reference/prenet_scores.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["set"] == name][:3]
    for row in rows:
        for path in (row["image"], row["image"].replace("input", "target").replace("rainy/", "no")):
            (tmp_path / path).parent.mkdir(exist_ok=True)
            shutil.copyfile(reference / "data" / name / path, tmp_path / path)
    model = reference / "reference/prenet" / name / "PReNet6/net_latest.pth"
    output = cli(
        "evaluate", "--data", tmp_path, "--model", model, "--protocol", "prenet", "--json"
    )[1]
    images = {image["name"]: image for image in json.loads(output)["images"]}
    for row in rows:
        for ours, theirs in (("", "truncated_"), ("input_", "input_")):
            image = images[row["image"]]
            assert image[f"{ours}psnr"] == pytest.approx(float(row[f"{theirs}psnr"]), abs=2e-3)
            assert image[f"{ours}ssim"] == pytest.approx(float(row[f"{theirs}ssim"]), abs=2e-5)
