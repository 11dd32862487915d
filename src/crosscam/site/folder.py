"""The folder that `run` fills."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from crosscam.core.files import owning

FORMAT = 1
MANIFEST = "run.json"


@dataclass(frozen=True)
class SiteFolder:
    root: Path

    @classmethod
    def around(cls, index: Path) -> "SiteFolder | None":
        """The folder to which this INDEX belongs, if `run` made it."""
        site = cls(index.resolve().parent)
        return site if site.manifest.is_file() and site.index == index.resolve() else None

    def owned(self) -> AbstractContextManager[None]:
        return owning(self.root, "folder that run made", MANIFEST)

    @property
    def manifest(self) -> Path:
        return self.root / MANIFEST

    @property
    def data(self) -> Path:
        return self.root / "data"

    @property
    def model(self) -> Path:
        return self.root / "model"

    @property
    def next_model(self) -> Path:
        """Where training goes on until it is whole."""
        return self.root / "model-in-training"

    @property
    def index(self) -> Path:
        return self.root / "index"

    @property
    def links(self) -> Path:
        return self.root / "links.csv"

    @property
    def report(self) -> Path:
        return self.root / "report.html"
