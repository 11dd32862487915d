import pytest


@pytest.fixture
def clips(tmp_path, write_video):
    return write_video(tmp_path / "footage" / "door.mov").parent
