"""The steps of one phase. All their randomness derives from the seed and the step."""

from itertools import islice
from typing import Any

import numpy as np
import torch

from crosscam.core.errors import DivergedError
from crosscam.datasets.batches import Batch
from crosscam.models.encoder import norm_layers
from crosscam.runtime.devices import fast_dtype
from crosscam.runtime.processes import average, process_count
from crosscam.training.checkpoints import Checkpoint, Record
from crosscam.training.method import Method, Phase
from crosscam.training.optimizers import build_optimizers

_SAMPLING, _AUGMENTING = 0, 1
_PATIENCE = 20


class Stepper:
    """Takes the steps in `span`, in order, from `first` on."""

    def __init__(self, method: Method[Any], phase: Phase, span: range, first: int) -> None:
        self._method, self._phase, self._span = method, phase, span
        self._frozen = [each for part in phase.frozen for each in part.parameters() if each.requires_grad]
        self._device = method.encoder.device
        self._names: dict[torch.Tensor, str] = {each: name for name, each in method.named_parameters()}
        self._failures = 0
        #: `optimizer.rate` as the schedule scaled it at the last step.
        self.rate = 0.0
        self._ahead: tuple[int, dict[str, Batch]] | None = None
        full, epochs = phase.optimizer.full_rate_epochs, int(len(span) / phase.steps_per_epoch)
        self._rate_share = full / epochs if 0 < full < epochs else 1.0
        self._optimizers = build_optimizers(method, phase.optimizer)
        self._scaler = torch.amp.GradScaler(self._device.type, enabled=fast_dtype(self._device) == torch.float16)
        self._rows = {
            name: islice(stream.sampler.batches(self._rng(_SAMPLING, span.start, at)), first - span.start, None)
            for at, (name, stream) in enumerate(phase.streams.items())
        }

    def __enter__(self) -> Stepper:
        self._method.train()
        for parameter in self._frozen:
            parameter.requires_grad_(False)
        return self

    def __exit__(self, *_: object) -> None:
        self._method.zero_grad()
        for parameter in self._frozen:
            parameter.requires_grad_(True)

    def checkpoint(self, step: int, records: list[Record]) -> Checkpoint:
        states = {self._names[each]: state for optimizer in self._optimizers for each, state in optimizer.state.items()}
        return Checkpoint(step, self._method.state_dict(), states, self._scaler.state_dict(), records)

    def restore(self, checkpoint: Checkpoint) -> None:
        for optimizer in self._optimizers:
            for each in (parameter for group in optimizer.param_groups for parameter in group["params"]):
                for key, value in checkpoint.optimizer.get(self._names[each], {}).items():
                    # Fused optimisers walk a parameter and its state in memory order, and files hold no layout.
                    like = torch.empty_like(each if value.shape == each.shape else value, device=each.device)
                    optimizer.state[each][key] = like.copy_(value)
        if checkpoint.scaler:
            self._scaler.load_state_dict(checkpoint.scaler)

    def _rng(self, *key: int) -> np.random.Generator:
        return np.random.default_rng([self._method.recipe.seed, *key])

    def _load(self, step: int) -> tuple[int, dict[str, Batch]]:
        rng, streams = self._rng(_AUGMENTING, step), self._phase.streams.items()
        seed = int(rng.integers(2**63))
        done = step - self._span.start
        return seed, {name: stream.load(next(self._rows[name]), done, rng, self._device) for name, stream in streams}

    def take(self, step: int) -> dict[str, float]:
        """The loss terms, or nothing if the step was dropped because it was not finite."""
        seed, batches = self._ahead or self._load(step)
        torch.manual_seed(seed)
        self._method.progress = (step - self._span.start + 0.5) / len(self._span)
        share = self._rate_share * self._phase.schedule(self._method.progress)
        for group in (group for optimizer in self._optimizers for group in optimizer.param_groups):
            group["lr"] = group["full_rate"] * share
        self.rate = self._phase.optimizer.rate * share

        terms = self._method.losses(batches)
        for parameter in self._names:
            parameter.grad = None
        stacked = torch.stack(list(terms.values()))
        self._scaler.scale(stacked.sum()).backward()
        if process_count() > 1:
            self._average()
        for optimizer in self._optimizers:
            self._scaler.unscale_(optimizer)
        gradients = [each.grad for each in self._names if each.grad is not None]
        checked = torch.cat([stacked, torch.nn.utils.get_total_norm(gradients)[None]])
        self._ahead = self._load(step + 1)  # While a GPU is still at work on this step.
        *values, gradient = checked.tolist()
        losses = dict(zip(terms, values, strict=True))

        if broken := [name for name, value in (losses | {"gradient": gradient}).items() if not np.isfinite(value)]:
            self._drop(step, broken[0])
            losses = {}
        else:
            for optimizer in self._optimizers:
                self._scaler.step(optimizer)
            self._method.after_step()
            self._failures = 0
        self._scaler.update()
        return losses

    def _average(self) -> None:
        """Running statistics too, so that the lead's checkpoint holds the state of every process."""
        learned = [each for each in self._method.parameters() if each.requires_grad]
        for each in learned:
            if each.grad is None:  # A spare process has run no backbone.
                each.grad = torch.zeros_like(each)
        statistics = [buffer for layer in norm_layers(self._method).values() for buffer in layer.buffers()]
        shared = [*(each.grad for each in learned), *statistics]
        average([each for each in shared if each is not None and each.is_floating_point()])

    @property
    def failing(self) -> bool:
        return self._failures > 0

    def _drop(self, step: int, term: str) -> None:
        for layer in norm_layers(self._method).values():
            if not all(buffer.isfinite().all() for buffer in layer.buffers()):
                layer.reset_running_stats()
        self._failures += 1
        if self._failures >= min(_PATIENCE, len(self._span)):
            raise DivergedError(
                f"Training stopped at step {step + 1}: the term {term!r} was not finite {self._failures} times "
                "running. The last good checkpoint is kept. Try a lower optimizer.rate, with another --out."
            )
