"""usage: python -m reproduce cbn-table-1 --data market=PATH --data cuhk01=PATH --test viper=PATH"""

import logging
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter
from rich.console import Console

from crosscam import CrosscamError, InputError
from crosscam.recipes import parse_settings
from reproduce import cbn, distributions, mtml
from reproduce.lab import Lab

EXPERIMENTS = {
    "mtml-table-1": mtml.comparison_on("market"),
    "mtml-table-2": mtml.comparison_on("duke"),
    "mtml-table-3": mtml.comparison_on("msmt17"),
    "mtml-table-4": mtml.components,
    "mtml-figure-3": mtml.association_rounds,
    "cbn-figure-1": distributions.camera_distributions,
    "cbn-table-1": cbn.supervised_and_transfer,
    "cbn-table-2": cbn.bag_of_tricks,
    "cbn-table-3": cbn.weak_supervision,
    "cbn-table-4": cbn.adaptation,
    "cbn-table-5": cbn.incremental,
    "cbn-table-6": cbn.normalisations,
    "cbn-table-7": cbn.calibration,
    "cbn-table-8": cbn.backbones,
}

app = App(name="python -m reproduce", help_format="plaintext", default_parameter=Parameter(negative=()))


@app.default
def reproduce(
    *experiments: str,
    data: list[str],
    test: list[str] | None = None,
    scale: Literal["small", "paper"] = "small",
    work: Path = Path("reproduced"),
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    device: str | None = None,
) -> None:
    """Rerun tables and figures of the papers, and print them beside the published ones.

    Args:
        experiments: mtml-table-1 to 4, mtml-figure-3, cbn-figure-1, cbn-table-1 to 8. By default, all.
        data: NAME=PATH of a set to train and test on. The names market, duke and msmt17 have published figures.
        test: NAME=PATH of a set to test on only.
        scale: small fits a CPU; paper has the papers' settings.
        work: Where models and scores are kept, so that each is made once.
        settings: KEY=VALUE, laid over every recipe.
        device: By default, the best one present.
    """
    if unknown := [name for name in experiments if name not in EXPERIMENTS]:
        raise InputError(f"There is no experiment {unknown[0]}. Choose from {', '.join(EXPERIMENTS)}.")
    lab = Lab(_named(data), _named(test or []), scale == "small", work, parse_settings(settings or []), device)
    console = Console(markup=False, emoji=False, highlight=False)
    for name in experiments or EXPERIMENTS:
        console.print(f"\n{name}, at {scale} scale. Figures in brackets are published, at paper scale.")
        console.print(EXPERIMENTS[name](lab))


def _named(assignments: list[str]) -> dict[str, Path]:
    parts = [each.partition("=") for each in assignments]
    for name, _, path in parts:
        if not (name.isidentifier() and path):
            raise InputError(f"Cannot read {name!r} as NAME=PATH. Write, for instance, market=datasets/Market-1501.")
    return {name: Path(path).expanduser() for name, _, path in parts}


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    logging.getLogger("crosscam").setLevel(logging.INFO)
    try:
        app()
    except CrosscamError as error:
        logging.error("%s", error)
        raise SystemExit(2) from None
