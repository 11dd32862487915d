"""Which crops a method is shown, and which of their labels."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from crosscam.core.crops import Crops
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.datasets import read_crops
from crosscam.recipes.options import Recipe
from crosscam.training.method import Method


@dataclass(frozen=True)
class TrainingSets:
    #: What the method sees: DATA, then the source or the exemplars of each earlier set.
    shown: list[Crops]
    #: Of each whole set.
    fingerprints: list[str]

    def joined(self) -> Crops:
        """One table, in which cameras and people are numbered set after set."""
        if len(self.shown) == 1:
            return self.shown[0]
        parts = []
        for number, crops in enumerate(self.shown):
            for name in ("camera", "person"):
                crops = crops.with_column(name, pc.binary_join_element_wise(f"{number:04d}", crops.column(name), ":"))
            parts.append(crops.table)
        return Crops(pa.concat_tables(parts, promote_options="permissive"))


def read_training_crops(data: StrPath, learns_from: str) -> Crops:
    crops = read_crops(data)
    crops = crops.take(crops.in_split("train"))
    if reason := why_untrainable(crops, learns_from):
        raise InputError(f"Cannot train on {data}: {reason}")
    return crops


def why_untrainable(crops: Crops, learns_from: str = "track") -> str | None:
    if not crops:
        return "no crop is in the split 'train'. Mark some, or remove the split column."
    if learns_from == "source":
        return None if len(crops) > 1 else "it has only one crop. Add more footage."
    if learns_from == "person":
        if not crops.has("person"):
            return "it has no column 'person', which this recipe learns from. Add it, or use the default recipe."
        return None if crops.people.max() > 0 else "it has only one person. Add more."
    if not crops.tracked:
        return "it has no column 'track', which this recipe learns from. Add each crop's label inside its camera."
    if np.bincount(crops.cameras[crops.first_rows]).max() < 2:
        return "no camera has two tracks to tell apart. Add more footage."
    return None


def choose_sets(
    data: Crops, method: type[Method[Any]], recipe: Recipe, source: StrPath | None, replay: Sequence[StrPath]
) -> TrainingSets:
    name, learns_from = recipe.method["name"], method.learns_from
    if learns_from == "source" and source is None:
        raise InputError(f"The method {name} adapts from a labelled set. Give one, with 'person', as --source.")
    if learns_from != "source" and source is not None:
        raise InputError(f"The method {name} takes no --source. Leave it out, or use --recipe ecn.")
    if replay and not method.replays:
        raise InputError(f"The method {name} cannot replay. Leave out --replay.")
    others = [(source, "person")] if source is not None else [(each, learns_from) for each in replay]
    whole = [_showing(data, learns_from), *(_showing(read_training_crops(*each), each[1]) for each in others)]
    shown = [_exemplars(each, recipe.seed) if replay and number else each for number, each in enumerate(whole)]
    return TrainingSets(shown, [_fingerprint(each) for each in whole])


def _showing(crops: Crops, label: str) -> Crops:
    if label != "person":
        return crops.anonymous()
    crops = crops.take(crops.people >= 0)
    return crops.anonymous().with_column("person", crops.table["person"])


def _exemplars(crops: Crops, seed: int) -> Crops:
    """One random crop of each person (CBN, section 4.2), or of each track where people are hidden."""
    order = np.random.default_rng(seed).permutation(len(crops))
    labels = crops.people if crops.has("person") else crops.tracks
    return crops.take(np.sort(order[np.unique(labels[order], return_index=True)[1]]))


def _fingerprint(crops: Crops) -> str:
    """Of the labels and file names, so that data may move between an interrupted run and its resumption."""
    names = "\n".join(Path(path).name for path in crops.paths)
    labels = (crops.cameras, crops.tracks, *([crops.people] if crops.has("person") else []))
    return hashlib.sha256(b"".join(each.tobytes() for each in labels) + names.encode()).hexdigest()
