"""Learn who is who across cameras from labels that hold only inside each camera.

Names load on first use, so that importing crosscam does not import torch.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from crosscam.core.errors import CrosscamError as CrosscamError
    from crosscam.core.errors import InputError as InputError
    from crosscam.recipes.options import MethodOptions as MethodOptions
    from crosscam.training.encoding import encode as encode
    from crosscam.training.loop import fit as fit
    from crosscam.training.method import Method as Method
    from crosscam.training.method import Phase as Phase
    from crosscam.workflows.demonstration import demo as demo
    from crosscam.workflows.embedding import Embedder as Embedder
    from crosscam.workflows.evaluation import evaluate as evaluate
    from crosscam.workflows.exporting import export as export
    from crosscam.workflows.forgetting import forget as forget
    from crosscam.workflows.indexing import index as index
    from crosscam.workflows.ingestion import ingest as ingest
    from crosscam.workflows.inspection import inspect as inspect
    from crosscam.workflows.linking import link as link
    from crosscam.workflows.live import Live as Live
    from crosscam.workflows.rendering import render as render
    from crosscam.workflows.reporting import report as report
    from crosscam.workflows.running import run as run
    from crosscam.workflows.scoring import score as score
    from crosscam.workflows.searching import Searcher as Searcher
    from crosscam.workflows.searching import search as search
    from crosscam.workflows.serving import serve as serve
    from crosscam.workflows.training import train as train
    from crosscam.workflows.watching import watch as watch

_HOMES = {
    "CrosscamError": "core.errors",
    "Embedder": "workflows.embedding",
    "InputError": "core.errors",
    "Live": "workflows.live",
    "Method": "training.method",
    "MethodOptions": "recipes.options",
    "Phase": "training.method",
    "Searcher": "workflows.searching",
    "demo": "workflows.demonstration",
    "encode": "training.encoding",
    "evaluate": "workflows.evaluation",
    "export": "workflows.exporting",
    "fit": "training.loop",
    "forget": "workflows.forgetting",
    "index": "workflows.indexing",
    "ingest": "workflows.ingestion",
    "inspect": "workflows.inspection",
    "link": "workflows.linking",
    "render": "workflows.rendering",
    "report": "workflows.reporting",
    "run": "workflows.running",
    "score": "workflows.scoring",
    "search": "workflows.searching",
    "serve": "workflows.serving",
    "train": "workflows.training",
    "watch": "workflows.watching",
}

__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module 'crosscam' has no attribute {name!r}")
    return getattr(import_module(f"crosscam.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
