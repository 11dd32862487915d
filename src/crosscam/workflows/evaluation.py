"""`eval`."""

from dataclasses import asdict, dataclass
from typing import get_args

from crosscam.app.page import page_path
from crosscam.app.rankings import write_worst_queries
from crosscam.core.crops import Crops, Embeddings
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import GivenVectors, PictureFiles
from crosscam.datasets.vectors import given_vectors
from crosscam.embedding.inference import Scope, calibrate_site, embed, trained_scope
from crosscam.embedding.statistics import CALIBRATION_CROPS
from crosscam.gallery.retrieval import Retrieval
from crosscam.metrics.ranking import RankingScores
from crosscam.models.folder import load_model
from crosscam.models.imported import takes_pictures
from crosscam.runtime.devices import choose_device


@dataclass(frozen=True)
class Evaluation(RankingScores):
    statistics: Scope
    reranked: bool
    #: The same scores for whole tracks; None where DATA names none.
    tracks: RankingScores | None


def evaluate(
    model: StrPath,
    data: StrPath,
    *,
    statistics: Scope | None = None,
    calibration_crops: int = CALIBRATION_CROPS,
    seed: int = 0,
    rerank: bool = False,
    worst: StrPath | None = None,
    device: str | None = None,
) -> Evaluation:
    """Rank DATA's gallery for each of its queries, by appearance alone, and score that against `person`.

    Without a `split`, every crop that has a person is a query against all the others.
    `statistics` follow how the model was trained unless given. They are estimated from up to
    `calibration_crops` unlabelled crops, of each camera or of the data set, which `seed` draws.
    `rerank` applies k-reciprocal re-ranking. `worst` is an HTML file to write, of the worst queries' rankings.
    """
    if statistics not in (None, *get_args(Scope)):
        raise InputError(f"--statistics is {statistics!r}. Choose from {', '.join(get_args(Scope))}.")
    if calibration_crops < 2:
        raise InputError(f"--calibration-crops is {calibration_crops}. A variance needs at least 2.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give a number of at least 0.")
    page, crops = None if worst is None else page_path(worst, "--worst"), _scored_crops(data)

    encoder = load_model(model, choose_device(device)).encoder
    scope = statistics or trained_scope(encoder)
    pixels = (
        PictureFiles(crops.paths, encoder.options.size)
        if takes_pictures(encoder)
        else GivenVectors(given_vectors(crops, encoder.width))
    )
    by_camera = calibrate_site(encoder, pixels, crops, scope, calibration_crops, seed)
    retrieval = Retrieval.of(Embeddings(crops, embed(encoder, pixels, crops.cameras, by_camera)), rerank)
    scores, tracks = retrieval.scores(), retrieval.by_track().scores() if crops.tracked else None
    if page:
        write_worst_queries(retrieval, page)
    return Evaluation(**asdict(scores), statistics=scope, reranked=rerank, tracks=tracks)


def _scored_crops(data: StrPath) -> Crops:
    crops = read_crops(data)
    if crops.has("split"):
        for split in ("query", "gallery"):
            if not crops.in_split(split).any():
                raise InputError(
                    f"{data} has no crop in the split {split!r}. Mark some, or remove the split column to score all."
                )
        crops = crops.take(crops.in_split("query", "gallery"))
    if not crops.has("person"):
        raise InputError(f"{data} has no column 'person', so there is nothing to score against. Add it.")
    # In a benchmark's gallery, a crop without a person is a distractor. Elsewhere, it may be anyone.
    return crops if crops.has("split") else crops.take(crops.people >= 0)
