"""`demo`."""

from dataclasses import dataclass, replace
from pathlib import Path

from crosscam.core.files import StrPath, write_json
from crosscam.core.progress import log
from crosscam.core.spans import span_of_each
from crosscam.core.transactions import owning
from crosscam.datasets.synthetic.crops import draw_crops
from crosscam.datasets.synthetic.footage import NOBODY, draw_footage
from crosscam.gallery.store import Index
from crosscam.metrics.links import LinkScores, score_identities
from crosscam.site.folder import SiteFolder
from crosscam.workflows.evaluation import Evaluation, evaluate
from crosscam.workflows.linking import Linking
from crosscam.workflows.running import run
from crosscam.workflows.training import train

_MARKER = "demo.json"
_PEOPLE = 60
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
    true_people: int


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

        scores = _score(Index(site.index), truth)
    return Demonstration(folder, result.report, before, after, replace(result.linking, truth=scores), _PEOPLE)


def _score(held: Index, truth: dict[tuple[str, int, int], int]) -> LinkScores:
    crops, links = held.crops(boxes=False), held.links().table
    rows = crops.table.select(["camera", "source_track", "frame"]).to_pylist()
    people = [truth[row["camera"], int(row["source_track"]), row["frame"]] for row in rows]
    crops = crops.with_column("person", [None if person == NOBODY else str(person) for person in people])
    parts = span_of_each(links, crops)
    crops = crops.with_column("track", links["track"].take(parts))
    return score_identities(links["identity"].to_numpy()[parts[crops.first_rows]], crops)
