"""`serve`."""

from crosscam.app.desk import Desk
from crosscam.app.server import Server
from crosscam.core.files import StrPath
from crosscam.site.folder import index_in


def serve(site: StrPath, *, port: int = 0, device: str | None = None) -> Server:
    """Serve the page of a SITE, or an INDEX, on 127.0.0.1 until the result is closed. Its `url` holds a secret."""
    return Server(Desk(index_in(site).resolve(), device), port)
