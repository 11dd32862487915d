"""The folder that `run` fills."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from crosscam.core.files import StrPath, read_manifest, write_json
from crosscam.core.transactions import Change, owning, recover
from crosscam.gallery import manifest

FORMAT = 2
FORMATS = range(1, FORMAT + 1)
MANIFEST = "run.json"


def index_in(path: StrPath) -> Path:
    """The INDEX that a user means, since its SITE serves as well."""
    site = SiteFolder(Path(path))
    return site.index if site.manifest.is_file() else site.root


@dataclass(frozen=True)
class SiteFolder:
    root: Path

    @classmethod
    def around(cls, index: Path) -> SiteFolder | None:
        """The folder to which this INDEX belongs, if `run` made it."""
        site = cls(index.resolve().parent)
        return site if site.manifest.is_file() and site.index == index.resolve() else None

    @classmethod
    def holding(cls, model: Path) -> SiteFolder | None:
        """The site that this is, or whose MODEL it is."""
        sites = (cls(model), cls(model.resolve().parent))
        return next(
            (
                each
                for each in sites
                if each.manifest.is_file() and model.resolve() in (each.root.resolve(), each.model)
            ),
            None,
        )

    def is_at(self, path: StrPath) -> bool:
        return self.manifest.is_file() and Path(path).resolve() == self.root.resolve()

    def owned(self) -> AbstractContextManager[None]:
        return owning(self.root, "folder that run made", MANIFEST)

    def recall(self, key: str) -> Any:
        """What `remember` was last given under this key, or None."""
        return self._manifest().get(key)

    def remember(self, key: str, value: object, change: Change | None = None) -> None:
        """At once, or as part of a `change` to the site."""
        if (fields := self._manifest() | {"format": FORMAT, key: value}) != self._manifest():
            write_json(change.put(MANIFEST) if change else self.manifest, fields)

    @property
    def has_index(self) -> bool:
        recover(self.index)
        return (self.index / manifest.MANIFEST).exists()

    def _manifest(self) -> dict[str, Any]:
        return read_manifest(self.manifest, "run folder", FORMATS) if self.manifest.exists() else {}

    @property
    def manifest(self) -> Path:
        return self.root / MANIFEST

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def journal(self) -> Path:
        """What `Live` has seen, until that is saved."""
        return self.root / ".live"

    @property
    def model(self) -> Path:
        return self.root / "model"

    @property
    def next_model(self) -> Path:
        """Where training goes on until it is whole."""
        return self.root / "model-in-training"

    @property
    def borrowed_model(self) -> Path:
        """A MODEL from elsewhere, from which every retraining starts."""
        return self.root / "borrowed-model"

    @property
    def recipe(self) -> Path:
        """A copy of the user's recipe file, for when the model must be made again."""
        return self.root / "model-recipe.toml"

    @property
    def tracks(self) -> Path:
        return self.root / "tracks"

    @property
    def index(self) -> Path:
        return self.root / "index"

    @property
    def links(self) -> Path:
        return self.root / "links.csv"

    @property
    def people(self) -> Path:
        return self.root / "people.csv"

    @property
    def visits(self) -> Path:
        return self.root / "visits.csv"

    @property
    def report(self) -> Path:
        return self.root / "report.html"


@contextmanager
def owning_index(path: StrPath) -> Iterator[tuple[Path, SiteFolder | None]]:
    """Be the only writer of an INDEX that exists, and of its SITE if it has one. `path` names either."""
    folder = index_in(path)
    recover(folder)
    read_manifest(folder / manifest.MANIFEST, "INDEX", manifest.FORMATS)
    site = SiteFolder.around(folder)
    with site.owned() if site else nullcontext(), owning(folder, "INDEX", manifest.MANIFEST):
        yield folder, site
