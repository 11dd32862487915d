"""The page: one template with its style and scripts, which either holds a site's contents or asks a server for them."""

from base64 import b64encode
from pathlib import Path
from typing import Any

import pyarrow as pa
from jinja2 import Environment, PackageLoader

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath
from crosscam.gallery.store import Index
from crosscam.gallery.thumbnails import read_thumbnails


def render_page(data: dict[str, Any] | None) -> str:
    return render_template("report.html", data=data)


def render_template(name: str, **values: object) -> str:
    environment = Environment(loader=PackageLoader("crosscam.app", "."), autoescape=True)
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    return environment.get_template(name).render(values)


def page_path(path: StrPath, option: str) -> Path:
    """Refusing any other ending keeps a slip from overwriting data."""
    if Path(path).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{option} is {path}. Name a file that ends in .html.")
    return Path(path)


def pictures_of(held: Index, links: pa.Table) -> list[list[str]]:
    """Up to three thumbnails for each row, in Base64."""
    return [[b64encode(jpeg).decode() for jpeg in jpegs] for jpegs in read_thumbnails(held, links)]
