"""A real RTSP server on this machine alone, and cameras that send it a video over and over, at its own speed."""

import itertools
import socket
import subprocess
import threading
import time
from contextlib import suppress

import av

PASSWORD = "s3cr3t-word"
_SETTINGS = """
logLevel: error
rtspAddress: 127.0.0.1:{port}
rtspTransports: [tcp]
rtmp: false
hls: false
webrtc: false
srt: false
authInternalUsers:
- {{user: viewer, pass: {password}, permissions: [{{action: publish}}, {{action: read}}]}}
paths: {{all_others: }}
"""


class Server:
    def __init__(self, folder):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        self._settings, self._closing, self._cameras = folder / "mediamtx.yml", threading.Event(), []
        self._settings.write_text(_SETTINGS.format(port=self._port, password=PASSWORD))
        self.start()

    def start(self):
        self.process = subprocess.Popen(
            ["mediamtx", self._settings], cwd=self._settings.parent, stdout=subprocess.DEVNULL
        )

    def stop(self):
        self.process.kill()
        self.process.wait()

    def url(self, camera, password=PASSWORD):
        return f"rtsp://viewer:{password}@127.0.0.1:{self._port}/{camera}"

    def film(self, camera, video):
        self._cameras.append(thread := threading.Thread(target=self._send, args=(camera, video), daemon=True))
        thread.start()

    def _send(self, camera, video):
        while not self._closing.wait(0.2):
            options = {"rtsp_transport": "tcp"}
            with suppress(av.FFmpegError), av.open(self.url(camera), "w", "rtsp", options=options, timeout=3) as sent:
                began, copy = time.monotonic(), None
                for lap in itertools.count():
                    with av.open(str(video)) as clip:
                        stream = clip.streams.video[0]
                        copy = copy or sent.add_stream_from_template(stream)
                        for packet in (each for each in clip.demux(stream) if each.dts is not None):
                            packet.pts, packet.dts = (each + lap * stream.duration for each in (packet.pts, packet.dts))
                            if self._closing.wait(began + float(packet.dts * packet.time_base) - time.monotonic()):
                                return
                            packet.stream = copy
                            sent.mux(packet)

    def close(self):
        self._closing.set()
        self.stop()
        for camera in self._cameras:
            camera.join()
