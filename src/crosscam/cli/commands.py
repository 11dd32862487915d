"""The commands. Each docstring is its --help, and nothing heavy is imported until one runs."""

import re
import signal
import threading
from contextlib import closing, suppress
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

Device = Annotated[str | None, Parameter(help="Such as cpu, cuda or cuda:1. By default, a CUDA GPU if one works.")]
Time = Annotated[
    bool | None,
    Parameter(negative="--no-time", help="Whether to compare times across cameras and clips. A site remembers it."),
]
Json = Annotated[bool, Parameter(help="Print one JSON value, and nothing else.")]


@app.command(sort_key=0)
def demo(*, out: Path = Path("crosscam-demo"), device: Device = None) -> None:
    """Make a synthetic site and do the whole job on it.

    Args:
        out: The folder to fill. By default, crosscam-demo.
    """
    printing.demonstration(crosscam.demo(out, device=device))


@app.command(sort_key=1)
def run(
    source: Path,
    /,
    *,
    out: Path,
    minutes: float | None = None,
    model: Path | None = None,
    retrain: bool = False,
    recipe: str = "default",
    precision: float | None = None,
    time: Time = None,
    device: Device = None,
) -> None:
    """From clips to journeys: ingest, train, index, link and report. Run it again when clips arrive.

    Args:
        source: FOOTAGE (a video or a folder of them, with or without tracks), DATA, or the SITE itself.
        out: The SITE: a folder for its crops, model, index, tables and report.html.
        minutes: Fit training into this time.
        model: Use this MODEL, or ONNX file, from now on. Training is skipped, or with --retrain starts from it.
        retrain: Learn anew from everything so far. Ids, answers, names and what was forgotten carry over.
        recipe: default, large (ResNet-50, for a GPU), or a TOML file.
        precision: The share of linked pairs of tracks that should be right. By default, the site's last, or 0.95.
    """
    result = crosscam.run(
        source,
        out,
        minutes=minutes,
        model=model,
        retrain=retrain,
        recipe=recipe,
        precision=precision,
        time=time,
        device=device,
    )
    printing.run(result)
    _fail_on(result.failures)


@app.command(sort_key=1.5)
def watch(footage: Path, /, *, out: Path, model: Path | None = None, device: Device = None) -> None:
    """Follow people across live cameras. It prints a line of JSON for each event, until Ctrl-C.

    Args:
        footage: A folder whose site.toml gives each camera a url.
        out: The SITE to make or add to.
        model: For a new site, a MODEL or an ONNX file. By default, ImageNet's weights.
    """
    stop = threading.Event()

    def finish(number: int, _: object) -> None:
        stop.set()
        signal.signal(number, signal.SIG_DFL)  # A second one does not wait for the site to be saved.

    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, finish)
    with closing(crosscam.watch(footage, out, model=model, device=device, stop=stop)) as events:
        for event in events:
            printing.event(event)


@app.command(sort_key=2)
def ingest(footage: Path, /, *, out: Path, device: Device = None) -> None:
    """Cut crops from clips and their tracks. Clips that were cut before are skipped.

    Args:
        footage: A video, or a folder of videos or of frames, as a recorder leaves them.
        out: The DATA folder to write or add to.
    """
    result = crosscam.ingest(footage, out, device=device)
    printing.ingestion(result)
    _fail_on(result.failures)


def _fail_on(failures: list[str]) -> None:
    if failures:
        raise InputError("\n  ".join(["These clips were not read. The work on the others is kept.", *failures]))


@app.command(sort_key=3)
def inspect(data: Path, /, *, json: Json = False) -> None:
    """Show the cameras, clips, starts and track files of FOOTAGE, or count what DATA holds. List any problems.

    Args:
        data: FOOTAGE; or DATA: a CSV or Parquet table, a folder <camera>/<track>/<picture>, or a benchmark.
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
    source: Path | None = None,
    from_model: Annotated[Path | None, Parameter(name="--from")] = None,
    replay: list[Path] | None = None,
    tensorboard: Path | None = None,
    device: Device = None,
) -> None:
    """Learn a MODEL from DATA's per-camera tracks. Run it again to finish an interrupted run.

    Args:
        data: The crops. Only the split 'train' is used.
        out: The MODEL folder to write.
        recipe: default, large (ResNet-50, for a GPU), a TOML file, or the papers' mt, mtml, epcsl, utal,
            supervised, bot or ecn.
        settings: KEY=VALUE, to change one key of the recipe. May be repeated.
        seed: Of all randomness.
        backbone: A timm name, such as resnet18.tv_in1k.
        size: HEIGHTxWIDTH, such as 128x64.
        norm: Normalise by each camera's statistics, or by each batch's.
        epochs: Scale the whole schedule to this many passes over the crops.
        minutes: Fit the whole command into this time.
        source: For ecn, the labelled DATA to adapt from.
        from_model: A MODEL to continue, with its backbone and size.
        replay: DATA that it learned from before, of which exemplars are trained on too. May be repeated.
        tensorboard: A folder to which the metrics go as well, for TensorBoard.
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
        source=source,
        from_model=from_model,
        replay=replay or (),
        tensorboard=tensorboard,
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
    seed: int = 0,
    rerank: bool = False,
    worst: Path | None = None,
    device: Device = None,
    json: Json = False,
) -> None:
    """Score a MODEL on DATA's crops and tracks: CMC, mAP and mINP.

    Args:
        model: The folder that train wrote.
        data: Crops with person. The split 'query' is ranked against 'gallery'; or, with no split, all against all.
        statistics: Each camera's, the data set's (AdaBN), or the model's. By default, as it was trained.
        calibration_crops: How many unlabelled crops to estimate statistics from. By default, 640.
        seed: Of the draw of those crops.
        rerank: Apply k-reciprocal re-ranking.
        worst: An HTML file to write, with ranked pictures for the worst queries.
    """
    result = crosscam.evaluate(
        model,
        data,
        statistics=statistics,
        calibration_crops=calibration_crops,
        seed=seed,
        rerank=rerank,
        worst=worst,
        device=device,
    )
    (printing.as_json if json else printing.evaluation)(result)


@app.command(sort_key=6)
def index(
    model: Path,
    data: Path,
    /,
    *,
    out: Path,
    split: str | None = None,
    recalibrate: bool = False,
    device: Device = None,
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
    out: Path | None = None,
    precision: float | None = None,
    time: Time = None,
    window_hours: float | None = None,
    answers: Path | None = None,
    json: Json = False,
) -> None:
    """Group an INDEX's tracks into identities.

    Args:
        index: An INDEX, or the SITE that holds it.
        out: A table to write as well: .csv, .xlsx or .parquet.
        precision: The share of linked pairs of tracks that should be right. By default, the site's last, or 0.95.
        window_hours: Dated tracks further apart than this are not compared. By default, the site's last, or 24.
        answers: Verdicts saved from the report, to obey from now on.
    """
    result = crosscam.link(index, out, precision=precision, time=time, window_hours=window_hours, answers=answers)
    (printing.linking_json if json else printing.linking)(result)


@app.command(sort_key=8)
def score(site: Path, truth: Path, /, *, json: Json = False) -> None:
    """Score a site against true people: IDF1 and HOTA over all cameras, counting missed and false boxes.

    Args:
        site: The folder that run wrote.
        truth: A folder of MOT files, <camera>.txt or <camera>/<clip>.txt, whose ids hold across cameras.
    """
    (printing.as_json if json else printing.scoring)(crosscam.score(site, truth))


@app.command(sort_key=9)
def search(
    index: Path,
    /,
    *images: Path,
    taken_by: str | None = None,
    top: int = 10,
    device: Device = None,
    json: Json = False,
) -> None:
    """Find the person in one or more pictures among an INDEX's tracks.

    Args:
        index: An INDEX, or the SITE that holds it.
        images: Pictures of one person, each cropped to them; or one whole frame, to search for everyone in it.
        taken_by: The INDEX's camera that took the pictures, if one did.
        top: How many tracks to list. By default, 10.
    """
    result = crosscam.search(index, images, taken_by=taken_by, top=top, device=device)
    (printing.as_json if json else printing.search)(result)


@app.command(sort_key=10)
def report(index: Path, /, *, out: Path, since: str | None = None) -> None:
    """Write an INDEX's journeys as one HTML file, which works offline.

    Args:
        index: An INDEX that has been linked, or the SITE that holds it.
        out: The file to write.
        since: Leave out tracks that ended before this date, such as 2026-01-31T08:00.
    """
    printing.report(crosscam.report(index, out, since=since))


@app.command(sort_key=10.3)
def serve(site: Path, /, *, port: int = 0, device: Device = None) -> None:
    """Open the report with the site behind it: watch the footage, correct, name and search. Ctrl-C ends it.

    Args:
        site: The folder that run wrote, or an INDEX.
        port: On 127.0.0.1. By default, any that is free.
    """
    with crosscam.serve(site, port=port, device=device) as server, suppress(KeyboardInterrupt):
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        print(f"Open {server.url}", flush=True)
        server.wait()


@app.command(sort_key=10.6)
def render(
    site: Path, /, *, out: Path, identity: int | None = None, since: str | None = None, until: str | None = None
) -> None:
    """Write a video of the cameras side by side, with a number and a colour for each person.

    Args:
        site: The folder that run wrote.
        out: The .mp4 file to write.
        identity: Follow this person from camera to camera instead.
        since: A date, such as 2026-01-31T08:00; or seconds, for clips without dates.
        until: Likewise.
    """
    printing.rendering(crosscam.render(site, out, identity=identity, since=since, until=until))


@app.command(sort_key=11)
def export(
    model: Path,
    /,
    *,
    out: Path,
    consumer: Annotated[Literal["onnx", "boxmot", "ultralytics", "deepstream"], Parameter(name="--for")] = "onnx",
    index: Path | None = None,
    per_camera: bool = False,
) -> None:
    """Write a MODEL as ONNX for a tracker, with the configuration to use it.

    Args:
        model: The folder that train wrote, or a SITE, which brings its INDEX.
        out: The folder to write into.
        consumer: What will load the file. By default, onnx: plain use.
        index: An INDEX of the site, for a matching threshold and a file for each camera, which is more accurate.
        per_camera: Write only the cameras' files, and none for the whole site.
    """
    printing.export(crosscam.export(model, out, consumer=consumer, index=index, per_camera=per_camera))


@app.command(sort_key=12)
def forget(index: Path, /, *, identity: int | None = None, before: str | None = None) -> None:
    """Remove an identity, or all that is older than a date, from an INDEX for good.

    Args:
        index: An INDEX, or the SITE that holds it.
        identity: An id from the latest links.
        before: Remove every track that began before this date, such as 2026-01-31.
    """
    printing.forgetting(crosscam.forget(index, identity=identity, before=before))
