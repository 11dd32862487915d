from pathlib import Path

import crosscam


def test_a_method_from_outside_the_package_learns_and_its_model_needs_no_code(table, tiny, tmp_path, monkeypatch):
    monkeypatch.chdir(Path(__file__).parent.parent)
    for steps in (0, 100):
        crosscam.train(table, tmp_path / str(steps), recipe="examples/triplets.toml", settings=tiny | {"steps": steps})
    monkeypatch.chdir(tmp_path)
    assert crosscam.evaluate("100", table).mAP > crosscam.evaluate("0", table).mAP + 3
