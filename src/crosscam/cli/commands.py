"""The commands. Each docstring is its --help, and nothing heavy is imported until one runs."""

import re
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import App, Parameter

import crosscam
from crosscam.cli import printing
from crosscam.core.errors import InputError

app = App(
    name="crosscam",
    help="Learn who is who across cameras, from labels that hold only inside each camera.",
    help_format="plaintext",
    default_parameter=Parameter(negative=(), show_default=False),
)

Device = Annotated[str | None, Parameter(help="Such as cpu, cuda or cuda:1. By default, the best one present.")]
Json = Annotated[bool, Parameter(help="Print one JSON value, and nothing else.")]


@app.command(sort_key=0)
def demo(*, out: Path = Path("crosscam-demo"), device: Device = None) -> None:
    """Make a synthetic site and do the whole job on it.

    Args:
        out: The folder to fill. By default, crosscam-demo.
    """
    printing.demonstration(crosscam.demo(out, device=device))


@app.command(sort_key=3)
def inspect(data: Path, /, *, json: Json = False) -> None:
    """Count what DATA holds, and list its problems.

    Args:
        data: A CSV or Parquet table, a folder <camera>/<track>/<picture>, or a benchmark.
    """
    (printing.as_json if json else printing.inspection)(crosscam.inspect(data))


@app.command(sort_key=4)
def train(
    data: Path,
    /,
    *,
    out: Path,
    recipe: str = "default",
    settings: Annotated[list[str] | None, Parameter(name="--set")] = None,
    seed: int | None = None,
    backbone: str | None = None,
    size: str | None = None,
    norm: Literal["camera", "batch"] | None = None,
    epochs: float | None = None,
    minutes: float | None = None,
    device: Device = None,
) -> None:
    """Learn a MODEL from DATA's per-camera tracks. Run it again to finish an interrupted run.

    Args:
        data: The crops. Only the split 'train' is used.
        out: The MODEL folder to write.
        recipe: default (for a CPU), large (for a GPU), mt, mtml, or a TOML file.
        settings: KEY=VALUE, to change one key of the recipe. May be repeated.
        seed: Of all randomness.
        backbone: A timm name, such as resnet18.tv_in1k.
        size: HEIGHTxWIDTH, such as 128x64.
        norm: Normalise by each camera's statistics, or by each batch's.
        epochs: Scale the whole schedule to this many passes over the crops.
        minutes: Fit the whole command into this time.
    """
    from crosscam.recipes import parse_settings

    result = crosscam.train(
        data,
        out,
        recipe=recipe,
        settings=parse_settings(settings or ()),
        seed=seed,
        backbone=backbone,
        size=None if size is None else _parse_size(size),
        norm=norm,
        epochs=epochs,
        minutes=minutes,
        device=device,
    )
    printing.training(result)


def _parse_size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"(\d+)[xX](\d+)", text)):
        raise InputError(f"--size is {text!r}. Write HEIGHTxWIDTH, such as 128x64.")
    return int(match[1]), int(match[2])


@app.command(name="eval", sort_key=5)
def evaluate(
    model: Path,
    data: Path,
    /,
    *,
    statistics: Literal["camera", "dataset", "stored"] | None = None,
    calibration_crops: int = 640,
    device: Device = None,
    json: Json = False,
) -> None:
    """Score a MODEL on DATA's query and gallery: CMC, mAP and mINP.

    Args:
        model: The folder that train wrote.
        data: Crops with person and split.
        statistics: Each camera's, the data set's (AdaBN), or the model's. By default, as it was trained.
        calibration_crops: How many unlabelled crops to estimate statistics from. By default, 640.
    """
    result = crosscam.evaluate(model, data, statistics=statistics, calibration_crops=calibration_crops, device=device)
    (printing.as_json if json else printing.evaluation)(result)


@app.command(sort_key=6)
def index(
    model: Path, data: Path, /, *, out: Path, split: str | None = None, recalibrate: bool = False, device: Device = None
) -> None:
    """Embed DATA's crops into an INDEX, new or existing.

    Args:
        model: The folder that train wrote.
        data: The crops to add.
        out: The INDEX folder.
        split: Only this split: train, query or gallery.
        recalibrate: Estimate every camera's statistics anew, and embed all crops again.
    """
    printing.indexing(crosscam.index(model, data, out, split=split, recalibrate=recalibrate, device=device))


@app.command(sort_key=7)
def link(
    index: Path,
    /,
    *,
    out: Path,
    precision: float = 0.95,
    no_time: bool = False,
    window_hours: float = 24.0,
    answers: Path | None = None,
    json: Json = False,
) -> None:
    """Group an INDEX's tracks into identities.

    Args:
        index: The folder that index wrote.
        out: The table to write: .csv, .xlsx or .parquet.
        precision: The share of linked pairs of tracks that should be right. By default, 0.95.
        no_time: Use appearance alone.
        window_hours: Dated tracks further apart than this are not compared. By default, 24.
        answers: Verdicts saved from the report, to obey from now on.
    """
    result = crosscam.link(index, out, precision=precision, time=not no_time, window_hours=window_hours, answers=answers)
    (printing.linking_json if json else printing.linking)(result)
