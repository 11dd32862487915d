"""A recorder of very small clips, and ways to read a site as its user would."""

import csv
import io
from dataclasses import dataclass
from functools import cache
from pathlib import Path

import av
import numpy as np
import pyarrow.parquet as pq
import pytest
from PIL import ImageDraw

import crosscam
from crosscam.datasets.synthetic.drawing import CAMERAS, Person, draw_backdrop, film

SIZE, RATE, CROSSING, APART = (192, 96), 5, 16, 10


@dataclass(frozen=True)
class Take:
    """One recording, in which person 100 x `crowd` + k is track k + 1, and crosses the view 2 s after the last."""

    view: int
    crowd: int
    people: int = 4
    night: bool = False
    #: Another makes another recording of the same people.
    day: int = 0

    @property
    def frames(self):
        return APART * self.people + CROSSING

    def boxes(self, frames=None):
        """Frame, id, left, top, width, height."""
        return [
            (frame, k + 1, 4 + 10 * step + self.crowd % 3, 4 + (7 * k + self.view) % 20, 26, 66)
            for k in range(self.people)
            for step in range(CROSSING)
            if (frame := 1 + APART * k + step) <= (frames or self.frames)
        ]

    def tracks(self, frames=None, first_id=1, nudge=0):
        rows = sorted(self.boxes(frames))
        return "".join(f"{f},{k + first_id - 1},{x + nudge},{y},{w},{h},1,-1,-1,-1\n" for f, k, x, y, w, h in rows)

    @cache  # noqa: B019 - few and small
    def video(self, form="mpegts", bit_rate=300_000):
        camera, boxes, file = CAMERAS[self.view], self.boxes(), io.BytesIO()
        backdrop = draw_backdrop(camera, np.random.default_rng([self.view, self.day])).crop(
            (0, 60, SIZE[0], 60 + SIZE[1])
        )
        crowd = [Person.at_random(np.random.default_rng(100 * self.crowd + k)) for k in range(self.people)]
        with av.open(file, "w", format=form) as video:
            stream = video.add_stream("mpeg4", rate=RATE, width=SIZE[0], height=SIZE[1], bit_rate=bit_rate)
            for frame in range(1, self.frames + 1):
                scene = backdrop.copy()
                for _, track, *box in (each for each in boxes if each[0] == frame):
                    crowd[track - 1].draw(ImageDraw.Draw(scene), box, np.sin(frame))
                picture = film(camera, scene)
                picture = picture.convert("L").point(lambda level: level // 2).convert("RGB") if self.night else picture
                video.mux(stream.encode(av.VideoFrame.from_image(picture)))
            video.mux(stream.encode())
        return file.getvalue()

    def write(self, path, share=1.0, form="mpegts"):
        """With its tracks. A recorder that is still at work has written a `share` of the file, and its tracker less."""
        path.parent.mkdir(parents=True, exist_ok=True)
        content = self.video(form)
        path.write_bytes(content[: round(share * len(content))])
        path.with_suffix(".txt").write_text(self.tracks(None if share == 1 else int(share * self.frames) - 12))
        return path


@dataclass(frozen=True)
class User:
    footage: Path
    site: Path
    model: Path | None

    def run(self, **options):
        result = crosscam.run(self.footage, self.site, **{"model": self.model} | options)
        assert result.failures == []
        return result

    def rows(self, name="links.csv"):
        lines = (self.site / name).read_text(encoding="utf-8-sig").splitlines()
        return list(csv.DictReader(lines, delimiter=";" if ";" in lines[0] else ","))

    def ids(self, *columns):
        return {
            tuple(row[name] for name in columns or ("camera", "track")): int(row["identity"]) for row in self.rows()
        }

    def boxes(self, camera, clip):
        """Each box's identity, by its frame and place."""
        path = self.site / "tracks" / camera / f"{clip}.txt"
        rows = (
            [[float(cell) for cell in line.split(",")[:6]] for line in path.read_text().split()]
            if path.exists()
            else []
        )
        return {(frame, *place): int(identity) for frame, identity, *place in rows}

    def answer(self, one, other, verdict):
        path = self.site.with_name("answers.csv")
        path.write_text(f"camera,track,other_camera,other_track,answer\n{','.join([*one, *other, verdict])}\n")
        return crosscam.link(self.site, answers=path)

    def answers(self):
        return pq.read_table(self.site / "index" / "answers.parquet").num_rows

    def name(self, identity, name):
        rows = [row | {"name": name} if row["identity"] == str(identity) else row for row in self.rows("people.csv")]
        with (self.site / "people.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, rows[0], delimiter=";")  # As a German Excel saves it.
            writer.writeheader()
            writer.writerows(rows)

    def names(self):
        return {int(row["identity"]): row["name"] for row in self.rows("people.csv") if row["name"]}


@pytest.fixture(scope="session")
def take():
    return Take


@pytest.fixture(scope="session")
def user_in(model):
    return lambda folder: User(folder / "footage", folder / "site", model)


@pytest.fixture
def user(user_in, tmp_path):
    return user_in(tmp_path)
