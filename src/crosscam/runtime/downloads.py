"""The only use of the network: fetching pretrained weights that are not cached yet."""

import urllib.request
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

import huggingface_hub as hub
import torch
from huggingface_hub import constants

_PATIENCE_SECONDS = 10


class UnavailableError(Exception):
    """Its message is the cause, in a few words."""


def hub_files(repository: str, names: Sequence[str]) -> Path:
    """The folder of a model on the Hugging Face hub, with these files in it. If they are cached, nothing is asked."""
    with _downloading():
        cached = [hub.try_to_load_from_cache(repository, name) for name in names]
        if all(isinstance(path, str) for path in cached):
            return Path(str(cached[0])).parent
        _check_online()
        # Downloading would retry for minutes, so one request first finds out whether the hub answers.
        hub.get_hf_file_metadata(hub.hf_hub_url(repository, names[0]), timeout=_PATIENCE_SECONDS)
        paths = [hub.hf_hub_download(repository, name) for name in names]
        return Path(paths[0]).parent


def url_file(url: str) -> Path:
    """A file in torch.hub's cache, whose name ends with the start of its SHA-256."""
    path = Path(torch.hub.get_dir(), "checkpoints", url.rpartition("/")[2])
    if not path.is_file():
        with _downloading():
            _check_online()
            urllib.request.urlopen(url, timeout=_PATIENCE_SECONDS).close()
            path.parent.mkdir(parents=True, exist_ok=True)
            torch.hub.download_url_to_file(url, str(path), path.stem.rpartition("-")[2], progress=False)
    return path


def _check_online() -> None:
    if hub.is_offline_mode():
        raise UnavailableError("HF_HUB_OFFLINE is set")


@contextmanager
def _downloading() -> Iterator[None]:
    """Without the hub's telemetry. Its variable is read only at import, which may have come before crosscam's."""
    before, constants.HF_HUB_DISABLE_TELEMETRY = constants.HF_HUB_DISABLE_TELEMETRY, True
    try:
        yield
    except Exception as error:  # The clients each have error types of their own.
        raise UnavailableError(str(error).strip().partition("\n")[0][:200]) from None
    finally:
        constants.HF_HUB_DISABLE_TELEMETRY = before
