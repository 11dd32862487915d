"""Export targets: what each tracker feeds an ONNX re-identification model, and how it is told to use one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

TargetName = Literal["onnx", "boxmot", "ultralytics", "deepstream"]


@dataclass(frozen=True)
class ExportedGraph:
    """What a configuration may need to know of one exported file."""

    path: str
    size: tuple[int, int]
    width: int
    #: The least cosine at which two crops count as one person, if one was fitted.
    threshold: float | None

    @property
    def quoted_path(self) -> str:
        """A JSON string is also one in YAML and in Python."""
        return json.dumps(self.path, ensure_ascii=False)


@dataclass(frozen=True)
class ExportTarget:
    #: It supplies (RGB from 0 to 255 - offset) / scale, as (crops, 3, height, width).
    offset: tuple[float, float, float]
    scale: tuple[float, float, float]
    suffix: str
    configure: Callable[[ExportedGraph], str]


def _plain(graph: ExportedGraph) -> str:
    described = {
        "file": graph.path,
        "images": {"shape": ["batch", 3, *graph.size], "values": "float32 RGB, from 0 to 255"},
        "output0": {"shape": ["batch", graph.width], "values": "unit vectors"},
        "least_cosine": graph.threshold,
    }
    return json.dumps(described, indent=2) + "\n"


def _boxmot(graph: ExportedGraph) -> str:
    """BotSort's threshold is the largest cosine distance."""
    threshold = "" if graph.threshold is None else f", appearance_thresh={1 - graph.threshold:.3f}"
    return f"from boxmot import BotSort\n\ntracker = BotSort(reid_weights={graph.quoted_path}{threshold})\n"


def _ultralytics(graph: ExportedGraph) -> str:
    """It wants every key, so the others have its defaults. Its similarity is the cosine moved onto 0 to 1."""
    return f"""\
# yolo track source=VIDEO classes=0 tracker=THIS_FILE
tracker_type: botsort
with_reid: True
model: {graph.quoted_path}
appearance_thresh: {0.8 if graph.threshold is None else (1 + graph.threshold) / 2:.3f}
proximity_thresh: 0.5
track_high_thresh: 0.25
track_low_thresh: 0.1
new_track_thresh: 0.25
track_buffer: 30
match_thresh: 0.8
fuse_score: True
gmc_method: sparseOptFlow
"""


def _deepstream(graph: ExportedGraph) -> str:
    advice = "" if graph.threshold is None else f"# Suggested minMatchingScore4ReidSimilarity: {graph.threshold}\n"
    return f"""\
# Merge these keys into nvtracker's configuration. reidType is 2 for NvDCF's re-association, which the first section
# turns on, and 1 for NvDeepSORT.
TrajectoryManagement:
  enableReAssoc: 1
  matchingScoreWeight4ReidSimilarity: 0.4
{advice}ReID:
  reidType: 2
  workspaceSize: 1000
  modelEngineFile: {json.dumps(graph.path + "_b100_gpu0_fp16.engine", ensure_ascii=False)}
  networkMode: 1
  onnxFile: {graph.quoted_path}
  batchSize: 100
  reidFeatureSize: {graph.width}
  inferDims: [3, {graph.size[0]}, {graph.size[1]}]
  inputOrder: 0
  colorFormat: 0
  keepAspc: 0
  offsets: [0.0, 0.0, 0.0]
  netScaleFactor: 1.0
  addFeatureNormalization: 0
"""


TARGETS: dict[TargetName, ExportTarget] = {
    "onnx": ExportTarget((0, 0, 0), (1, 1, 1), ".json", _plain),
    "boxmot": ExportTarget((123.675, 116.28, 103.53), (58.395, 57.12, 57.375), "_tracker.py", _boxmot),
    "ultralytics": ExportTarget((0, 0, 0), (255, 255, 255), ".yaml", _ultralytics),
    "deepstream": ExportTarget((0, 0, 0), (1, 1, 1), ".yml", _deepstream),
}
