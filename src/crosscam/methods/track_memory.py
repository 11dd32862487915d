"""crosscam's own method: contrast against a memory bank of tracklets, which `link`'s method regroups as it learns."""

import math
from collections.abc import Mapping
from dataclasses import replace
from functools import cached_property

import numpy as np
import torch
from pydantic import NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt
from scipy.special import logit
from torch.nn import functional

from crosscam.association.clustering import Against
from crosscam.association.fitting import Fit, fit_cues
from crosscam.association.groups import Groups
from crosscam.association.history import summarise_round
from crosscam.association.metric import Views
from crosscam.association.request import DAY, Request
from crosscam.core.arrays import Ints, best_by, group_pairs, rank_within
from crosscam.core.descriptors import AppearanceFeatures, Descriptors
from crosscam.datasets.batches import Batch, Stream, TrainingCrops
from crosscam.datasets.sampling import CameraSampler
from crosscam.embedding.colours import site_histograms
from crosscam.losses import mask_false_negatives, mask_hardest_negatives, own_camera_contrast, partner_contrast
from crosscam.models.encoder import Encoder, Network
from crosscam.models.history import History
from crosscam.models.history_recorder import HistoryRecorder
from crosscam.models.memory_bank import MemoryBank
from crosscam.models.soup import ModelSoup
from crosscam.recipes.options import MethodOptions, Recipe, Share
from crosscam.training.encoding import encode
from crosscam.training.memory_initialisation import current_vectors, initial_memory
from crosscam.training.method import Method, Phase
from crosscam.training.plan import FORWARD_SHARE
from crosscam.training.schedules import trapezoid

_WARM_UP, _DECAY = 0.05, 0.6
_LEAST_LAP_STEPS = 1000
_EMBEDDED_CROPS = 4096
#: A tracklet that is worth less than this share of a clear crop is never drawn.
_LEAST_WEIGHT = 0.3
#: The log-odds of a link that rests on motion and geometry alone.
_SURE = 2.0


class TrackMemoryOptions(MethodOptions):
    temperature: PositiveFloat = 0.06
    #: Taken off the cosine of every track in a crop's own group.
    margin: NonNegativeFloat = 0.15
    #: So many of a crop's hardest negatives are masked: they may be that person, not yet linked.
    spared: NonNegativeInt = 0
    #: The memory bank's momentum.
    keep: Share = 0.5
    #: The weight of the loss towards linked tracks, against that inside a camera.
    partner_weight: NonNegativeFloat = 2.0
    #: How many times tracks are regrouped; 0 for no association.
    rounds: NonNegativeInt = 12
    #: How probable a link must be, at the start of training and at its end. Early ones are few and teach
    #: much, so doubtful ones are let in. Later they would only be learned by heart.
    link_chances: tuple[Share, Share] = (0.05, 0.5)
    #: The same for a link between groups that share a camera. Nothing bounds such groups, so it starts stricter.
    revisit_chance: Share = 0.35
    #: Groups that are one person with this probability are not pushed apart, though they are not linked; 0 for never.
    doubt_chance: Share = 0
    #: For this share of training, only motion and geometry make links. Among a few people, a link
    #: that weak vectors got wrong would join two of them for good.
    cautious_share: Share = 0
    #: Whether each round embeds crops, which is sharper than the memory, and affordable on a small site.
    embed_anew: bool = False
    #: A run of fewer epochs reads the memory all the same, since it gains more from the steps that this saves.
    least_anew_epochs: NonNegativeFloat = 0
    #: Fresh vectors need fewer rounds than the memory does, and each costs more.
    most_anew_rounds: PositiveInt = 6
    #: Whether association may use the crops' times.
    time: bool = True
    #: A long run becomes a model soup, of runs of at least this many epochs; 0 for never.
    lap_epochs: NonNegativeFloat = 0


class TrackMemoryMethod(Method[TrackMemoryOptions]):
    Options = TrackMemoryOptions
    #: For each tracklet: its pseudo-label; a coarser one, which takes in the doubtful links too; and its camera.
    groups: torch.Tensor
    probable: torch.Tensor
    cameras: torch.Tensor
    #: Each crop's tracklet.
    tracklets: torch.Tensor

    def __init__(self, encoder: Encoder, crops: TrainingCrops, recipe: Recipe) -> None:
        super().__init__(encoder, crops, recipe)
        self.memory = MemoryBank(len(crops.pieces), encoder.width)
        self.register_buffer("groups", torch.tensor(crops.pieces.tracks))
        self.register_buffer("probable", torch.tensor(crops.pieces.tracks))
        self.register_buffer("cameras", torch.from_numpy(crops.pieces.cameras), persistent=False)
        self.register_buffer("tracklets", torch.from_numpy(crops.tracklets), persistent=False)
        self.recorder = HistoryRecorder(len(crops.sightings))
        self.register_load_state_dict_pre_hook(_upgrade_checkpoint)  # type: ignore[no-untyped-call]
        self.soup: ModelSoup | None = None
        self._draws, self._anew = 0.0, self._embeds_anew(0)

    def camera_stream(self) -> Stream:
        """Tracklets take the place of tracks, which may pass from one person to another."""
        crops, own = self.crops, np.unique(self.crops.cameras[self.crops.sets == 0])
        drawn = crops.pieces.weights >= min(_LEAST_WEIGHT, float(np.median(crops.pieces.weights)))
        drawn |= np.bincount(crops.pieces.cameras, drawn)[crops.pieces.cameras] < 2
        return self.stream(CameraSampler(crops.tracklets, crops.pieces.cameras, self.recipe.sampler, own, drawn))

    def _embeds_anew(self, steps: int) -> bool:
        return self.options.embed_anew and steps >= self._least_anew_steps

    @property
    def _least_anew_steps(self) -> int:
        return math.ceil(self.options.least_anew_epochs * self.camera_stream().steps_per_epoch)

    def _rounds(self, anew: bool) -> int:
        return min(self.options.rounds, self.options.most_anew_rounds) if anew else self.options.rounds

    def affordable(self, steps: int) -> int:
        if self._anew or not self._embeds_anew(steps):
            return steps
        cost = FORWARD_SHARE * self._rounds(anew=True) * len(self._described) / self.camera_stream().sampler.batch_size
        return max(steps - round(cost), self._least_anew_steps - 1)

    def plan(self, steps: int) -> None:
        """Only fine-tunings can be averaged, and only camera norm estimates its statistics anew for their mean."""
        self._anew = self._embeds_anew(steps)
        encoder, epochs = self.recipe.encoder, self.options.lap_epochs
        if epochs and encoder.weights != "random" and encoder.norm == "camera":
            count = int(steps / max(epochs * self.camera_stream().steps_per_epoch, _LEAST_LAP_STEPS))
            self.soup = ModelSoup(self.encoder, count) if count > 1 else None
        shown = steps / len(self.phases()) * self.camera_stream().sampler.batch_size
        self._draws = shown / len(self.groups)

    def phases(self) -> list[Phase]:
        streams, schedule = {"crops": self.camera_stream()}, trapezoid(_WARM_UP, _DECAY)
        names = [f"lap {number + 1}" for number in range(self.soup.count)] if self.soup else ["training"]
        rounds = self._rounds(self._anew)
        return [Phase(name, 1, streams, self.recipe.optimizer, schedule, rounds=rounds) for name in names]

    def before_training(self) -> None:
        self.memory.vectors.copy_(initial_memory(self.encoder, self.crops, self.crops.tracklets))

    def before_phase(self, number: int) -> None:
        """Each run of a soup forgets the pseudo-labels too, so that each makes mistakes of its own."""
        if self.soup and number:
            self.soup.start_again()
            self.recorder.restart()
            self.groups.copy_(torch.from_numpy(self.crops.pieces.tracks))
            self.before_training()

    @cached_property
    def _described(self) -> Ints:
        """The rows that association sees. To embed anew, each tracklet gives its clearest in turn, until enough."""
        crops = self.crops
        order = np.lexsort((np.random.default_rng(0).random(len(crops)), -crops.quality))
        order = order[np.argsort(rank_within(crops.tracklets[order]), kind="stable")]
        return np.sort(order[: max(_EMBEDDED_CROPS, len(crops.pieces))] if self.options.embed_anew else order)

    @cached_property
    def _colours(self) -> Descriptors:
        crops, rows = self.crops, self._described
        histograms = site_histograms(crops.pixels, crops.cameras, crops.quality, rows)
        return Descriptors.of(histograms, crops.tracklets[rows], crops.quality[rows])

    def _descriptors(self) -> Descriptors:
        crops, rows = self.crops, self._described
        if self._anew:
            vectors = current_vectors(self.encoder, crops, rows)
            return Descriptors.of([vectors], crops.tracklets[rows], crops.quality[rows])
        vectors = self.memory.vectors.cpu().numpy()
        return replace(self._colours, means=vectors, samples=vectors[self._colours.tracklets], varied=False)

    def before_round(self) -> Ints | None:
        options, pieces = self.options, self.crops.pieces
        cautious = self.progress < options.cautious_share
        # Where embedding anew is affordable, so is fitting from the start, which inherits no mistake.
        earlier = Groups.of(self.groups.cpu().numpy()) if self.progress and not self._anew else None
        views = Views.of(
            AppearanceFeatures(self._descriptors(), self._colours), pieces, trained_here=earlier is not None
        )
        fit = fit_cues(pieces, views, Request(options.time), earlier)
        groups = _sure_groups(fit) if cautious else self._likely_groups(fit)
        self.recorder.note(summarise_round(fit, groups, fresh=self._anew))
        self.groups.copy_(torch.from_numpy(groups.labels))
        if options.doubt_chance:
            self.probable.copy_(torch.from_numpy(fit.cluster(fit.start, _log_odds(options.doubt_chance))[0].labels))
        return group_pairs(groups.labels[best_by(pieces.tracks, pieces.weights)])

    def _likely_groups(self, fit: Fit) -> Groups:
        least = _log_odds(np.interp(self.progress, (0, 1), self.options.link_chances))
        stricter = _log_odds(self.options.revisit_chance) - least
        return fit.cluster(fit.start, least, prior=replace(fit.prior, revisit=fit.prior.revisit - stricter))[0]

    def losses(self, batches: Mapping[str, Batch]) -> dict[str, torch.Tensor]:
        encoded, options = encode(self.encoder, batches["crops"]), self.options
        vectors, tracks = functional.normalize(encoded.features), self.tracklets[encoded.rows]
        same = self.groups[tracks, None] == self.groups
        logits = (self.memory(vectors) - options.margin * same) / options.temperature
        logits = mask_hardest_negatives(logits, same, options.spared)
        if options.doubt_chance:
            logits = mask_false_negatives(logits, self._doubtful(tracks, same))
        inside = own_camera_contrast(logits, same, self.cameras[tracks, None] == self.cameras)
        across = partner_contrast(logits, same, same.scatter(1, tracks[:, None], False))
        self._seen = (tracks, vectors.detach())
        return {"own_camera": inside.mean(), "partners": options.partner_weight * across.mean()}

    def _doubtful(self, tracks: torch.Tensor, same: torch.Tensor) -> torch.Tensor:
        """(crops, tracklets): false-negative masking. In a camera where they are not found, anyone may be them."""
        cameras = functional.one_hot(self.cameras).float()
        unfound = (same.float() @ cameras == 0)[:, self.cameras]
        return (unfound | (self.probable[tracks, None] == self.probable)) & ~same

    def after_step(self) -> None:
        self.memory.update(*self._seen, self.options.keep)

    def classes(self) -> Ints:
        return np.asarray(self.groups[self.tracklets].cpu())

    def history(self) -> History | None:
        return self.recorder.history(self._draws, DAY)

    def result(self) -> Network:
        if self.soup:
            self.soup.finish()
            self.soup = None
        return self.encoder


def _upgrade_checkpoint(_: object, state: dict[str, torch.Tensor], *__: object) -> None:
    """From MODEL format 3, which has other names for some of the state, and no `probable`."""
    for name in [name for name in state if name.startswith(("ledger.", "laps."))]:
        state[name.replace("ledger.", "recorder.").replace("moments", "dates").replace("laps.", "soup.")] = state.pop(
            name
        )
    state.setdefault("probable", state["groups"])


def _sure_groups(fit: Fit) -> Groups:
    """Appearance and transit times may speak against a link, but not for one."""
    vetoes = {name: Against(fit.cues[name]) for name in ("appearance", "transit")}
    return fit.agglomerate(fit.start, fit.candidates, _SURE, **vetoes)[0]


def _log_odds(probability: float) -> float:
    return float(logit(np.clip(probability, 1e-4, 1 - 1e-4)))
