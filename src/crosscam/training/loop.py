"""The loop."""

import json
import math
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

from crosscam.core.arrays import Ints
from crosscam.core.files import METRICS, replacing
from crosscam.core.progress import log, progress
from crosscam.runtime.processes import copy_from_lead, from_lead, process_number
from crosscam.training.checkpoints import Checkpoint, Record, load_checkpoint, save_checkpoint
from crosscam.training.method import Method
from crosscam.training.plan import round_starts, spans
from crosscam.training.steps import Stepper
from crosscam.training.validation import Validation

CHECKPOINT = "checkpoint.safetensors"

_RECORDS = 200
#: One costs about as much as a step.
_VALIDATIONS, _LEAST_STEPS_BETWEEN_VALIDATIONS = 20, 100
_SECONDS_BETWEEN_CHECKPOINTS = 120


def fit(
    method: Method[Any],
    steps: int,
    folder: Path,
    on_links: Callable[[int, Ints], None] | None = None,
    validation: Validation | None = None,
    on_records: Callable[[list[Record]], None] = lambda _: None,
) -> list[Record]:
    """Train `method` for `steps`, going on from the checkpoint in `folder` if there is one.

    `on_links` is given the step and the pairs of tracks of each round that finds some, and `on_records` all the
    records of `metrics.jsonl` whenever they grow. Returns those.
    """
    method.plan(steps)
    if resumed := from_lead(lambda: load_checkpoint(folder / CHECKPOINT) if (folder / CHECKPOINT).exists() else None):
        method.load_state_dict(resumed.method)
        log.info("Resuming from step %d of %d.", resumed.step, steps)
    else:
        resumed = Checkpoint()
        method.prepare()
        copy_from_lead(method.state_dict().values())
    records, phases = resumed.records, method.phases()
    saved_at, leads = time.monotonic(), process_number() == 0
    recording = math.ceil(steps / _RECORDS)
    validating = recording * math.ceil(max(steps / _VALIDATIONS, _LEAST_STEPS_BETWEEN_VALIDATIONS) / recording)

    with progress("Training", steps, resumed.step) as advance:
        for number, (phase, span) in enumerate(zip(phases, spans(phases, steps), strict=True)):
            remaining = range(max(span.start, resumed.step), span.stop)
            if not remaining:
                continue
            if remaining.start == span.start:
                method.before_phase(number)
                copy_from_lead(method.state_dict().values())
            rounds, epoch = round_starts(phase, span), phase.steps_per_epoch
            with Stepper(method, phase, span, remaining.start) as stepper:
                if remaining.start > span.start:
                    stepper.restore(resumed)
                for step in remaining:
                    if step in rounds:
                        method.progress = (step - span.start) / len(span)
                        links = method.before_round()
                        copy_from_lead(method.state_dict().values())  # Machines may round differently.
                        if links is not None and on_links and leads:
                            on_links(step, links)
                    losses = stepper.take(step)
                    done = step + 1
                    if losses and (step % recording == 0 or done == steps):
                        place: Record = {"step": done, "epoch": round(done / epoch, 3), "phase": phase.name}
                        records.append(place | {"learning_rate": stepper.rate} | losses)
                        if validation and leads and (step % validating == 0 or done == steps):
                            records[-1]["validation"] = validation.score(method.current())
                        on_records(records)
                    due = done % max(1, int(epoch)) == 0 or done == span.stop
                    due = due or time.monotonic() - saved_at > _SECONDS_BETWEEN_CHECKPOINTS
                    if due and leads and not stepper.failing:
                        _save(folder, stepper.checkpoint(done, records))
                        saved_at = time.monotonic()
                    advance(1)
    return records


def _save(folder: Path, checkpoint: Checkpoint) -> None:
    with replacing(folder / METRICS) as scratch:
        scratch.write_text("".join(json.dumps(record) + "\n" for record in checkpoint.records), encoding="utf-8")
    save_checkpoint(folder / CHECKPOINT, checkpoint)
