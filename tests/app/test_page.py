import shlex
from collections import Counter

import numpy as np
import pyarrow.parquet as pq
import pytest
from playwright.sync_api import expect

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
    assert page.locator(".person img").first.evaluate("image => image.naturalWidth") == 64
    page.fill("#find", "3")
    expect(page.locator(".person strong")).to_have_text(["Person 3"])
    shown = {
        "Flows": ".routes svg",
        "Least certain": "#doubtful-list img",
        "Training": "polyline",
        "Problems": "[data-tab=problems] p",
    }
    for tab, selector in shown.items():
        page.get_by_role("link", name=tab).click()
        expect(page.locator(selector).first).to_be_visible()


def test_answers_outlast_a_reload_and_are_applied_counted_and_withdrawn(page, index, tmp_path, cli, monkeypatch):
    def apply():
        with page.expect_download() as download:
            page.get_by_role("button", name="Save answers").click()
        download.value.save_as(tmp_path / "answers.csv")
        assert cli(*shlex.split(page.locator("section:visible .saving code").inner_text())[1:]).status == 0
        page.goto(crosscam.report(index, tmp_path / "report.html").path.as_uri() + "#check")
        page.reload()

    monkeypatch.chdir(tmp_path)
    crosscam.link(index)
    page.goto(crosscam.report(index, tmp_path / "report.html").path.as_uri() + "#check")
    drawn = page.evaluate("sampled.map((pair) => pair.drawn)")
    assert (drawn.count("random"), drawn[0]) == (100, "random")
    parted = set(page.locator("#pair .label").all_inner_texts())
    for key in ("s", "ArrowLeft", "d", *("s" if each == "random" else "d" for each in drawn[1:5]), "u"):
        page.keyboard.press(key)
    expect(page.locator("#position")).to_contain_text("Pair 7 of")
    page.reload()
    expect(page.locator("#position")).to_contain_text("Pair 7 of")
    expect(page.locator("#estimate")).to_have_text("3 of 4 links right (75%) · a link missed for 0 of 1 track")
    apply()

    linked = crosscam.link(index)  # The answers hold without being given again.
    assert vars(linked.answers) == pytest.approx(
        {"answered": 4, "precision": 0.75, "low": 0.3006, "high": 0.9544}, abs=1e-4
    )
    assert (linked.split.answered, linked.split.precision) == (1, 0)
    assert len({row["identity"] for row in linked.table.to_pylist() if row["track"] in parted}) == 2
    page.get_by_role("link", name="Your changes").click()
    expect(page.get_by_text("Stored in the site.")).to_have_count(5)
    page.get_by_role("button", name="Withdraw").last.click()
    apply()
    assert crosscam.link(index).answers.answered == 3


def test_a_label_is_sought_whole_and_in_the_chosen_camera(page, site):
    page.goto((site / "report.html").as_uri())
    row = next(row for row in crosscam.link(site).table.to_pylist() if row["kind"] == "person")
    page.select_option("#camera", row["camera"])
    page.fill("#find", row["track"])
    titles = {
        each.get_attribute("title").partition("#")[0].removesuffix(f" of {row['camera']}")
        for each in page.locator(".marked").all()
    }
    assert titles == {f"Track {row['track'].partition('#')[0]}"}
    page.fill("#find", row["track"][:5])
    expect(page.locator(".person")).to_have_count(0)
    page.goto("data:,")
    page.go_back()
    assert (page.locator(".person").count() == 0) == bool(page.input_value("#find"))


def test_every_linked_pair_can_be_drawn_once():
    drawn = random_pairs(np.array([1, 2, 2, 2, 5, 7, 7]), 100, answered={frozenset((1, 2))})
    assert Counter(drawn) == dict.fromkeys([(1, 3), (2, 3), (5, 6)], 1)


def test_flows_count_people_and_real_moves():
    visits = [
        (1, 0, 0, 5),
        (1, 1, 15, 40),
        (1, 0, 20, 22),
        (1, 2, 39, 50),
        (2, 0, 100, 105),
        (2, 0, 110, 112),
        (2, 1, 132, 140),
    ]
    identities, cameras, start, end = np.array(visits).T
    (flow,) = flows(identities, cameras, start * 1.0, end * 1.0, overlaps=[(1, 2)])
    assert (flow["from"], flow["to"], flow["count"], flow["people"], flow["median"]) == (0, 1, 2, 2, 15)
