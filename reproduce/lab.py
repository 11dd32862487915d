"""The user's data sets, and models and scores that are each made once."""

import hashlib
import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow.parquet as pq

import crosscam
from crosscam.core.files import replacing, write_json
from crosscam.datasets import read_crops
from crosscam.metrics.ranking import RankingScores
from crosscam.recipes.options import Norm
from crosscam.training.session import Training

NORMS: dict[str, Norm] = {"BN": "batch", "CBN": "camera"}

_SMALL = {"encoder.backbone": "resnet18.tv_in1k", "encoder.size": (128, 64), "encoder.dense_last_stage": False}
#: Learned classifiers need many steps before they teach the backbone anything, however small the set.
_SMALL_STEPS = {"supervised": 2000, "bot": 2000, "ecn": 1500, "epcsl": 3000, "utal": 3000, "mt": 3000, "mtml": 6600}
_SMALL_CONTINUED_STEPS = 500
#: The paper's settings suit a deeper network and four times the steps. These were chosen on held-out people.
SMALL_ECN = {
    "method.camera_aware": True,
    "method.frozen_stride": 0,
    "method.neighbours_from": 0.33,
    "augment.erase": 0,
    "optimizer.rate": 0.02,
    "optimizer.backbone_share": 0.5,
}


@dataclass
class Lab:
    training: dict[str, Path]
    test_only: dict[str, Path]
    small: bool
    work: Path
    settings: dict[str, object]
    device: str | None
    _halves: dict[str, Path] = field(default_factory=dict)

    @property
    def tests(self) -> dict[str, Path]:
        return self.training | self.test_only

    def path(self, name: str) -> Path:
        return (self.tests | self._halves)[name]

    def train(
        self,
        data: str,
        recipe: str,
        norm: Norm,
        *,
        backbone: str | None = None,
        source: str | None = None,
        after: Path | None = None,
        replay: Sequence[str] = (),
        changes: Mapping[str, object] | None = None,
    ) -> Training:
        steps = _SMALL_CONTINUED_STEPS if after else _SMALL_STEPS[recipe]
        settings: dict[str, object] = _SMALL | {"steps": steps} if self.small else {}
        settings |= SMALL_ECN if self.small and recipe == "ecn" else {}
        settings |= self.settings | ({"encoder.backbone": backbone} if backbone else {}) | dict(changes or {})
        request = (settings, source, after and after.name, list(replay))
        return crosscam.train(
            self.path(data),
            self.work / f"{data}-{recipe}-{norm}-{_digest(request)}",
            recipe=recipe,
            settings=settings,
            norm=norm,
            source=None if source is None else self.path(source),
            from_model=after,
            replay=[self.path(name) for name in replay],
            device=self.device,
        )

    def score(self, model: Path, test: str, **options: Any) -> RankingScores:
        saved = model / "scores" / f"{test}-{_digest((str(self.path(test).resolve()), options))}.json"
        if not saved.exists():
            write_json(saved, asdict(crosscam.evaluate(model, self.path(test), device=self.device, **options)))
        found = json.loads(saved.read_bytes())
        return RankingScores(*(found[each.name] for each in fields(RankingScores)))

    def each_norm(self, recipe: str, backbone: str | None = None) -> Iterator[tuple[str, str, Path]]:
        """For each training set and norm: their names, and the model."""
        for data in self.training:
            for label, norm in NORMS.items():
                yield data, label, self.train(data, recipe, norm, backbone=backbone).model

    def three_sets(self) -> tuple[list[str], str]:
        """The training sets, with one split by camera if there are only two; and a note that says so."""
        names = list(self.training)
        sets = {name: read_crops(self.path(name)) for name in names} if len(names) == 2 else {}
        whole = max(sets, key=lambda name: len(sets[name].camera_names), default=None)
        if whole is None or len(sets[whole].camera_names) < 4:  # Scoring needs two cameras in each half.
            return names, ""
        crops, halves = sets[whole], [f"{whole}_a", f"{whole}_b"]
        for name, cameras in zip(halves, np.array_split(np.arange(len(crops.camera_names)), 2), strict=True):
            self._halves[name] = self.work / f"{name}.parquet"
            with replacing(self._halves[name]) as scratch:
                pq.write_table(crops.take(np.isin(crops.cameras, cameras)).table, scratch)
        note = f"For want of a third set, {whole} is split by camera into two, which share their people."
        return [*halves, *(name for name in names if name != whole)], note


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:8]
