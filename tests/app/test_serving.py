import csv
import http.client
import json
import threading
from pathlib import Path
from urllib.parse import urlsplit

import av
import numpy as np
import pytest
from playwright.sync_api import expect

import crosscam
from crosscam.app.desk import Desk
from crosscam.gallery.store import Index
from crosscam.site.folder import SiteFolder
from crosscam.video.detection.loading import LazyDetector
from crosscam.video.drawing import colour_of
from tests.video.stage import Scripted


def people(site):
    with (site / "people.csv").open(encoding="utf-8-sig") as file:
        return {int(row["identity"]): row["name"] for row in csv.DictReader(file)}


def tracks_of(site, identity):
    rows = Index(site / "index").links().table.to_pylist()
    return [(row["camera"], row["track"]) for row in rows if row["identity"] == identity]


def identity_of(site, key):
    return next(
        row["identity"]
        for row in Index(site / "index").links().table.to_pylist()
        if (row["camera"], row["track"]) == key
    )


@pytest.fixture
def server(site):
    with crosscam.serve(site) as running:
        yield running


@pytest.fixture
def frame(site, tmp_path, monkeypatch):
    """A whole frame as a file, with a detector that finds one person in it; and who that is."""
    held = Index(site / "index")
    crop = next(
        row for row in held.crops().table.to_pylist()[40:] if row["crop_quality"] == 1 and not row["crop_permanence"]
    )
    (video,) = Path(SiteFolder(site).recall("footage"), crop["camera"]).glob("*.mp4")
    with av.open(str(video)) as clip:
        next(each for number, each in enumerate(clip.decode(video=0), 1) if number == crop["frame"]).to_image().save(
            path := tmp_path / "frame.png"
        )
    box = [crop["left"], crop["top"], crop["left"] + crop["width"], crop["top"] + crop["height"]]
    monkeypatch.setattr(LazyDetector, "load", lambda *_: Scripted(lambda _: [box, [0, 0, 10, 20]]))
    rows = held.links().table.to_pylist()
    (identity,) = (
        row["identity"]
        for row in rows
        if (row["camera"], row["data_track"]) == (crop["camera"], crop["track"])
        and row["first_frame"] <= crop["frame"] <= row["last_frame"]
    )
    return path, identity


def test_an_analysts_morning(page, site):
    before = people(site)
    with crosscam.serve(site) as server:
        page.goto(server.url)
        headline, card = page.locator("#headline"), page.locator("[data-identity='1']")
        expect(headline).to_contain_text(f"{len(before)} people")
        card.locator("button.visit").first.click()
        page.wait_for_function("() => document.querySelector('video')?.currentTime > 0")
        page.get_by_role("button", name="Not this person").click()
        expect(headline).to_contain_text(f"{len(before) + 1} people")
        page.locator("#toast").get_by_role("button", name="Undo").click()
        expect(headline).to_contain_text(f"{len(before)} people")

        card.get_by_role("button", name="Name").click()
        page.get_by_label("Name", exact=True).fill("<b>Zoë</b>")
        page.keyboard.press("Enter")
        expect(card.locator("strong")).to_have_text("<b>Zoë</b> (1)")
        page.locator("[data-identity='2']").get_by_role("button", name="Staff").click()
        expect(page.locator("#period")).to_contain_text("1 staff not counted")
        page.locator("[data-identity='3']").get_by_role("button", name="Forget").click()
        page.get_by_role("button", name="Forget for good").click()
        expect(page.locator("[data-identity='3']")).to_have_count(0)
        page.get_by_role("link", name="Check the links").click()
        page.keyboard.press("s")
        expect(page.locator("#estimate")).to_contain_text("1 of 1")
        page.reload()
        expect(page.locator("#estimate")).to_contain_text("1 of 1")
    assert people(site) == {each: "<b>Zoë</b>" * (each == 1) for each in before.keys() - {2, 3}}
    assert crosscam.link(site).people == len(people(site))
    assert 2 not in people(site)


def test_a_screenshot_leads_to_a_journey(page, server, frame):
    page.goto(server.url)
    page.set_input_files("#picture", frame[0])
    page.get_by_label("Person 1 in the picture").click()
    expect(page.locator("#matches strong").first).to_have_text(f"Person {frame[1]}")


def test_the_search_command_takes_a_whole_frame(site, frame, cli, monkeypatch):
    found = crosscam.search(site, frame[0])
    assert (found.hits[0].identity, [each.box for each in found.others]) == (frame[1], [(0, 0, 10, 20)])
    assert "The person from (0, 0) to (10, 20):" in cli("search", site, frame[0]).out
    monkeypatch.setattr(LazyDetector, "load", lambda *_: Scripted(lambda _: []))
    assert "seems to be a whole frame" in cli("search", site, frame[0]).out


def test_corrections_bind_later_linkings_and_can_be_undone(site):
    desk, own = Desk(site / "index", None), tracks_of(site, 1)
    twin = desk.lookalikes(1)[0]
    theirs, nobody = (
        tracks_of(site, twin),
        tracks_of(site, next(each for each in people(site) if each not in (1, twin))),
    )
    desk.name(twin, "Ann")
    desk.join(twin, 1)
    desk.take_out(own[:1], nobody=False)
    desk.take_out(nobody, nobody=True)
    desk.close()
    for precision in (None, 0.9):
        assert crosscam.link(site, precision=precision).notes == []
        # Of two tracks that share a moment, one must go elsewhere.
        assert sum(identity_of(site, key) != 1 for key in own[1:] + theirs) <= 1
        assert identity_of(site, own[0]) != 1
        assert people(site)[1] == "Ann"
        assert identity_of(site, nobody[0]) not in people(site)
    with pytest.raises(crosscam.InputError, match="You said that tracks"):
        desk.join(1, identity_of(site, own[0]))
    for number in (3, 2, 1):
        desk.undo(number)
    desk.close()
    assert (identity_of(site, own[0]), identity_of(site, theirs[-1])) == (1, twin)
    assert (people(site)[1], people(site)[twin]) == ("", "Ann")
    assert identity_of(site, nobody[0]) in people(site)


def test_a_contradiction_is_refused_when_it_is_made(site):
    desk, (one, two, three) = Desk(site / "index", None), tracks_of(site, 1)[:3]
    beside = next(iter(people(site).keys() - {1, *desk.lookalikes(1)}))
    with pytest.raises(crosscam.InputError, match="seen side by side"):
        desk.join(1, beside)
    desk.answer(one, two, True, None)
    desk.answer(two, three, True, None)
    with pytest.raises(crosscam.InputError, match="both one person and two"):
        desk.answer(one, three, False, None)
    with pytest.raises(crosscam.InputError, match=r"are one person\. Undo"):
        desk.take_out([one], nobody=False)
    desk.close()


def call(server, path, method="POST", body="{}", **headers):
    address = urlsplit(server.url)
    connection = http.client.HTTPConnection(address.netloc)
    connection.request(method, path.format(own=address.path), body, headers)
    response = connection.getresponse()
    return response.status, response.read()


def test_it_answers_its_own_page_alone_and_serves_no_file(server):
    assert call(server, "{own}contents")[0] == 200
    assert call(server, "/contents")[0] == call(server, "/guess/", "GET")[0] == 403
    assert call(server, "{own}contents", Host="other.example")[0] == 403
    assert call(server, "{own}staff", Origin="http://other.example")[0] == 403
    for path in ("{own}../run.json", "{own}run.json", "{own}%2e%2e/index/index.json"):
        assert call(server, path, "GET")[0] == 404
    assert call(server, "{own}close")[0] == 404
    assert call(server, "{own}join", body="[")[0] == call(server, "{own}join", body='{"identity": "x"}')[0] == 400
    assert call(server, "{own}video", body='{"track": ["..", "/etc/hosts"], "seconds": 0}')[0] == 409
    assert call(server, "{own}look", body=b"no picture")[0] == 409


def test_it_keeps_answering_while_another_writes(server, site):
    holding, done = threading.Event(), threading.Event()

    def write():
        with SiteFolder(site).owned():
            holding.set()
            done.wait()

    (writer := threading.Thread(target=write)).start()
    holding.wait()
    try:
        assert call(server, "{own}contents")[0] == 200
        status, body = call(server, "{own}staff", body='{"identity": 1, "staff": true}')
    finally:
        done.set()
        writer.join()
    assert (status, "Try again" in json.loads(body)["message"]) == (503, True)


def test_a_clip_that_is_gone_is_named(page, site, tmp_path):
    (tmp_path / "empty").mkdir()
    SiteFolder(site).remember("footage", str(tmp_path / "empty"))
    with crosscam.serve(site) as server:
        page.goto(server.url)
        page.locator("button.track").first.click()
        expect(page.locator(".player")).to_contain_text("is no longer in")
    with pytest.raises(crosscam.InputError, match="is no longer in"):
        crosscam.render(site, tmp_path / "all.mp4")


def pictures(path):
    with av.open(str(path)) as video:
        assert video.streams.video[0].codec_context.name == "h264"
        return [each.to_ndarray(format="rgb24").astype(int) for each in video.decode(video=0)]


def test_render_shows_all_cameras_or_follows_one_person(page, site, tmp_path):
    whole = crosscam.render(site, tmp_path / "all.mp4", since="2026-01-05T09:00:12", until="2026-01-05T09:00:16")
    assert whole.seconds == pytest.approx(4, abs=0.3)
    assert len(whole.cameras) == 5
    followed = pictures(crosscam.render(site, tmp_path / "one.mp4", identity=1).path)
    assert followed[0].shape[1] * 3 == pictures(whole.path)[0].shape[1]
    assert np.mean([(np.abs(each - colour_of(1)).max(axis=2) < 45).sum() > 40 for each in followed]) > 0.7
    page.goto(whole.path.as_uri())
    page.wait_for_function("() => document.querySelector('video').duration > 3")
    with pytest.raises(crosscam.InputError, match="no identity 999"):
        crosscam.render(site, tmp_path / "none.mp4", identity=999)
