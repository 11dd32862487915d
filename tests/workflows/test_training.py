import csv
import json
import random
import shutil

import pytest

import crosscam
from crosscam.models.folder import save_model
from crosscam.recipes import load_recipe


def edited(table, name, edit):
    with table.open() as file:
        rows = edit(list(csv.DictReader(file)))
    with table.with_name(name).open("w") as file:
        writer = csv.DictWriter(file, rows[0])
        writer.writeheader()
        writer.writerows(rows)
    return table.with_name(name)


@pytest.mark.parametrize("recipe", ["default", "mtml", "epcsl", "utal", "ecn"])
def test_shuffling_the_person_column_changes_no_weight(table, tiny, tmp_path, recipe):
    def shuffle(rows):
        people = random.Random(0).sample([row["person"] for row in rows], len(rows))
        return [row | {"person": person} for row, person in zip(rows, people, strict=True)]

    links = recipe in ("default", "mtml")
    settings = tiny | ({"steps": 40, "method.rounds": 2} if links else {"steps": 8})
    true, shuffled = (
        crosscam.train(
            data, tmp_path / name, recipe=recipe, settings=settings, source=table if recipe == "ecn" else None
        )
        for name, data in (("a", table), ("b", edited(table, "shuffled.csv", shuffle)))
    )
    assert (true.model / "weights.safetensors").read_bytes() == (shuffled.model / "weights.safetensors").read_bytes()
    assert [each.links for each in true.associations] == [each.links for each in shuffled.associations]
    assert bool(true.associations) == links


def test_training_helps(table, model, tiny_recipe, tmp_path):
    untrained = crosscam.train(table, tmp_path, recipe=tiny_recipe, settings={"steps": 0}).model
    scores = crosscam.evaluate(model, table)
    assert scores.statistics == "camera"
    assert scores.mAP > crosscam.evaluate(untrained, table).mAP + 10
    for statistics in ("dataset", "stored"):
        assert crosscam.evaluate(model, table, statistics=statistics).mAP < scores.mAP


@pytest.mark.parametrize("recipe", ["supervised", "bot", "epcsl", "utal", "ecn"])
def test_every_recipe_learns(table, tiny, tmp_path, recipe):
    settings, data, source = tiny | {"steps": 80, "optimizer.backbone_share": 1}, table, None
    if recipe in ("bot", "utal"):
        settings |= {"optimizer.rate": 0.01}
    if recipe == "utal":
        settings |= {"encoder.width": 64, "sampler.tracks": 12, "sampler.crops": 1}
    if recipe == "ecn":
        settings |= {"method.frozen_stride": 0, "method.width": 64, "sampler.tracks": 48}
        data = edited(table, "bare.csv", lambda rows: [{key: row[key] for key in ("path", "camera")} for row in rows])
        source = table
    before, after = (
        crosscam.evaluate(
            crosscam.train(data, tmp_path / name, recipe=recipe, settings=each, norm="camera", source=source).model,
            table,
        )
        for name, each in (("before", settings | {"steps": 0}), ("after", settings))
    )
    assert after.mAP > before.mAP + 3


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--recipe", "supervised"], "no column 'person'"),
        (["--recipe", "ecn"], "as --source"),
        (["--recipe", "ecn", "--source", "DATA"], "no column 'person'"),
        (["--source", "DATA"], "takes no --source"),
        (["--replay", "DATA"], "with --from"),
        (["--from", "MODEL", "--size", "64x32"], "which --from keeps"),
        (["--from", "MODEL", "--recipe", "epcsl", "--replay", "DATA"], "cannot replay"),
        (["--set", "method.name=absent.py:Mine"], "Cannot load the method"),
        (["--set", "method.name=json:loads"], "subclass of crosscam.Method"),
    ],
)
def test_data_that_a_recipe_cannot_use_is_refused(table, model, tmp_path, cli, arguments, message):
    data = edited(table, "nobody.csv", lambda rows: [row | {"person": ""} for row in rows])
    given = [{"DATA": data, "MODEL": model}.get(each, each) for each in arguments]
    outcome = cli("train", data, "--out", tmp_path / "model", *given)
    assert (outcome.status, (tmp_path / "model").exists()) == (2, False)
    assert message in outcome.err


def test_a_small_site_has_settings_of_its_own_which_the_user_overrides(table, tiny, tmp_path):
    assert [load_recipe("default", tracks=count).encoder.stride for count in (970, 3262)] == [8, 16]
    assert load_recipe("default", tracks=200, footage=True).most_steps_per_track
    assert load_recipe("default", tracks=200).most_steps_per_track is None
    assert load_recipe("large", tracks=970) == load_recipe("default", tracks=970)
    settings = tiny | {"method.rounds": 0, "most_epochs": 1}
    trained = crosscam.train(table, tmp_path, settings=settings, minutes=0.2)
    assert trained.steps == 12
    assert json.loads((tmp_path / "model.json").read_text())["recipe"]["method"]["keep"] == 0.2


def test_an_untrained_network_has_settings_of_its_own():
    assert load_recipe("default", {"steps": 0}, tracks=50).encoder == load_recipe("default", {"steps": 0}).encoder
    assert load_recipe("default", {"steps": 0}).encoder.stripes > load_recipe("default").encoder.stripes


def test_minutes_records_the_steps_that_give_the_same_weights(table, tiny, tmp_path):
    settings = tiny | {"method.rounds": 2}
    timed = crosscam.train(table, tmp_path / "a", settings=settings, minutes=0.03)
    assert json.loads((timed.model / "model.json").read_text())["recipe"]["steps"] == timed.steps
    again = crosscam.train(table, tmp_path / "b", settings=settings | {"steps": timed.steps})
    assert (timed.model / "weights.safetensors").read_bytes() == (again.model / "weights.safetensors").read_bytes()


@pytest.mark.parametrize("recipe", ["default", "mtml"])
@pytest.mark.parametrize("stray_crops", [0, 1])
def test_one_camera_with_or_without_a_nearly_empty_one(table, tiny, tmp_path, recipe, stray_crops):
    data = edited(table, "one.csv", lambda rows: [row for row in rows if row["camera"] == "hall"] + rows[:stray_crops])
    settings = tiny | {"steps": 6, "method.rounds": 2, "encoder.norm": "camera"}
    trained = crosscam.train(data, tmp_path, recipe=recipe, settings=settings)
    assert len((trained.model / "metrics.jsonl").read_text().splitlines()) == 6


def test_a_finished_model_is_left_as_it_is(table, model, tiny_recipe, cli, snapshot):
    before = snapshot(model)
    assert cli("train", table, "--out", model, "--recipe", tiny_recipe).status == 0
    refused = cli("train", table, "--out", model, "--recipe", tiny_recipe, "--seed", 1)
    assert (refused.status, snapshot(model)) == (2, before)
    assert "recipe.seed" in refused.err


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--set", "optimizer.rait=1"], "no option optimizer.rait. Choose from name, rate"),
        (["--set", "method.keap=1"], "no option method.keap"),
        (["--set", "optimizer.rate=fast"], "optimizer.rate is 'fast'"),
        (["--set", "rate"], "KEY=VALUE"),
        (["--size", "big"], "HEIGHTxWIDTH"),
        (["--backbone", "resnet19"], "no backbone 'resnet19'"),
        (["--minutes", "1"], "leave out --epochs"),
        (["--device", "abacus"], "--device abacus"),
        (["--colour"], "--colour"),
    ],
)
def test_bad_options_exit_2_and_write_nothing(table, tiny_recipe, tmp_path, cli, arguments, message):
    outcome = cli("train", table, "--out", tmp_path / "model", "--recipe", tiny_recipe, *arguments)
    assert outcome.status == 2
    assert message in outcome.err
    assert not (tmp_path / "model").exists()


def test_no_network_names_the_remedy(table, tmp_path, cli, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path / "cache"))
    outcome = cli("train", table, "--out", tmp_path / "model", "--epochs", 0)
    assert outcome.status == 2
    assert "encoder.weights=FILE" in outcome.err


def test_a_truncated_picture_is_named(table, tiny_recipe, tmp_path, cli):
    def truncate(rows):
        (tmp_path / "half.jpg").write_bytes((table.parent / rows[0]["path"]).read_bytes()[:-200])
        return [*rows, rows[0] | {"path": tmp_path / "half.jpg"}]

    outcome = cli("train", edited(table, "half.csv", truncate), "--out", tmp_path / "model", "--recipe", tiny_recipe)
    assert outcome.status == 2
    assert "half.jpg" in outcome.err
    assert not (tmp_path / "model").exists()


@pytest.mark.parametrize(
    ("name", "damage", "message"),
    [
        ("weights.safetensors", lambda content: content[:-1] + b"?", "damaged"),
        ("model.json", lambda content: content.replace(b'"format": ', b'"format": 9'), "Upgrade crosscam"),
    ],
)
def test_a_damaged_or_newer_model_is_refused(table, model, tmp_path, name, damage, message):
    copy = shutil.copytree(model, tmp_path / "copy")
    (copy / name).write_bytes(damage((copy / name).read_bytes()))
    with pytest.raises(crosscam.InputError, match=message):
        crosscam.evaluate(copy, table)


@pytest.mark.parametrize("steps", [1, 3])
def test_a_short_run_that_diverges_fails_and_leaves_no_model(table, tiny, tmp_path, steps):
    settings = tiny | {"steps": steps, "optimizer.name": "sgd", "optimizer.rate": 1e30, "method.rounds": 0}
    with pytest.raises(crosscam.CrosscamError, match="not finite"):
        crosscam.train(table, tmp_path, settings=settings)
    assert not (tmp_path / "model.json").exists()


def test_no_command_uses_weights_that_are_not_finite(make_encoder, table, tmp_path):
    next((encoder := make_encoder()).parameters()).data.fill_(float("nan"))
    save_model(tmp_path, encoder, load_recipe("default").model_copy(update={"encoder": encoder.options}))
    with pytest.raises(crosscam.InputError, match="not finite"):
        crosscam.evaluate(tmp_path, table)
