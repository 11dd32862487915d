"""One file for each training method."""

from typing import Any

from crosscam.core.errors import InputError
from crosscam.methods.mtml import Mtml
from crosscam.methods.track_memory import TrackMemoryMethod
from crosscam.recipes.options import Recipe
from crosscam.training.method import Method

METHODS: dict[str, type[Method[Any]]] = {"mtml": Mtml, "track_memory": TrackMemoryMethod}


def find_method(recipe: Recipe) -> type[Method[Any]]:
    name = recipe.method.get("name")
    if not isinstance(name, str) or name not in METHODS:
        raise InputError(f"The recipe's method.name is {name!r}. Choose from {', '.join(METHODS)}.")
    return METHODS[name]
