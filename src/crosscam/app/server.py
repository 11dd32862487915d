"""The page's server: for this machine alone, and only under an address that holds a secret."""

import secrets
import socket
import threading
from base64 import b64encode
from typing import Any, Self

import uvicorn
from pydantic import TypeAdapter, ValidationError, validate_call
from starlette.applications import Starlette
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, Response
from starlette.routing import Route

from crosscam.app.desk import Desk
from crosscam.app.page import render_page
from crosscam.core.errors import BusyError, CrosscamError, InputError

_HOST = "127.0.0.1"
_CHANGES = ("join", "take_out", "undo", "name", "staff", "answer", "link", "forget")
_QUESTIONS = ("contents", "version", "pictures", "lookalikes")
_LARGEST_REQUEST = 40 * 2**20
_HEADERS = {
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "X-Frame-Options": "DENY",
}


class Server:
    """It serves from the moment that it is made until it is closed."""

    def __init__(self, desk: Desk, port: int) -> None:
        try:
            self._socket = socket.create_server((_HOST, port))
        except (OSError, OverflowError) as error:
            raise InputError(f"Cannot listen on --port {port} ({error}). Choose another, or leave it out.") from None
        self._desk, self._token, port = desk, secrets.token_urlsafe(24), self._socket.getsockname()[1]
        self._hosts, self.url = {f"{_HOST}:{port}", f"localhost:{port}"}, f"http://{_HOST}:{port}/{self._token}/"
        self._calls = {name: validate_call(getattr(desk, name)) for name in (*_CHANGES, *_QUESTIONS, "video")}
        app = Starlette(routes=[Route("/{path:path}", self._handle, methods=["GET", "POST"])])
        self._server = uvicorn.Server(uvicorn.Config(app, log_config=None, access_log=False, lifespan="off"))
        self._thread = threading.Thread(target=self._server.run, args=([self._socket],), daemon=True)
        self._thread.start()

    def wait(self) -> None:
        while self._thread.is_alive():
            self._thread.join(1)

    def close(self) -> None:
        self._server.should_exit = True
        self._thread.join()
        self._socket.close()
        self._desk.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def _handle(self, request: Request) -> Response:
        response = await self._respond(request)
        response.headers.update(_HEADERS)
        return response

    async def _respond(self, request: Request) -> Response:
        token, _, action = request.path_params["path"].partition("/")
        own = f"http://{(host := request.headers.get('host'))}"
        # Another site's page can reach this address too, and can give it a name of its own (DNS rebinding).
        if host not in self._hosts or request.headers.get("origin", own) != own:
            return _refusal("This server answers its own page alone.", 403)
        if not secrets.compare_digest(token.encode(), self._token.encode()):
            return _refusal("Open the whole address that crosscam serve printed.", 403)
        if request.method == "GET":
            if request.url.path.endswith(f"{token}/") and not action:
                return HTMLResponse(render_page(None))
            return _refusal("There is nothing here. The address ends with a slash.", 404)
        if not 0 <= int(request.headers.get("content-length", -1)) <= _LARGEST_REQUEST:
            return _refusal("That is too large. Crop the picture first.", 413)
        try:
            if action in ("look", "search"):
                return await run_in_threadpool(self._with_picture, action, await request.body(), request)
            if action not in self._calls:
                return _refusal("There is nothing here.", 404)
            return await run_in_threadpool(self._call, action, await _arguments(request))
        except ValidationError:
            return _refusal("That request is malformed.", 400)
        except (CrosscamError, OSError) as error:
            return _refusal(str(error), 503 if isinstance(error, BusyError) else 409)

    def _call(self, action: str, arguments: dict[str, Any]) -> Response:
        result = self._calls[action](**arguments)
        if action == "video":
            return Response(result[0], headers={"X-Seconds": f"{result[1]} {result[2]}"}, media_type="video/mp4")
        return JSONResponse(self._desk.contents() if action in _CHANGES else result)

    def _with_picture(self, action: str, picture: bytes, request: Request) -> Response:
        if action == "search":
            return JSONResponse(validate_call(self._desk.search)(picture, request.query_params.getlist("box")))  # type: ignore[arg-type]
        jpeg, boxes, trouble = self._desk.look_at(picture)
        return JSONResponse({"jpeg": b64encode(jpeg).decode(), "boxes": boxes, "trouble": trouble})


async def _arguments(request: Request) -> dict[str, Any]:
    return TypeAdapter(dict[str, Any]).validate_json(await request.body())


def _refusal(message: str, status: int) -> Response:
    return JSONResponse({"message": message}, status)
