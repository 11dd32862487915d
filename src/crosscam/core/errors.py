"""The errors that crosscam raises on purpose."""

import re
from collections.abc import Iterator
from contextlib import contextmanager


class CrosscamError(Exception):
    """A failure whose message is meant for the user."""


class InputError(CrosscamError):
    """A mistake in the user's input. The message names the file, row or option, and the remedy."""


class BusyError(InputError):
    """Another process is writing to the folder."""


class DivergedError(CrosscamError):
    """Training kept producing values that are not finite."""


@contextmanager
def needing_extra(extra: str, job: str) -> Iterator[None]:
    """The advice names the extra's own packages, since crosscam is installed from a checkout and not by its name."""
    try:
        yield
    except ModuleNotFoundError as error:
        from importlib import metadata  # It would slow the start of every command.

        listed = (each.partition(";") for each in metadata.requires("crosscam") or ())
        packages = " ".join(
            f'"{name.strip()}"' for name, _, marker in listed if re.search(f"extra == .{extra}.$", marker)
        )
        raise InputError(
            f"{job} needs the {extra} extra ({error.name} is missing). Install it: pip install {packages}"
        ) from None
    except ImportError as error:
        advice = "Install libgl1 and libglib2.0-0, which OpenCV needs." if "libG" in str(error) else "Install it again."
        raise InputError(f"{job} needs the {extra} extra, which cannot be loaded ({error}). {advice}") from None
