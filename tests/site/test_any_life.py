"""Any sequence of what users, recorders and crashes do to a site. CROSSCAM_LIVES sets how many sequences are tried."""

import os
import shutil
import tempfile
from contextlib import suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from unittest.mock import patch

from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, precondition, rule, run_state_machine_as_test

import crosscam
from crosscam.site.model_check import Comparison

LIVES = int(os.environ.get("CROSSCAM_LIVES", "4"))
picks = st.integers(0, 99)


class Killed(BaseException):
    pass


@dataclass
class Recording:
    take: object
    camera: int
    name: str
    #: How much of it has been written; its tracker's first id, and how far that tracker's boxes lie to the right.
    share: float = 1.0
    first_id: int = 1
    nudge: int = 0
    present: bool = True

    def rows(self):
        """Each box's true track, by its frame and place."""
        frames = None if self.share == 1 else int(self.share * self.take.frames) - 12
        return {(frame, left + self.nudge, *rest): track for frame, track, left, *rest in self.take.boxes(frames)}


class Life(RuleBasedStateMachine):
    """A true track is a recording's number in `recordings`, and its track there."""

    def __init__(self, user_in, take, recipe):
        super().__init__()
        self.folder, self.take, self.recipe, self.serial = Path(tempfile.mkdtemp()), take, recipe, count(1)
        self.user, self.cameras = user_in(self.folder), ["door", "hall"]
        self.recordings, self.forgotten, self.answers, self.names = [], set(), [], []
        self.replaced = set()
        #: Each true track's identity, as the last whole run left it; None once anything has changed.
        self.seen = None

    def teardown(self):
        try:
            if self.recordings:
                self.run()
        finally:
            shutil.rmtree(self.folder)

    def path(self, recording):
        return self.user.footage / self.cameras[recording.camera] / f"{recording.name}.ts"

    def write(self, recording):
        take, path = recording.take, self.path(recording)
        frames = max(frame for frame, *_ in recording.rows())
        take.write(path, recording.share).with_suffix(".txt").write_text(
            take.tracks(frames, recording.first_id, recording.nudge)
        )
        self.seen = None

    def present(self, pick):
        found = [each for each in self.recordings if each.present]
        return found[pick % len(found)]

    @initialize()
    def begin(self):
        self.record(0, 1, 1.0)
        self.record(1, 1, 0.75)
        self.run()

    @rule(camera=st.integers(0, 1), day=st.sampled_from([1, 2, 9]), share=st.sampled_from([0.75, 1.0]))
    def record(self, camera, day, share):
        number = next(self.serial)
        take = self.take(camera, day % 2, people=5, day=number)
        self.recordings.append(Recording(take, camera, f"2026-01-0{day}_09-{number:02d}-00", share))
        self.write(self.recordings[-1])

    @rule(pick=picks)
    def finish_a_file(self, pick):
        self.present(pick).share = 1.0
        self.write(self.present(pick))

    @rule(pick=picks, first_id=st.integers(1, 3), nudge=st.integers(0, 2))
    def track_again(self, pick, first_id, nudge):
        recording = self.present(pick)
        if recording.share == 1:
            recording.first_id, recording.nudge = first_id, nudge
            self.write(recording)

    @rule(pick=picks)
    def replace_a_video(self, pick):
        old, number = self.present(pick), next(self.serial)
        old.present = False
        self.replaced.add(old.name)
        self.recordings.append(Recording(self.take(old.camera, 10 + number, day=number), old.camera, old.name))
        self.write(self.recordings[-1])

    @rule(pick=picks)
    def copy_a_clip(self, pick):
        path = self.path(self.present(pick))
        for suffix in (".ts", ".txt"):
            shutil.copy(path.with_suffix(suffix), path.with_name(f"copy of {path.stem}{suffix}"))

    @rule(camera=st.integers(0, 1))
    def rename_a_camera(self, camera):
        old, self.cameras[camera] = self.cameras[camera], f"camera {next(self.serial)}"
        (self.user.footage / old).rename(self.user.footage / self.cameras[camera])
        self.seen = None

    @precondition(lambda self: sum(each.present for each in self.recordings) > 1)
    @rule(pick=picks)
    def delete_a_clip(self, pick):
        path, self.present(pick).present = self.path(self.present(pick)), False
        for each in path.parent.glob(f"*{path.stem}.*"):
            each.unlink()
        self.seen = None

    @rule(pick=picks)
    def delete_cut_crops(self, pick):
        if homes := sorted(self.user.site.glob("data/clips/*")):
            shutil.rmtree(homes[pick % len(homes)])

    @rule(zone=st.sampled_from(["Europe/Berlin", "Asia/Tokyo"]))
    def set_the_zone(self, zone):
        (self.user.footage / "site.toml").write_text(f'time_zone = "{zone}"')

    @rule(pick=picks)
    def forget(self, pick):
        if seen := self.current():
            identity = sorted(seen.values())[pick % len(seen)]
            if any(identity in found and len(found) > 1 for found in self.identities.values()):
                return  # Half of a track is beyond this model of a site.
            gone = {track for track, each in seen.items() if each == identity}
            held = self.user.names().get(identity, "")
            crosscam.forget(self.user.site, identity=identity)
            self.forgotten |= gone
            self.answers = [each for each in self.answers if gone.isdisjoint(each[:2])]
            self.names = [name for name in self.names if name not in held]
            self.check()

    @rule(pick=picks, other=picks, verdict=st.sampled_from(["same", "different"]))
    def answer(self, pick, other, verdict):
        tracks = sorted(self.current())
        if len(pair := sorted({tracks[each % len(tracks)] for each in (pick, other) if tracks})) == 2:
            with suppress(crosscam.InputError):  # It may contradict the footage, or an earlier answer.
                self.user.answer(*map(self.label, pair), verdict)
                self.answers = [each for each in self.answers if list(each[:2]) != pair] + [(*pair, verdict)]
            self.check()

    @rule(pick=picks)
    def name(self, pick):
        self.current()
        if unnamed := [int(row["identity"]) for row in self.user.rows("people.csv") if not row["name"]]:
            identity = unnamed[pick % len(unnamed)]
            self.names.append(f"name {next(self.serial)}.")
            self.user.name(identity, self.names[-1])

    @rule(renames=st.integers(0, 40), retrain=st.booleans())
    def be_killed(self, renames, retrain):
        """Files change by renaming. After so many renames, nothing more reaches the disk."""
        left = iter(range(renames))

        def until_killed(call, counted):
            def guarded(*arguments, **options):
                if dead[0] or (counted and next(left, None) is None):
                    dead[0] = True
                    raise Killed
                return call(*arguments, **options)

            return guarded

        dead = [False]
        calls = {
            name: until_killed(getattr(os, name), name in ("rename", "replace"))
            for name in ("rename", "replace", "unlink", "rmdir")
        }
        with patch.multiple(os, **calls), suppress(Killed):
            self.user.run(**self.training(retrain))
        self.seen = None

    def training(self, retrain):
        return {"retrain": True, "recipe": self.recipe} if retrain else {}

    @rule(retrain=st.sampled_from([False, False, True]))
    def run(self, retrain=False):
        self.user.run(**self.training(retrain))
        self.check()

    def current(self):
        if self.seen is None:
            self.run()
        return self.seen

    def label(self, track):
        recording = self.recordings[track[0]]
        wanted = (self.cameras[recording.camera], recording.name, str(track[1] + recording.first_id - 1))
        return next(
            (row["camera"], row["track"])
            for row in self.user.rows()
            if (row["camera"], row["clip"], row["source_track"]) == wanted
        )

    def check(self):
        identities = self.identities = {}
        for number, recording in enumerate(self.recordings):
            if recording.present:
                boxes, rows = self.user.boxes(self.cameras[recording.camera], recording.name), recording.rows()
                assert boxes.keys() == {box for box, track in rows.items() if (number, track) not in self.forgotten}
                for box, identity in boxes.items():
                    identities.setdefault((number, rows[box]), set()).add(identity)
        for one, other, verdict in self.answers:
            if {one, other} <= identities.keys():
                assert identities[one].isdisjoint(identities[other]) == (verdict == "different")
        originals = {each.name for each in self.recordings if each.present and each.name not in self.replaced}
        assert originals.isdisjoint(
            row["clip"].removeprefix("copy of ") for row in self.user.rows() if "copy" in row["clip"]
        )
        shown = " ".join(self.user.names().values())
        assert all(name in shown for name in self.names)
        self.seen = {track: min(found) for track, found in identities.items() if len(found) == 1}


def test_a_site_survives_any_life(user_in, take, tiny_recipe, tmp_path, monkeypatch):
    recipe = tmp_path / "quick.toml"
    recipe.write_text(tiny_recipe.read_text().replace("steps = 120", "steps = 3").replace("rounds = 3", "rounds = 0"))
    monkeypatch.setattr("crosscam.site.retraining.compare", lambda *_: Comparison(0.5, 0.6, worse=False))
    options = settings(
        max_examples=LIVES,
        stateful_step_count=20,
        deadline=None,
        database=None,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(
        seed(int(os.environ.get("CROSSCAM_SEED", "0")))(lambda: Life(user_in, take, recipe)), settings=options
    )
