"""Measured figures beside published ones."""

import tomllib
from pathlib import Path
from typing import Any

from rich.table import Table

from crosscam.metrics.ranking import RankingScores

PUBLISHED: dict[str, Any] = tomllib.loads(Path(__file__).with_name("published.toml").read_text(encoding="utf-8"))


def new_table(*columns: str, note: str = "") -> Table:
    return Table(*columns, caption=note, caption_justify="left", box=None)


def beside(measured: str, *keys: str) -> str:
    """With the figure that these keys lead to in published.toml, if there is one."""
    found = PUBLISHED
    for key in keys:
        found = found.get(key, {})
    return f"{measured} ({found})" if found else measured


def rank1_and_map(scores: RankingScores) -> str:
    return f"{scores.rank1:.1f}/{scores.mAP:.1f}"


def four_scores(scores: RankingScores) -> str:
    return "/".join(f"{each:.1f}" for each in (scores.rank1, scores.rank10, scores.rank20, scores.mAP))
