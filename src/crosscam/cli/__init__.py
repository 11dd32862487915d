"""Parse, call, print."""

import logging
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout

from cyclopts import CycloptsError

from crosscam.cli.commands import app
from crosscam.core.errors import CrosscamError, InputError
from crosscam.core.launch import speaks


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits 2 for a mistake in the input, and 1 for any other failure."""
    log, handler = logging.getLogger("crosscam"), _StandardError()
    log.addHandler(handler)
    log.setLevel(logging.INFO if speaks() else logging.ERROR)
    log.propagate = False
    try:
        with redirect_stdout(sys.stdout if speaks() else None):
            app(arguments, exit_on_error=False, print_error=False, result_action="return_value")
    except CycloptsError as error:
        _fail(f"{str(error).strip()} See --help.", 2)
    except CrosscamError as error:
        _fail(str(error), 2 if isinstance(error, InputError) else 1)
    except (
        PermissionError,
        FileExistsError,
        FileNotFoundError,
        IsADirectoryError,
        NotADirectoryError,
    ) as error:
        _fail(f"Cannot use {error.filename}: {error.strerror}. Check the path and its permissions.", 2)
    except OSError as error:
        _fail(f"{error}. Finished work is kept: mend this and run the command again.", 1)
    except KeyboardInterrupt:
        _fail("Interrupted. Run the same command again to finish.", 130)
    finally:
        log.removeHandler(handler)
        log.propagate = True


class _StandardError(logging.Handler):
    """Looks the stream up each time, since a progress bar replaces it to keep messages above itself."""

    def emit(self, record: logging.LogRecord) -> None:
        print(self.format(record), file=sys.stderr)


def _fail(message: str, status: int) -> None:
    print(f"crosscam: {message}", file=sys.stderr)
    raise SystemExit(status)
