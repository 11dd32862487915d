import os
import shutil
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect, sync_playwright

import crosscam
from crosscam.app.summaries import flows, random_pairs
from crosscam.datasets import read_crops

NAMES = {
    "entrance": "<script>alert(1)</script>",
    "hall": "../x",
    "stairs": 'Nord "tür", 2',
    "yard": "</script><b>",
}


@pytest.fixture
def page():
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium on PATH")
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=chromium).new_page()
        faults = []
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url),
        )
        yield page
        assert faults == []


@pytest.fixture
def index(model, table, tmp_path):
    crops = read_crops(table)
    crops = crops.with_column("camera", [NAMES[name] for name in crops.table["camera"].to_pylist()])
    pq.write_table(crops.table, tmp_path / "crops.parquet")
    return crosscam.index(model, tmp_path / "crops.parquet", tmp_path / "index").index


def test_every_tab_shows_and_labels_stay_text(page, index, tmp_path):
    linked = crosscam.link(index)
    page.goto(crosscam.report(index, tmp_path / "report.html").path.as_uri())
    expect(page.locator("#camera option")).to_have_text(["All cameras", *sorted(NAMES.values())])
    expect(page.locator("#shown")).to_contain_text(f"of {linked.identities}")
    assert page.locator(".journey img").first.evaluate("image => image.naturalWidth") == 64
    page.fill("#find", "3")
    expect(page.locator(".journey strong")).to_have_text(["Identity 3"])
    shown = {
        "Flows": ".routes svg",
        "Least certain": "#doubtful-list img",
        "Training": "polyline",
        "Problems": "[data-tab=problems] p",
    }
    for tab, selector in shown.items():
        page.get_by_role("link", name=tab).click()
        expect(page.locator(selector).first).to_be_visible()


def test_answers_by_keyboard_are_saved_and_obeyed(page, index, tmp_path):
    crosscam.link(index)
    page.goto(crosscam.report(index, tmp_path / "report.html").path.as_uri() + "#check")
    expect(page.locator("#position")).to_have_text("Link 1 of 100")
    parted = {figure.get_attribute("title").removeprefix("Track ") for figure in page.locator("#pair figure").all()}
    for key in ("s", "ArrowLeft", "d", "u", "s", "s", "S"):
        page.keyboard.press(key)
    expect(page.locator("#estimate")).to_have_text("3 of 4 right so far (75%)")
    with page.expect_download() as download:
        page.get_by_role("button", name="Save answers").click()
    download.value.save_as(tmp_path / "answers.csv")

    implied = crosscam.link(index, answers=tmp_path / "answers.csv").answers
    assert (implied.answered, implied.precision, implied.low, implied.high) == pytest.approx(
        (4, 0.75, 0.3006, 0.9544), abs=1e-4
    )
    rows = crosscam.link(index).table.to_pylist()  # The answers hold without being given again.
    assert len({row["identity"] for row in rows if row["track"] in parted}) == 2


def test_every_linked_pair_can_be_drawn_once():
    drawn = random_pairs(np.array([1, 2, 2, 2, 5, 7, 7]), 100, answered={frozenset((1, 2))})
    assert Counter(drawn) == dict.fromkeys([(1, 3), (2, 3), (5, 6)], 1)


def test_transit_runs_from_leaving_to_arriving():
    start = np.array([0.0, 15, 100, 125, 300])
    (flow,) = flows(np.array([1, 1, 2, 2, 3]), np.array([0, 1, 0, 1, 0]), start, start + 5)
    assert (flow["from"], flow["to"], flow["count"], flow["median"]) == (0, 1, 2, 15)
