from functools import cache
from itertools import count

import numpy as np
import pytest

import crosscam
from crosscam import InputError
from crosscam.datasets.synthetic.crops import draw_crops
from crosscam.recipes import parse_settings
from reproduce.__main__ import EXPERIMENTS, reproduce
from reproduce.lab import SMALL_ECN, Lab

TINY = [
    "encoder.backbone=test_resnet",
    "encoder.weights=random",
    "encoder.size=[32, 16]",
    "encoder.stride=8",
    "steps=3",
]


@pytest.fixture(scope="module")
def lab(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    sets = {
        name: draw_crops(folder / name, {"train": 4, "test": 7}, 2, at) for at, name in enumerate(("market", "other"))
    }
    return Lab(sets, {}, True, folder / "work", parse_settings(TINY), "cpu")


@pytest.fixture(scope="module")
def run(lab):
    def call(*names):
        data = [f"{name}={path}" for name, path in lab.training.items()]
        reproduce(*names, data=data, work=lab.work, settings=TINY, device="cpu")
        return lab.work

    return call


@pytest.fixture(scope="module")
def train(lab):
    """As a user would, by `train` alone. The tables must show what these models score."""
    numbers = count()

    @cache
    def call(data, recipe, norm, *changes, source=None, **options):
        settings = parse_settings([*TINY, "encoder.dense_last_stage=false", *changes])
        settings |= SMALL_ECN if recipe == "ecn" else {}
        out, source = lab.work.with_name(f"model-{next(numbers)}"), lab.training.get(source)
        return crosscam.train(
            lab.path(data), out, recipe=recipe, norm=norm, settings=settings, source=source, device="cpu", **options
        )

    return call


def cells(lab, experiment, *labels):
    """The rest of the one row that starts with these labels, without the published figures."""
    rows = zip(*(column.cells for column in EXPERIMENTS[experiment](lab).columns), strict=True)
    (found,) = (row[len(labels) :] for row in rows if row[: len(labels)] == labels and not row[-1].startswith("("))
    return [cell.partition(" (")[0] for cell in found]


@pytest.mark.parametrize(
    ("experiment", "data", "name", "recipe"),
    [
        ("mtml-table-1", "market", "E-PCSL", "epcsl"),
        ("mtml-table-2", "other", "UTAL", "utal"),
        ("mtml-table-3", "other", "MTML", "mtml"),
        ("mtml-table-4", "market", "MT", "mt"),
    ],
)
def test_mtmls_tables_show_each_methods_own_scores(lab, train, experiment, data, name, recipe):
    scores = crosscam.evaluate(train(data, recipe, "batch").model, lab.training[data])
    expected = f"{scores.rank1:.1f}/{scores.rank10:.1f}/{scores.rank20:.1f}/{scores.mAP:.1f}"
    assert cells(lab, experiment, name, data) == [expected]


@pytest.mark.parametrize(
    ("experiment", "labels", "training", "tests", "statistics"),
    [
        ("cbn-table-1", ("other", "BN"), ("other", "supervised", "batch"), ("market", "other"), None),
        ("cbn-table-2", ("other", "BoT+CBN"), ("other", "bot", "camera"), ("other",), None),
        ("cbn-table-3", ("market", "MT+CBN"), ("market", "mt", "camera"), ("market", "other"), None),
        ("cbn-table-4", ("other", "market", "ECN+CBN"), ("market", "ecn", "camera"), ("market",), None),
        (
            "cbn-table-4",
            ("other", "market", "ECN's source alone+BN"),
            ("market", "ecn", "batch", "method.target_weight=0"),
            ("market",),
            None,
        ),
        ("cbn-table-6", ("other", "BN, then AdaBN"), ("other", "supervised", "batch"), ("market", "other"), "dataset"),
        (
            "cbn-table-8",
            ("other", "MobileNetV2+CBN"),
            ("other", "supervised", "camera", "encoder.backbone=mobilenetv2_100.ra_in1k"),
            ("market", "other"),
            None,
        ),
    ],
)
def test_cbns_tables_show_each_methods_own_scores(lab, train, experiment, labels, training, tests, statistics):
    model = train(*training, source="other" if training[1] == "ecn" else None).model
    scores = [crosscam.evaluate(model, lab.training[test], statistics=statistics) for test in tests]
    assert cells(lab, experiment, *labels) == [f"{each.rank1:.1f}/{each.mAP:.1f}" for each in scores]


def test_the_rounds_of_association_are_those_of_training(lab, train):
    first = train("other", "mtml", "batch").associations[0]
    assert cells(lab, "mtml-figure-3", "other", "1") == [
        str(first.links),
        f"{first.precision:.3f}",
        f"{first.recall:.3f}",
    ]


def test_forgetting_is_the_share_of_the_first_score_that_is_kept(lab, train):
    """The drawn sets have four cameras, so the first is split in two, and either half may come second."""
    (shown,), own = cells(lab, "cbn-table-5", "other", "2", "replay", "CBN"), lab.path("other")
    first = train("other", "supervised", "camera").model
    seconds = [
        train(half, "supervised", "camera", from_model=first, replay=(own,)) for half in ("market_a", "market_b")
    ]
    before, *after = (crosscam.evaluate(each, own).mAP for each in (first, *(each.model for each in seconds)))
    assert shown.endswith(f"/{100 * np.mean(after) / before:.1f}")


def test_calibration_is_repeated_over_draws(lab, train):
    model = train("other", "supervised", "camera").model
    found = [crosscam.evaluate(model, lab.training["market"], calibration_crops=64, seed=at).mAP for at in range(4)]
    assert cells(lab, "cbn-table-7", "other", "1")[0] == f"{np.mean(found):.1f}, {np.var(found, ddof=1):.3f}"


def test_camera_norm_brings_the_cameras_together(lab):
    batch, camera = (float(cells(lab, "cbn-figure-1", norm, "other")[0]) for norm in ("BN", "CBN"))
    assert camera < batch / 5
    assert (lab.work / "cbn-figure-1.png").exists()


def test_models_and_scores_are_reused_beside_published_figures(run, capsys, snapshot):
    work = run("cbn-table-1")
    first, before = capsys.readouterr().out, snapshot(work)
    run("cbn-table-1")
    assert (capsys.readouterr().out, snapshot(work)) == (first, before)
    assert "(91.3/77.3)" in first


def test_an_unknown_experiment_is_named(run):
    with pytest.raises(InputError, match="no experiment cbn-table-9"):
        run("cbn-table-9")
