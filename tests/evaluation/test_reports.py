import csv
import html
import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.helpers import save, scene

NAMES = ["=1+1", "<img src=x onerror=\"document.title='ran'\">", "a|b [c](d)", "雨", "plain"]
FOLDER = "@<b>near|*far*"


@pytest.fixture
def evaluate(cli, tmp_path, monkeypatch):
    """Scores two folders of results, in which image i is off by i + 1 and by 9 levels."""
    monkeypatch.chdir(tmp_path)
    for i, name in enumerate(NAMES):
        clean = scene(i, 96, 128).clip(20, 200)
        for folder, error in (("set/target", 0), ("set/input", 50), (FOLDER, i + 1), ("b", 9)):
            save(Path(folder, f"{name}.png"), clean + error)
    words = ["--data", "set", "--results", FOLDER, "--results", "b", "--protocol", "rgb"]
    return lambda *more: cli("evaluate", *words, *more)


def psnr(error):
    return 20 * np.log10(255 / np.array(error))


def test_models_and_results_are_scored_apart(evaluate, tiny_export):
    _, output, _ = evaluate("--model", tiny_export, "--json")
    summaries = [json.loads(line) for line in output.splitlines()]
    assert [summary["name"] for summary in summaries] == [FOLDER, "b", str(tiny_export)]
    assert [s["psnr"] for s in summaries[:2]] == pytest.approx([psnr(range(1, 6)).mean(), psnr(9)])


def test_tables_hold_the_scores_and_names_stay_text(evaluate):
    assert evaluate("--report", "t.csv", "--report", "t.md")[0] == 0
    with open("t.csv", encoding="utf-8-sig", newline="") as file:
        rows = {(row["model"], row["image"]): float(row["psnr"]) for row in csv.DictReader(file)}
    assert len(rows) == 12
    assert rows["b", ""] == pytest.approx(psnr(9))
    assert rows[f"'{FOLDER}", "input/雨.png"] == pytest.approx(psnr(4))
    table = Path("t.md").read_text("utf-8")
    assert "protocol `rgb`" in table
    assert f"| b | {psnr(9):.2f} |" in table
    assert r"| \@\<b\>near\|\*far\* |" in table


def test_the_page_ranks_the_images(evaluate):
    evaluate("--report", "r.html")
    page = Path("r.html").read_text("utf-8")
    places = [page.index(f"<h3>input/{html.escape(name)}.png</h3>") for name in NAMES]
    assert places[0] < places[1] < places[2] < page.index("<h2>Worst") < places[4] < places[3]


@pytest.mark.parametrize(("name", "cause"), [("r.pdf", ".html"), ("notes.md", "--overwrite")])
def test_a_bad_report_path_is_refused_before_scoring(evaluate, name, cause):
    Path("notes.md").write_text("mine")
    status, output, errors = evaluate("--report", name)
    assert (status, output, cause in errors) == (1, "", True)
    assert Path("notes.md").read_text() == "mine"


@pytest.mark.slow
def test_the_page_in_a_browser(evaluate):
    if not (chromium := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("chromium is not on the PATH")
    from playwright.sync_api import sync_playwright

    evaluate("--report", "r.html")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-quic"])
        page, requests = browser.new_page(offline=True), []
        page.on("request", lambda request: requests.append(request.url))
        page.goto(address := Path("r.html").absolute().as_uri())
        assert [url for url in requests if not url.startswith("data:")] == [address]
        assert page.title() == "Scores on set"
        assert set(page.locator("h3").all_inner_texts()) == {f"input/{n}.png" for n in NAMES}
        assert page.locator("td").nth(3).inner_text() == FOLDER

        slider, brightness = page.locator(".slider").first, []
        for x in (1, 126):
            slider.click(position={"x": x, "y": 40})
            slider.screenshot(path="shot.png")
            brightness.append(np.array(Image.open("shot.png").convert("RGB"))[8:-8, 8:-8].mean())
        assert brightness[1] - brightness[0] == pytest.approx(49, abs=2)
