"""Up to three people, who are a red, a green and a blue rectangle, and detectors that find them."""

from dataclasses import dataclass

import av
import numpy as np
import onnx
import onnx.parser

from crosscam.video.detection.detector import SOFTMAX, Detections
from crosscam.video.frames import Frame

SIZE, RATE = (320, 240), 25


@dataclass(frozen=True)
class Walker:
    """Crosses the view in so many `seconds`, and stops halfway for the `pause`."""

    colour: int
    start: float
    seconds: float
    pause: float = 0
    backwards: bool = False

    def corners(self, time):
        times = self.start + np.cumsum([0, self.seconds / 2, self.pause, self.seconds / 2])
        if not times[0] <= time <= times[-1]:
            return None
        left = round(np.interp(time, times, [280, 142, 142, 4][:: 1 if self.backwards else -1]))
        return [left, 20 + 40 * self.colour, left + 32, 110 + 40 * self.colour]


def draw(time, walkers):
    pixels = np.full((*SIZE[::-1], 3), 90, np.uint8)
    for walker in walkers:
        if corners := walker.corners(time):
            pixels[corners[1] : corners[3], corners[0] : corners[2]] = 40 + 200 * np.eye(3)[walker.colour]
    return pixels


def frames(seconds, walkers, retouch=lambda time, pixels: None):
    for number in range(round(seconds * RATE)):
        retouch(number / RATE, pixels := draw(number / RATE, walkers))
        yield Frame.of(pixels, number + 1, number / RATE)


def film(path, seconds, walkers):
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as video:
        stream = video.add_stream("libx264", RATE, {"preset": "ultrafast", "g": "25"}, width=SIZE[0], height=SIZE[1])
        for frame in frames(seconds, walkers):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame.pixels(), "rgb24")))
        video.mux(stream.encode())
    return path


class Scripted:
    """A detector that gives `boxes(frame)`, and notes where it looked."""

    thresholds = SOFTMAX

    def __init__(self, boxes):
        self.names, self._boxes, self.looked, self.sides = {0: "person"}, boxes, [], []

    def __call__(self, frame, side):
        self.looked.append(frame.number)
        self.sides.append(side)
        corners = np.array(self._boxes(frame), float).reshape(-1, 4)
        return Detections(corners, np.full(len(corners), 0.99), np.zeros(len(corners), int))

    @classmethod
    def seeing(cls, walkers):
        return cls(lambda frame: [box for each in walkers if (box := each.corners(frame.seconds))])


_FIND = """
    two = Constant<value = int64[1] {2}>()  last = Constant<value = int64[1] {3}>()
    most = Constant<value = float {0.8}>()  half = Constant<value = float {0.5}>()
    bright = Greater(images, most)  mask = Cast<to = 1>(bright)
    columns = ReduceMax<keepdims = 0>(mask, two)  rows = ReduceMax<keepdims = 0>(mask, last)
    first_column = ArgMax<axis = 2>(columns)  first_row = ArgMax<axis = 2>(rows)
    left = Cast<to = 1>(first_column)  top = Cast<to = 1>(first_row)
    width = ReduceSum(columns, two)  height = ReduceSum(rows, two)  score = ReduceMax(rows, two)  zero = Sub(top, top)
"""
_FINISHED = (
    "right = Add(left, width)  low = Add(top, height)  out = Concat<axis = 2>(left, top, right, low, score, zero)"
)
#: As YOLO gives them: each box several times over, by its centre, with a score for each of two classes.
_RAW = """
    across = Mul(width, half)  down = Mul(height, half)  x = Add(left, across)  y = Add(top, down)
    once = Concat<axis = 2>(x, y, width, height, zero, score)
    often = Concat<axis = 1>(once, once, once)  out = Transpose<perm = [0, 2, 1]>(often)
"""


def write_onnx(path, raw=False, size="H, W", names=None):
    text = f"(float[1, 3, {size}] images) => (float[1, A, B] out) {{ {_FIND} {_RAW if raw else _FINISHED} }}"
    model = onnx.parser.parse_model(f'<ir_version: 9, opset_import: ["" : 18]> people {text}')
    onnx.helper.set_model_props(model, {"names": repr(names)} if names else {})
    onnx.save(model, path)
    return path
