"""The settings of linking, which a site remembers."""

from dataclasses import dataclass

from crosscam.core.errors import InputError
from crosscam.site.folder import SiteFolder


@dataclass(frozen=True)
class LinkSettings:
    precision: float = 0.95
    time: bool = True
    window_hours: float = 24.0

    def __post_init__(self) -> None:
        if not 0 < self.precision <= 1:
            raise InputError(f"--precision is {self.precision}. Give a share above 0 and up to 1, such as 0.95.")
        if not self.window_hours > 0:
            raise InputError(f"--window-hours is {self.window_hours}. Give a number above 0.")

    @classmethod
    def of(cls, site: SiteFolder | None, **given: float | bool | None) -> LinkSettings:
        """What is `given` and not None; for the rest, what the site last used; or else the default."""
        remembered = (site and site.recall("link")) or {}
        return cls(**remembered | {name: value for name, value in given.items() if value is not None})
