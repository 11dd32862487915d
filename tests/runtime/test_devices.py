import pytest
import torch

from crosscam import InputError
from crosscam.runtime.devices import choose_device


@pytest.mark.skipif(torch.cuda.is_available(), reason="needs a machine on which CUDA fails")
def test_a_gpu_that_cannot_be_used_gives_way_to_the_cpu_unless_it_was_named(monkeypatch):
    notes = []
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr("crosscam.runtime.devices.log.warning", lambda text, *_: notes.append(text))
    assert choose_device().type == "cpu"
    assert "so the CPU is used" in notes[0]
    with pytest.raises(InputError, match="Try cpu"):
        choose_device("cuda")
