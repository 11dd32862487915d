"""Fitting the cues again, and linking as `link` does, in another process. A thread would hold up every update."""

import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from crosscam.association.fitting import fit_cues
from crosscam.association.identities import identify
from crosscam.association.metric import Views
from crosscam.association.online import SavedFit
from crosscam.association.request import Request
from crosscam.core.arrays import Floats, Ints
from crosscam.core.errors import CrosscamError
from crosscam.core.launch import helper_process
from crosscam.core.layout import Layout
from crosscam.online.pieces import Piece, features_of, tracklets_of


@dataclass(frozen=True)
class Question:
    #: In order of their `place`.
    pieces: list[Piece]
    cameras: list[str]
    layout: Layout
    precision: float
    use_time: bool
    window: float


@dataclass(frozen=True)
class Refit:
    fit: SavedFit
    #: By piece.
    groups: Ints
    confidence: Floats
    hubness: Floats


def refit(question: Question) -> Refit:
    pieces = question.pieces
    cameras = question.cameras[: max(each.source.camera for each in pieces) + 1]
    tracklets, settled = tracklets_of(pieces, cameras, question.layout), np.array([each.settled for each in pieces])
    identities = np.where(settled, [each.identity for each in pieces], -1)
    request = Request(question.use_time, question.window, settled=identities if settled.any() else None)
    fit = fit_cues(tracklets, Views.of(features_of(pieces), tracklets), request)
    found = identify(tracklets, fit, question.precision, request)
    return Refit(SavedFit.of(fit), found.groups, found.confidence[found.parts], fit.appearance.hubness)


class Refitter:
    def __init__(self) -> None:
        self._process = helper_process(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        self._courier = ThreadPoolExecutor(1)

    def ask(self, question: Question) -> Future[Refit]:
        return self._courier.submit(self._exchange, pickle.dumps(question))

    def _exchange(self, question: bytes) -> Refit:
        assert self._process.stdin
        assert self._process.stdout
        try:
            self._process.stdin.write(question)
            self._process.stdin.flush()
            answer: Refit = pickle.load(self._process.stdout)
        except EOFError, OSError, pickle.UnpicklingError:
            raise CrosscamError("The process that fits the cues has ended.") from None
        return answer

    def close(self) -> None:
        self._process.kill()
        self._courier.shutdown()
        with suppress(OSError):
            self._process.communicate()


def serve() -> None:
    """Until the other end is closed."""
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            pickle.dump(refit(pickle.load(sys.stdin.buffer)), sys.stdout.buffer)
            sys.stdout.buffer.flush()
