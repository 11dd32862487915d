"""`demo`."""

from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from crosscam.core.files import StrPath, owning, write_json
from crosscam.core.progress import log
from crosscam.datasets.synthetic import draw_crops, draw_footage
from crosscam.gallery.store import Index
from crosscam.metrics.links import score_identities
from crosscam.site.folder import SiteFolder
from crosscam.workflows.evaluation import Evaluation, evaluate
from crosscam.workflows.linking import Linking
from crosscam.workflows.running import run
from crosscam.workflows.training import train

_MARKER = "demo.json"
_PEOPLE = 100
_TEST_PEOPLE = 100
# Drawn people can be learned from random weights, so the demo needs no download.
_RECIPE = """extends = "default"
steps = 300

[encoder]
weights = "random"
size = [64, 32]
"""


@dataclass(frozen=True)
class Demonstration:
    folder: Path
    report: Path
    #: Scores on other people than those in the footage.
    before: Evaluation
    after: Evaluation
    linking: Linking


def demo(out: StrPath = "crosscam-demo", *, device: str | None = None) -> Demonstration:
    """Film a synthetic site, `run` on its clips, and score the model before and after training."""
    folder = Path(out)
    site, recipe = SiteFolder(folder / "site"), folder / "recipe.toml"
    with owning(folder, "demo", _MARKER):
        write_json(folder / _MARKER, {"people": _PEOPLE})
        log.info("Filming %d synthetic people.", _PEOPLE)
        truth = draw_footage(folder / "footage", _PEOPLE)
        test = draw_crops(folder / "test", {"test": _TEST_PEOPLE}, crops_per_track=3)
        recipe.write_text(_RECIPE, encoding="utf-8")
        result = run(folder / "footage", site.root, recipe=recipe, device=device)
        train(site.data, folder / "untrained", recipe=recipe, settings={"steps": 0}, device=device)
        before, after = (evaluate(model, test, device=device) for model in (folder / "untrained", site.model))

        held = Index.open(site.index)
        crops, identities = held.crops(), held.links().identities()
        seen = zip(crops.table["camera"].to_pylist(), crops.table["source_track"].to_pylist(), strict=True)
        crops = crops.with_column("person", [str(truth[key]) for key in seen])
        scores = score_identities(np.array([identities[key] for key in crops.track_keys]), crops)
    return Demonstration(folder, result.report, before, after, replace(result.linking, truth=scores))
