"""Detecting many clips: several at a time in one process, and a share in each of the processes of `torchrun`."""

import os
from collections.abc import Callable
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from threading import Event

from crosscam.core.errors import InputError
from crosscam.core.launch import allowed_threads, is_launched
from crosscam.core.progress import progress
from crosscam.video.detection import spool
from crosscam.video.detection.detector import person_classes
from crosscam.video.detection.following import Follower
from crosscam.video.detection.loading import LazyDetector
from crosscam.video.discovery import Clip
from crosscam.video.frames import open_video

#: A detector gains little from more cores than this for one frame.
_CORES_PER_STREAM = 4
#: To guess the length of a stream that states none.
_USUAL_BYTES_PER_SECOND = 200_000


@dataclass(frozen=True)
class Task:
    clip: Clip
    #: Its spool.
    folder: Path
    frame_rate: float | None
    person_class: int | str | None
    detections_per_second: float


@dataclass(frozen=True)
class Work:
    """Tasks, each with the seconds of video that are left of it, and all that another process needs to do them."""

    detector: LazyDetector
    tasks: list[tuple[Task, float]]

    @classmethod
    def of(cls, detector: LazyDetector, tasks: list[Task]) -> Work:
        left = []
        for task in (each for each in tasks if not spool.is_whole(each.folder)):
            task.folder.mkdir(parents=True, exist_ok=True)
            seconds = 0.0
            with suppress(InputError), open_video(task.clip, task.frame_rate) as video:  # Detecting will report it.
                seconds = video.length / video.frame_rate or task.clip.frames.stat().st_size / _USUAL_BYTES_PER_SECOND
                seconds -= spool.seconds_done(task.folder, video.frame_rate)
            left.append((task, max(0, seconds)))
        return cls(detector, sorted(left, key=lambda pair: -pair[1]))


#: Has every process `detect_share` of some work, and lists what they return.
Sharing = Callable[[Work], list[dict[Path, InputError]]]


def with_helpers[ResultT](job: Callable[[Sharing | None, str | None], ResultT], device: str | None) -> ResultT:
    """Under `torchrun`, the first process does the `job` on its device, while the others stand by to detect."""
    if not is_launched():
        return job(None, device)
    from crosscam.runtime.devices import choose_device
    from crosscam.runtime.processes import join_processes, leading, process_count, process_number

    own = str(join_processes(choose_device(device)))

    def help_with(work: Work) -> dict[Path, InputError]:
        work.detector.device = own
        return detect_share(work, process_number(), process_count())

    return leading(lambda sharing: job(sharing, own), help_with)


def detect_share(work: Work, number: int = 0, count: int = 1) -> dict[Path, InputError]:
    """That of one process among `count`. Returns the failures, by spool, since a bad clip must not stop the others."""
    shares: list[list[tuple[Task, float]]] = [[] for _ in range(count)]
    for pair in work.tasks:
        min(shares, key=lambda share: sum(seconds for _, seconds in share)).append(pair)
    # A machine that cannot see the output folder, or the footage, leaves its clips to the first.
    own = [(task, seconds) for task, seconds in shares[number] if task.folder.is_dir() and task.clip.frames.exists()]
    if not own:
        return {}
    cores = allowed_threads() or os.cpu_count() or 1
    streams, total = min(len(own), max(1, cores // _CORES_PER_STREAM)), sum(seconds for _, seconds in own)
    failures, stopping = dict[Path, InputError](), Event()

    def detect(task: Task) -> None:
        def check_in(seconds: float) -> None:
            if stopping.is_set():
                raise CancelledError
            advance(seconds)

        try:
            people = person_classes(detector.names, task.person_class, work.detector.name)
            with open_video(task.clip, task.frame_rate) as video:
                follow = partial(Follower, detector, people, video.frame_rate, task.detections_per_second)
                spool.fill(task.folder, video, follow, check_in)
        except InputError as error:
            failures[task.folder] = error

    try:
        detector = work.detector.load(sum(seconds for _, seconds in work.tasks), streams)
    except InputError as error:
        return {task.folder: error for task, _ in own}
    # One thread more than streams keeps the detector busy while another decodes.
    with progress("Detecting, in seconds of video", round(total)) as advance, ThreadPoolExecutor(streams + 1) as pool:
        try:
            list(pool.map(detect, [task for task, _ in own]))
        finally:
            stopping.set()
    return failures
