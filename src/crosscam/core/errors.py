"""The errors that crosscam raises on purpose."""

from collections.abc import Iterator
from contextlib import contextmanager


class CrosscamError(Exception):
    """A failure whose message is meant for the user."""


class InputError(CrosscamError):
    """A mistake in the user's input. The message names the file, row or option, and the remedy."""


class DivergedError(CrosscamError):
    """Training kept producing values that are not finite."""


@contextmanager
def needing_extra(extra: str, job: str) -> Iterator[None]:
    try:
        yield
    except ModuleNotFoundError as error:
        raise InputError(
            f"{job} needs the {extra} extra ({error.name} is missing). Install it: pip install 'crosscam[{extra}]'"
        ) from None
