"""`eval`."""

from dataclasses import asdict, dataclass
from typing import get_args

from crosscam.core.crops import Embeddings
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.datasets import read_crops
from crosscam.datasets.pixels import GivenVectors, PictureFiles
from crosscam.datasets.vectors import given_vectors
from crosscam.embedding.inference import Scope, calibrate, embed, trained_scope
from crosscam.embedding.statistics import CALIBRATION_CROPS
from crosscam.gallery.reranking import reranked_chunks
from crosscam.metrics.ranking import Labels, RankingScores, score_ranking, similarity_chunks
from crosscam.models.folder import load_model
from crosscam.models.imported import takes_pictures
from crosscam.runtime.devices import choose_device


@dataclass(frozen=True)
class Evaluation(RankingScores):
    statistics: Scope
    reranked: bool


def evaluate(
    model: StrPath,
    data: StrPath,
    *,
    statistics: Scope | None = None,
    calibration_crops: int = CALIBRATION_CROPS,
    seed: int = 0,
    rerank: bool = False,
    device: str | None = None,
) -> Evaluation:
    """Rank DATA's gallery for each of its queries, by appearance alone, and score that against `person`.

    `statistics` follow how the model was trained unless given. They are estimated from up to
    `calibration_crops` unlabelled crops, of each camera or of the data set, which `seed` draws.
    `rerank` applies k-reciprocal re-ranking.
    """
    if statistics not in (None, *get_args(Scope)):
        raise InputError(f"--statistics is {statistics!r}. Choose from {', '.join(get_args(Scope))}.")
    if calibration_crops < 2:
        raise InputError(f"--calibration-crops is {calibration_crops}. A variance needs at least 2.")
    if seed < 0:
        raise InputError(f"--seed is {seed}. Give a number of at least 0.")
    crops = read_crops(data)
    crops = crops.take(crops.in_split("query", "gallery"))
    for split in ("query", "gallery"):
        if not crops.in_split(split).any():
            raise InputError(f"{data} has no crop in the split {split!r}. Scoring needs query and gallery rows.")
    if not crops.has("person"):
        raise InputError(f"{data} has no column 'person', so there is nothing to score against. Add it.")

    encoder = load_model(model, choose_device(device)).encoder
    scope = statistics or trained_scope(encoder)
    pixels = (
        PictureFiles(crops.paths, encoder.options.size)
        if takes_pictures(encoder)
        else GivenVectors(given_vectors(crops, encoder.width))
    )
    by_camera = calibrate(encoder, pixels, crops.cameras, crops.tracks, scope, calibration_crops, seed=seed)
    scores = score_embeddings(Embeddings(crops, embed(encoder, pixels, crops.cameras, by_camera)), rerank)
    return Evaluation(**asdict(scores), statistics=scope, reranked=rerank)


def score_embeddings(embeddings: Embeddings, rerank: bool = False) -> RankingScores:
    crops, vectors = embeddings.crops, embeddings.vectors
    queries, gallery = crops.in_split("query"), crops.in_split("gallery")
    labels = (Labels(crops.people[rows], crops.cameras[rows]) for rows in (queries, gallery))
    compare = reranked_chunks if rerank else similarity_chunks
    return score_ranking(compare(vectors[queries], vectors[gallery]), *labels)
