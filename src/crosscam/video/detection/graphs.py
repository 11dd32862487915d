"""A detector that OpenVINO runs: a user's ONNX file, or the default one as it was compiled for a site."""

import ast
import threading
from functools import lru_cache
from pathlib import Path
from queue import SimpleQueue
from typing import Any

import numpy as np

from crosscam.core.arrays import Floats, Ints, Pixels
from crosscam.core.boxes import iou
from crosscam.core.errors import InputError
from crosscam.runtime.graphs import Graph, compile_graph, core, openvino
from crosscam.video.detection.detector import SIGMOID, SOFTMAX, Detections, scaled_size
from crosscam.video.frames import Frame

_PADDING = 114  # The grey that YOLO is trained with.
_SUPPRESSED_IOU, _MOST_CANDIDATES = 0.6, 1000
_FINISHED_COLUMNS = 6
_COMPILED_SIZES = 8
_COCO_CLASSES = 80


class GraphDetector:
    """The graph takes (1, 3, height, width) RGB from 0 to 1. docs/footage.md has the two outputs that it may give."""

    def __init__(self, graph: Graph, own: bool, streams: int) -> None:
        """crosscam's `own` graph is DETR's. Another may not survive bfloat16, whose whole numbers end at 256."""
        self.thresholds = SOFTMAX if own else SIGMOID
        named = graph.has_rt_info(place := ["framework", "names"])
        self.names = dict(ast.literal_eval(graph.get_rt_info(place).astype(str))) if named else {}
        _, _, height, width = graph.input().partial_shape
        self._size = None if height.is_dynamic or width.is_dynamic else (width.get_length(), height.get_length())
        self._graph, self._precise, self._streams = graph, not own, streams
        # A graph of one fixed size runs a tenth faster.
        self._compiled, self._compiling = lru_cache(_COMPILED_SIZES)(self._compile), threading.Lock()

    def __call__(self, frame: Frame, side: int) -> Detections:
        if self._size is None:
            size = scaled_size(frame, side)
            pixels = frame.scaled(*size)
        else:
            scale = np.divide(self._size, frame.size).min()
            size = (max(1, round(frame.size[0] * scale)), max(1, round(frame.size[1] * scale)))
            pixels = np.full((self._size[1], self._size[0], 3), _PADDING, np.uint8)
            pixels[: size[1], : size[0]] = frame.scaled(*size)
        found = self._read(self._run(pixels))
        return found._replace(corners=found.corners * np.tile(np.divide(frame.size, size), 2))

    def count_classes(self) -> None:
        """Of a graph that does not name them, by trying it."""
        width, height = self._size or (512, 384)
        self._read(output := self._run(np.zeros((height, width, 3), np.uint8)))
        if not self.names and output.shape[1] != _FINISHED_COLUMNS:
            count = len(output) - 4
            self.names = dict.fromkeys(range(count), "unnamed") | ({0: "person"} if count == _COCO_CLASSES else {})

    def _compile(self, height: int, width: int) -> SimpleQueue[Any]:
        """Idle requests. Making one later would hold the GIL while it waits for those that run."""
        (graph := self._graph.clone()).reshape([1, 3, height, width])
        steps = openvino.preprocess.PrePostProcessor(graph)
        steps.input().tensor().set_element_type(openvino.Type.u8).set_layout(openvino.Layout("NHWC"))
        steps.input().model().set_layout(openvino.Layout("NCHW"))
        steps.input().preprocess().convert_element_type(openvino.Type.f32).scale(255)
        compiled, idle = compile_graph(steps.build(), self._precise, streams=self._streams), SimpleQueue[Any]()
        for _ in range(self._streams + 1):
            idle.put(request := compiled.create_infer_request())
        # OpenVINO deadlocks if two threads are the first to see a tensor as an array.
        _infer(request, np.zeros((height, width, 3), np.uint8))
        return idle

    def _run(self, pixels: Pixels) -> Floats:
        with self._compiling:
            idle = self._compiled(*pixels.shape[:2])
        request = idle.get()
        try:
            return _infer(request, pixels)
        finally:
            idle.put(request)

    def _read(self, output: Floats) -> Detections:
        if output.shape[1] == _FINISHED_COLUMNS:
            rows = output[output[:, 4] >= self.thresholds.least]
            return Detections(rows[:, :4], rows[:, 4], rows[:, 5].round().astype(np.int64))
        if not 4 < len(output) < output.shape[1]:
            raise ValueError(f"its output is {output.shape}, and neither (boxes, 6) nor (4 + classes, boxes)")
        # Rows after the classes hold keypoints or masks.
        rows = output[: 4 + len(self.names) if self.names else None].T
        rows = rows[rows[:, 4:].max(1) >= self.thresholds.least]
        corners = np.hstack([rows[:, :2] - rows[:, 2:4] / 2, rows[:, :2] + rows[:, 2:4] / 2])
        found = Detections(corners, rows[:, 4:].max(1), rows[:, 4:].argmax(1))
        return found.take(_non_maximum_suppression(found))


def _infer(request: Any, pixels: Pixels) -> Floats:
    request.get_input_tensor().data[0] = pixels
    request.infer()
    return np.array(request.get_output_tensor().data[0], float)


def load_onnx(path: Path, streams: int) -> GraphDetector:
    if not path.is_file():
        raise InputError(f"the detector {path} does not exist. Correct detector in site.toml.")
    try:
        detector = GraphDetector(core().read_model(path), False, streams)
        detector.count_classes()
    except (RuntimeError, ValueError, IndexError, SyntaxError, TypeError) as error:
        raise InputError(
            f"cannot use the detector {path} ({str(error).strip().splitlines()[-1][:200]}). It must take one picture "
            "and give boxes as YOLO's ONNX export does. Export it again, or set another detector in site.toml."
        ) from None
    return detector


def _non_maximum_suppression(found: Detections) -> Ints:
    waiting, kept = np.argsort(-found.scores)[:_MOST_CANDIDATES], []
    while len(waiting):
        best, rest = waiting[0], waiting[1:]
        kept.append(best)
        apart = iou(found.corners[best], found.corners[rest]) < _SUPPRESSED_IOU
        waiting = rest[apart | (found.classes[rest] != found.classes[best])]
    return np.array(kept, np.int64)
