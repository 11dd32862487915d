import av
import numpy as np
import pytest

from crosscam.core.boxes import from_places
from crosscam.datasets.synthetic.footage import draw_footage


@pytest.fixture(scope="session")
def updates(tmp_path_factory):
    """The synthetic site's arguments for `Live.update`, in order of time, each with its boxes' true people."""
    people = draw_footage(folder := tmp_path_factory.mktemp("live"), people=6)
    found = []
    for video in sorted(folder.rglob("*.mp4")):
        camera = video.parent.name
        rows = np.loadtxt(video.with_suffix(".txt"), delimiter=",", usecols=range(6))
        with av.open(str(video)) as clip:
            for number, frame in enumerate(clip.decode(video=0), 1):
                own = rows[rows[:, 0] == number]
                corners = from_places(own[:, 2:])
                inside = (corners[:, 2] > 1) & (corners[:, 0] < frame.width - 1)
                labels = own[inside, 1].astype(int)
                truth = [people[camera, label, number] for label in labels.tolist()]
                found.append(
                    (camera, frame.time, frame.to_ndarray(format="rgb24").copy(), corners[inside], labels, truth)
                )
    return sorted(found, key=lambda each: each[1])
