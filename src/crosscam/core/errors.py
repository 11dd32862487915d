"""The errors that crosscam raises on purpose."""


class CrosscamError(Exception):
    """A failure whose message is meant for the user."""


class InputError(CrosscamError):
    """A mistake in the user's input. The message names the file, row or option, and the remedy."""


class DivergedError(CrosscamError):
    """Training kept producing values that are not finite."""
