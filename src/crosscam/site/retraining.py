"""Training a site's next model, and judging whether it should replace the present one."""

import shutil
import time
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch

from crosscam.core.clips import ClipRecord, sources_of
from crosscam.core.crops import Crops
from crosscam.core.files import StrPath
from crosscam.core.progress import log
from crosscam.models.folder import load_model
from crosscam.models.history import Histories, read_history
from crosscam.models.imported import takes_pictures
from crosscam.site.folder import SiteFolder
from crosscam.site.model_check import choose_witnesses, compare
from crosscam.site.models import Provenance
from crosscam.training.choosing import choose_recipe
from crosscam.training.continuing import Parent
from crosscam.training.method import Method
from crosscam.training.session import OtherRunError, Training, train_on
from crosscam.training.sets import why_untrainable

#: On under this share of the old model's tracks, and under so many, the check would reward learning them by heart.
_LEAST_SHARE, _PLENTY_TRACKS = 1 / 3, 500


@dataclass(frozen=True)
class Outcome:
    training: Training | None
    #: Whether `next_model` holds a model that should replace the site's.
    better: bool
    notes: list[str]


@dataclass(frozen=True)
class Trainer:
    site: SiteFolder
    #: The records, by id, of the clips that the crops come from.
    clips: dict[str, ClipRecord]
    recipe: StrPath
    kind: type[Method[Any]]
    minutes: float | None
    use_time: bool
    device: torch.device

    def train(self, crops: Crops, checked: bool) -> Outcome:
        """If `checked`, the new model must be no worse than the site's."""
        site, chosen = self.site, crops.take(crops.in_split("train"))
        reason = why_untrainable(chosen)
        if not site.model.exists():
            return Outcome(self._fit(crops if reason else chosen, untrainable=bool(reason)), True, [])
        if reason:
            return Outcome(None, False, [f"The old model was kept, since there is nothing to learn from: {reason}"])
        if not (checked and takes_pictures(load_model(site.model, torch.device("cpu")).encoder)):
            return Outcome(self._fit(chosen), True, [])
        then, now = Provenance.of(site.model).tracks, len(chosen.first_rows)
        if then and now < min(_LEAST_SHARE * then, _PLENTY_TRACKS):
            return Outcome(
                None,
                False,
                [f"The old model was kept, since it learned from {then:,} tracks, and only {now:,} are left."],
            )
        return self._train_and_compare(chosen.with_contents())

    def _train_and_compare(self, crops: Crops) -> Outcome:
        site = self.site
        witnesses, held_out = choose_witnesses(crops, ~Histories.of(read_history(site.model), crops).trained)
        training = self._fit(crops.take(~(held_out & witnesses[crops.tracks])))
        old, new = (load_model(each, self.device).encoder for each in (site.model, site.next_model))
        if check := compare(old, new, crops, witnesses):
            scores = f"tells this site's people apart {check.new:.1%} of the time, and the old one {check.old:.1%}"
            better = not check.worse
            note = (
                f"The new model {scores}."
                if better
                else f"The old model was kept, since the new one is worse: it {scores}."
            )
        else:  # The one that has seen more is taken to be better.
            better = (Provenance.of(site.model).tracks or np.inf) <= len(crops.first_rows)
            outcome = "The new model was taken" if better else "The old model was kept"
            note = f"{outcome} unchecked: the site has too few tracks to compare the two."
        if not better:
            shutil.rmtree(site.next_model)
        return Outcome(training, better, [note])

    def _fit(self, crops: Crops, untrainable: bool = False) -> Training:
        """Into `site.next_model`. Where nothing can be learned, that holds the first weights."""
        site, minutes = self.site, None if untrainable else self.minutes
        parent = Parent.load(site.borrowed_model) if site.borrowed_model.exists() else None
        asked: dict[str, object] = parent.settings({}) if parent else {}
        if not self.use_time and "time" in self.kind.Options.model_fields:
            asked["method.time"] = False
        if untrainable:
            asked["steps"] = 0

        def train() -> Training:
            started = time.monotonic()
            recipe = choose_recipe(self.recipe, asked, crops, minutes, site.next_model, self.device)
            return train_on(crops, site.next_model, self.kind, recipe, minutes, self.device, started, parent=parent)

        try:
            training = train()
        except OtherRunError:
            log.info("The data or settings have changed since training was interrupted, so it starts again.")
            shutil.rmtree(site.next_model)
            training = train()
        Provenance(sources_of(crops, self.clips), 0 if untrainable else len(crops.first_rows)).save(site.next_model)
        return replace(training, model=site.model)
