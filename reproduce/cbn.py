"""Zhuang et al. (2020), "Rethinking the Distribution Gap of Person Re-identification with Camera-based Batch
Normalization". Cells are Rank-1/mAP unless said."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import permutations
from pathlib import Path

import numpy as np
from rich.table import Table

from crosscam.models.backbones import WeightsError
from reproduce.lab import NORMS, Lab
from reproduce.tables import PUBLISHED, beside, new_table, rank1_and_map

_CALIBRATION_BATCHES, _BATCH = (1, 5, 10, 20, 50), 64
_SOURCE_ALONE = {"method.target_weight": 0}
_TWO_SETS = "This needs two training sets."


def _across_sets(lab: Lab) -> Table:
    return new_table("Trained on", "Method", *lab.tests)


def _add_scores(table: Table, lab: Lab, data: str, method: str, model: Path, **options: str) -> None:
    cells = (beside(rank1_and_map(lab.score(model, test, **options)), "cbn", method, data, test) for test in lab.tests)
    table.add_row(data, method, *cells)


@contextmanager
def _if_weights_exist(table: Table, backbone: str) -> Iterator[None]:
    try:
        yield
    except WeightsError:
        table.caption = f"{table.caption} {backbone} is left out: its pretrained weights could not be fetched."


def supervised_and_transfer(lab: Lab) -> Table:
    table = _across_sets(lab)
    for data, norm, model in lab.each_norm("supervised"):
        _add_scores(table, lab, data, norm, model)
    return table


def bag_of_tricks(lab: Lab) -> Table:
    table = new_table("Set", "Method", "Rank-1/mAP")
    for recipe, prefix in (("supervised", ""), ("bot", "BoT+")):
        for data, norm, model in lab.each_norm(recipe):
            method = prefix + norm
            table.add_row(data, method, beside(rank1_and_map(lab.score(model, data)), "cbn", method, data, data))
    for method, figures in PUBLISHED["supervised"].items():
        for data in lab.training.keys() & figures.keys():
            table.add_row(data, method, f"({figures[data]})")
    return table


def weak_supervision(lab: Lab) -> Table:
    table = _across_sets(lab)
    for data, norm, model in lab.each_norm("mt"):
        _add_scores(table, lab, data, f"MT+{norm}", model)
    for data in lab.training:
        _add_scores(table, lab, data, "CBN", lab.train(data, "supervised", "camera").model)
    return table


def adaptation(lab: Lab) -> Table:
    note = "ECN also sees the target's crops, without labels. Colour and blur stand in for its CamStyle pictures."
    table = new_table("Source", "Target", "Method", "Rank-1/mAP", note=note if len(lab.training) > 1 else _TWO_SETS)
    for source, target in permutations(lab.training, 2):
        for label, norm in NORMS.items():
            for method, trained in (
                (label, lab.train(source, "supervised", norm)),
                (f"BoT+{label}", lab.train(source, "bot", norm)),
                (f"ECN's source alone+{label}", lab.train(target, "ecn", norm, source=source, changes=_SOURCE_ALONE)),
                (f"ECN+{label}", lab.train(target, "ecn", norm, source=source)),
            ):
                cell = beside(rank1_and_map(lab.score(trained.model, target)), "cbn", method, source, target)
                table.add_row(source, target, method, cell)
    return table


def incremental(lab: Lab) -> Table:
    """The share of its first score that a model keeps on its first set, averaged over the orders of the others."""
    sets, note = lab.three_sets()
    columns = ("First set", "Sets learned", "Setting", "Norm", "Rank-1/mAP kept, %")
    table = new_table(*columns, note=note if len(sets) > 1 else _TWO_SETS)
    kept = defaultdict(list)
    for label, norm in NORMS.items():
        for setting in ("data-free", "replay"):
            for order in (*permutations(sets, 2), *permutations(sets, 3)):
                model = lab.train(order[0], "supervised", norm).model
                before = lab.score(model, order[0])
                for at in range(1, len(order)):
                    replay = order[:at] if setting == "replay" else ()
                    model = lab.train(order[at], "supervised", norm, after=model, replay=replay).model
                after = lab.score(model, order[0])
                shares = np.divide([after.rank1, after.mAP], [before.rank1 or np.nan, before.mAP])
                kept[order[0], str(len(order)), setting, label].append(100 * shares)
    for key, found in sorted(kept.items()):
        table.add_row(*key, "{:.1f}/{:.1f}".format(*np.mean(found, axis=0)))
    return table


def normalisations(lab: Lab) -> Table:
    """A method is named by its norm in training, then in testing."""
    table, ibn = _across_sets(lab), "resnet18_ibn_a" if lab.small else "resnet50_ibn_a"
    for data, norm, model in lab.each_norm("supervised"):
        _add_scores(table, lab, data, norm, model)
        _add_scores(table, lab, data, f"{norm}, then AdaBN", model, statistics="dataset")
        if norm == "BN":
            _add_scores(table, lab, data, "BN, then CBN", model, statistics="camera")
    with _if_weights_exist(table, ibn):
        for data in lab.training:
            _add_scores(table, lab, data, "IBN", lab.train(data, "supervised", "batch", backbone=ibn).model)
    return table


def calibration(lab: Lab) -> Table:
    draws, sizes = (4, _CALIBRATION_BATCHES[:3]) if lab.small else (10, _CALIBRATION_BATCHES)
    table = new_table("Trained on", "Batches of 64", *lab.tests, note=f"mAP: mean and variance over {draws} draws.")
    for data in lab.training:
        model = lab.train(data, "supervised", "camera").model
        for batches in sizes:
            cells = []
            for test in lab.tests:
                found = [lab.score(model, test, calibration_crops=batches * _BATCH, seed=at).mAP for at in range(draws)]
                cell = f"{np.mean(found):.1f}, {np.var(found, ddof=1):.3f}"
                cells.append(beside(cell, "calibration", data, test, str(batches)))
            table.add_row(data, str(batches), *cells)
    return table


def backbones(lab: Lab) -> Table:
    table = _across_sets(lab)
    for name, backbone in (("MobileNetV2", "mobilenetv2_100.ra_in1k"), ("ShuffleNetV2", "shufflenet_v2_x1_0")):
        with _if_weights_exist(table, name):
            for data, norm, model in lab.each_norm("supervised", backbone):
                _add_scores(table, lab, data, f"{name}+{norm}", model)
    return table
