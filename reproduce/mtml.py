"""Zhu et al. (2019), "Intra-Camera Supervised Person Re-Identification: A New Benchmark"."""

from collections.abc import Callable

from rich.table import Table

from reproduce.lab import Lab
from reproduce.tables import PUBLISHED, beside, four_scores, new_table

_NAMES = {"epcsl": "E-PCSL", "utal": "UTAL", "mt": "MT", "mtml": "MTML"}
_SCORES = "Rank-1/10/20/mAP"


def _cell(lab: Lab, data: str, recipe: str) -> str:
    scores = lab.score(lab.train(data, recipe, "batch").model, data)
    return beside(four_scores(scores), "mtml", data, _NAMES[recipe])


def comparison_on(benchmark: str) -> Callable[[Lab], Table]:
    """Tables 1 to 3 differ in their benchmark. Without it, the sets that the paper does not have stand in."""

    def comparison(lab: Lab) -> Table:
        others = [name for name in lab.training if name not in PUBLISHED["mtml"]]
        sets = [benchmark] if benchmark in lab.training else others
        note = "" if benchmark in sets else f"No --data {benchmark}=PATH was given."
        table = new_table("Method", "Set", _SCORES, note=note)
        for method, figures in PUBLISHED["mtml"][benchmark].items():
            if method not in _NAMES.values() or benchmark not in sets:
                table.add_row(method, benchmark, f"({figures})")
        for data in sets:
            for recipe in ("epcsl", "utal", "mtml"):
                table.add_row(_NAMES[recipe], data, _cell(lab, data, recipe))
        return table

    return comparison


def components(lab: Lab) -> Table:
    table = new_table("Method", "Set", _SCORES)
    for data in lab.training:
        for recipe in ("mt", "mtml"):
            table.add_row(_NAMES[recipe], data, _cell(lab, data, recipe))
    return table


def association_rounds(lab: Lab) -> Table:
    table = new_table("Set", "Round", "Links", "Precision", "Recall")
    for data in lab.training:
        for number, found in enumerate(lab.train(data, "mtml", "batch").associations, 1):
            shares = ("-" if share is None else f"{share:.3f}" for share in (found.precision, found.recall))
            table.add_row(data, str(number), str(found.links), *shares)
    return table
