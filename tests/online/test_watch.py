import json
import os
import queue
import shutil
import signal
import subprocess
import sys
import threading
import time
from contextlib import closing
from datetime import datetime

import pytest
from pydantic import SecretStr

import crosscam
from crosscam.online.streams import Stream
from tests.online.rtsp import PASSWORD, Server
from tests.video.stage import Walker, film, write_onnx


@pytest.fixture
def server(tmp_path):
    if not (shutil.which("mediamtx") or os.environ.get("CI")):
        pytest.skip("needs mediamtx on the PATH")
    with closing(Server(tmp_path)) as running:
        running.film("door", film(tmp_path / "door.mp4", 6, [Walker(0, 1, 3), Walker(2, 1, 3, backwards=True)]))
        yield running


class Watching:
    def __init__(self, *arguments):
        command = [sys.executable, "-m", "crosscam", "watch", *map(str, arguments)]
        self.process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True)
        self._lines, self.events = queue.SimpleQueue(), []
        self._reader = threading.Thread(target=lambda: [self._lines.put(line) for line in self.process.stdout])
        self._reader.start()

    def until(self, kind, count):
        """The next so many events of this kind."""
        found = []
        while len(found) < count:
            self.events.append(event := json.loads(self._lines.get(timeout=90)))
            found += [event] * (event["event"] == kind)
        return found

    def end(self, sign):
        self.process.send_signal(sign)
        self._reader.join()
        with self.process:
            return self.process.stderr.read()


def test_watch_outlives_its_server_and_its_own_death(server, model, tmp_path):
    (footage := tmp_path / "cameras").mkdir()
    write_onnx(footage / "people.onnx")
    urls = {"door": server.url("door"), "locked": server.url("door", "wr0ng-word"), "absent": server.url("absent")}
    cameras = "".join(f'[cameras.{name}]\nurl = "{url}"\n' for name, url in urls.items())
    (footage / "site.toml").write_text(f'detector = "people.onnx"\n{cameras}')
    arguments = (footage, "--out", site := tmp_path / "site", "--model", model)

    first = Watching(*arguments)
    try:
        left = first.until("leave", 2)
        assert {each["camera"] for each in left} == {"door"}
        assert len({each["identity"] for each in left}) == 2
        assert abs(datetime.fromisoformat(left[0]["time"]).timestamp() - time.time()) < 60
        server.stop()
        server.start()
        first.until("leave", 4)
        time.sleep(2.5)
    finally:
        messages = first.end(signal.SIGKILL)
    assert messages.count("door: connected") >= 2
    assert "locked: cannot read its stream" in messages
    assert crosscam.link(site).tracks == 0

    second = Watching(*arguments)
    try:
        second.until("leave", 4)
    finally:
        messages += second.end(signal.SIGINT)
    assert second.process.returncode == 0, messages
    with crosscam.Live(site) as live:
        before, after = ({*live.resolve([each["identity"] for each in run.events]).tolist()} for run in (first, second))
    assert before & after
    listed = {int(line.partition(",")[0]) for line in (site / "people.csv").read_text("utf-8-sig").splitlines()[1:]}
    assert before & after <= listed
    written = [messages.encode(), *(path.read_bytes() for path in site.rglob("*") if path.is_file())]
    assert not [each for each in written if PASSWORD.encode() in each or b"wr0ng-word" in each]
    assert crosscam.run(footage, site).linking.people >= 2


def test_a_stalled_stream_is_opened_again_and_frames_that_wait_are_dropped(server, monkeypatch, caplog):
    def wait_for(condition):
        deadline = time.monotonic() + 30
        while not condition():
            assert time.monotonic() < deadline
            time.sleep(0.05)

    monkeypatch.setattr("crosscam.online.streams._PATIENCE_SECONDS", 1.5)
    (stream := Stream("door", SecretStr(server.url("door")), 8, threading.Event())).start()
    try:
        wait_for(lambda: stream.dropped)
        server.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: not stream.is_up)
        times = [frame.seconds for frame in stream.take()]
        assert 1 < times[-1] - times[0] < 1.6
        server.process.send_signal(signal.SIGCONT)
        wait_for(lambda: stream.is_up)
    finally:
        stream.stop()
        stream.join()
    assert "door: cannot read its stream" in caplog.text
    assert PASSWORD not in caplog.text + repr(stream)


@pytest.mark.parametrize(
    "text",
    [
        "",
        'url = "rtsp://u:hidden@127.0.0.1/a"',
        '[cameras]\ndoor = "rtsp://u:hidden@127.0.0.1/a"',
        '[cameras.door]\nurl = ["u:hidden"]',
        "[cameras.door]\nurl = rtsp://u:hidden@127.0.0.1/a",
    ],
)
def test_a_mistake_in_site_toml_is_named_without_the_password(tmp_path, text):
    (tmp_path / "site.toml").write_text(text)
    with pytest.raises(crosscam.InputError, match=r"site\.toml") as caught:
        next(crosscam.watch(tmp_path, tmp_path / "site"))
    assert "hidden" not in str(caught.value)
    assert not (tmp_path / "site").exists()
