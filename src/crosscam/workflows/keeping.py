"""Saving `Live`'s journal to its site, now or in a process of its own."""

import pickle
import subprocess
import sys
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

from crosscam.app.report import update_outputs
from crosscam.core.errors import CrosscamError
from crosscam.core.launch import helper_process
from crosscam.core.layout import Layout
from crosscam.online import ids
from crosscam.online.saving import News, forget_old, save_journal
from crosscam.runtime.devices import choose_device
from crosscam.site.folder import SiteFolder


@dataclass(frozen=True)
class Keeping:
    site: SiteFolder
    device: str | None
    layout: Layout | None
    #: The Unix time before which tracks are forgotten, if any; and the id that `Live` would give next.
    before: float | None
    next_id: int

    def save(self) -> None:
        """The caller owns the site."""
        save_journal(self.site, choose_device(self.device), self.layout)
        if self.before is not None:
            forget_old(self.site, self.before)

    def in_background(self) -> Future[tuple[News, range]]:
        """What the site then holds, and the ids that are held back for `Live`."""
        process = helper_process(serve, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

        def exchange() -> tuple[News, range]:
            answer = process.communicate(pickle.dumps(self))[0]
            outcome = (
                CrosscamError("The process that saves it has ended.") if process.returncode else pickle.loads(answer)
            )
            if isinstance(outcome, Exception):
                raise outcome
            return outcome  # type: ignore[no-any-return]

        outcome = (courier := ThreadPoolExecutor(1)).submit(exchange)
        courier.shutdown(wait=False)
        return outcome


def serve() -> None:
    keeping: Keeping = pickle.load(sys.stdin.buffer)
    outcome: object
    try:
        with keeping.site.owned():
            keeping.save()
            reserved = ids.reserve(keeping.site, keeping.next_id)
            outcome = News.of(update_outputs(keeping.site)), reserved
    except (CrosscamError, OSError) as error:
        outcome = error
    pickle.dump(outcome, sys.stdout.buffer)
