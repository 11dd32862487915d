import re

import pytest

from crosscam import InputError
from crosscam.datasets.synthetic.crops import draw_crops
from reproduce.__main__ import EXPERIMENTS, reproduce


@pytest.fixture(scope="module")
def run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("reproduce")
    data = [
        f"{name}={draw_crops(folder / name, {'train': 4, 'test': 3}, 2, seed)}"
        for seed, name in enumerate(("market", "other"))
    ]
    tiny = [
        "encoder.backbone=test_resnet",
        "encoder.weights=random",
        "encoder.size=[32, 16]",
        "encoder.stride=8",
        "steps=3",
    ]

    def call(*names):
        reproduce(*names, data=data, work=folder / "work", settings=tiny, device="cpu")
        return folder / "work"

    return call


@pytest.mark.parametrize("name", EXPERIMENTS)
def test_every_experiment_prints_measured_figures(run, capsys, name):
    run(name)
    measured = re.sub(r"\(.*?\)", "", capsys.readouterr().out)
    assert re.search(r"other .*\d\.\d" if name != "mtml-table-1" else r"MTML +market +\d", measured)


def test_models_and_scores_are_reused_beside_published_figures(run, capsys, snapshot):
    work = run("cbn-table-1")
    first, before = capsys.readouterr().out, snapshot(work)
    run("cbn-table-1")
    assert (capsys.readouterr().out, snapshot(work)) == (first, before)
    assert "(91.3/77.3)" in first


def test_an_unknown_experiment_is_named(run):
    with pytest.raises(InputError, match="no experiment cbn-table-9"):
        run("cbn-table-9")
