"""What each tracker feeds an ONNX re-identification model, and how it is told to use one."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

ConsumerName = Literal["onnx", "boxmot", "ultralytics", "deepstream"]


@dataclass(frozen=True)
class Facts:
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
class Consumer:
    #: It supplies (RGB from 0 to 255 - offset) / scale, as (crops, 3, height, width).
    offset: tuple[float, float, float]
    scale: tuple[float, float, float]
    suffix: str
    configure: Callable[[Facts], str]


def _plain(facts: Facts) -> str:
    described = {
        "file": facts.path,
        "images": {"shape": ["batch", 3, *facts.size], "values": "float32 RGB, from 0 to 255"},
        "output0": {"shape": ["batch", facts.width], "values": "unit vectors"},
        "least_cosine": facts.threshold,
    }
    return json.dumps(described, indent=2) + "\n"


def _boxmot(facts: Facts) -> str:
    """BotSort's threshold is the largest cosine distance."""
    threshold = "" if facts.threshold is None else f", appearance_thresh={1 - facts.threshold:.3f}"
    return f"from boxmot import BotSort\n\ntracker = BotSort(reid_weights={facts.quoted_path}{threshold})\n"


def _ultralytics(facts: Facts) -> str:
    """It wants every key, so the others have its defaults. Its similarity is the cosine moved onto 0 to 1."""
    return f"""\
# yolo track source=VIDEO classes=0 tracker=THIS_FILE
tracker_type: botsort
with_reid: True
model: {facts.quoted_path}
appearance_thresh: {0.8 if facts.threshold is None else (1 + facts.threshold) / 2:.3f}
proximity_thresh: 0.5
track_high_thresh: 0.25
track_low_thresh: 0.1
new_track_thresh: 0.25
track_buffer: 30
match_thresh: 0.8
fuse_score: True
gmc_method: sparseOptFlow
"""


def _deepstream(facts: Facts) -> str:
    advice = "" if facts.threshold is None else f"# Suggested minMatchingScore4ReidSimilarity: {facts.threshold}\n"
    return f"""\
# The ReID section of nvtracker's configuration. reidType is 1 for NvDeepSORT, and 2 for NvDCF's re-association.
{advice}ReID:
  reidType: 2
  onnxFile: {facts.quoted_path}
  batchSize: 100
  reidFeatureSize: {facts.width}
  inferDims: [3, {facts.size[0]}, {facts.size[1]}]
  inputOrder: 0
  colorFormat: 0
  keepAspc: 0
  offsets: [0.0, 0.0, 0.0]
  netScaleFactor: 1.0
  addFeatureNormalization: 0
"""


CONSUMERS: dict[ConsumerName, Consumer] = {
    "onnx": Consumer((0, 0, 0), (1, 1, 1), ".json", _plain),
    "boxmot": Consumer((123.675, 116.28, 103.53), (58.395, 57.12, 57.375), "_tracker.py", _boxmot),
    "ultralytics": Consumer((0, 0, 0), (255, 255, 255), ".yaml", _ultralytics),
    "deepstream": Consumer((0, 0, 0), (1, 1, 1), ".yml", _deepstream),
}
