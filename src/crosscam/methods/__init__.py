"""One file for each training method."""

import importlib.util
import pkgutil
import sys
from pathlib import Path
from typing import Any

from crosscam.core.errors import InputError
from crosscam.methods.ecn import Ecn
from crosscam.methods.epcsl import Epcsl
from crosscam.methods.mtml import Mtml
from crosscam.methods.supervised import Supervised
from crosscam.methods.track_memory import TrackMemoryMethod
from crosscam.methods.utal import Utal
from crosscam.recipes.options import Recipe
from crosscam.training.method import Method

METHODS: dict[str, type[Method[Any]]] = {
    "ecn": Ecn,
    "epcsl": Epcsl,
    "mtml": Mtml,
    "supervised": Supervised,
    "track_memory": TrackMemoryMethod,
    "utal": Utal,
}


def find_method(recipe: Recipe) -> type[Method[Any]]:
    """A built-in method, or the user's own. Only a recipe given to `train` comes here, never a MODEL's."""
    name = recipe.method.get("name")
    found = METHODS.get(name) or _import(name) if isinstance(name, str) else None
    if not (isinstance(found, type) and issubclass(found, Method)):
        raise InputError(
            f"The recipe's method.name is {name!r}. Choose from {', '.join(METHODS)}, "
            "or name a subclass of crosscam.Method as FILE.py:Class or module:Class."
        )
    return found


def _import(name: str) -> object:
    home, _, attribute = name.rpartition(":")
    try:
        if not home.endswith(".py"):
            return pkgutil.resolve_name(name) if home else None
        spec = importlib.util.spec_from_file_location(f"crosscam_method_{Path(home).stem}", home)
        assert spec is not None
        assert spec.loader is not None
        module = sys.modules[spec.name] = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return getattr(module, attribute)
    except (ImportError, AttributeError, ValueError, FileNotFoundError) as error:
        raise InputError(f"Cannot load the method {name} ({error}). Correct method.name.") from None
