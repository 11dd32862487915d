"""`index`."""

from pathlib import Path

from crosscam.core.crops import SPLITS
from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.datasets import open_data
from crosscam.datasets.ingested import Ingested
from crosscam.runtime.devices import choose_device
from crosscam.runtime.processes import join_processes
from crosscam.site.folder import index_in
from crosscam.site.indexing import Indexing, update_index


def index(
    model: StrPath,
    data: StrPath,
    out: StrPath,
    *,
    split: str | None = None,
    recalibrate: bool = False,
    device: str | None = None,
) -> Indexing:
    """Embed DATA's crops into the INDEX at `out`, which is made or added to.

    A camera's statistics follow its first hundred tracks, and are then frozen. `recalibrate` estimates all anew, and
    embeds every crop again.
    """
    given = open_data(data)
    if split is not None:
        held = ["train"] if isinstance(given, Ingested) else [name for name in SPLITS if given.in_split(name).any()]
        if split not in held:
            raise InputError(f"{data} has no crop in the split {split!r}. Choose from {', '.join(held)}.")
        given = given if isinstance(given, Ingested) else given.take(given.in_split(split))
    return update_index(Path(model), given, index_in(out), join_processes(choose_device(device)), recalibrate)
