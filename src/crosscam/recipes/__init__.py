"""Typed training options, and the TOML files that name sets of them."""

import re
import tomllib
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, get_args

from pydantic import ValidationError

from crosscam.core.errors import InputError
from crosscam.core.files import StrPath, read_text
from crosscam.recipes.options import Options, Recipe

_BUILT_IN = {path.stem: path for path in sorted(Path(__file__).parent.glob("*.toml"))}
_SMALL_SITE_TRACKS, _FEW_TRACKS = 1500, 500


def load_recipe(
    recipe: StrPath,
    settings: Mapping[str, object] | None = None,
    tracks: int | None = None,
    footage: bool = False,
    transformer: bool = False,
) -> Recipe:
    """A built-in recipe or a TOML file, with `settings` such as {"optimizer.rate": 0.01} laid over it.

    A file's table [small_site] replaces that file's own values where the site has under 1,500 `tracks`, and its table
    [large_site] elsewhere. Then [small_footage] does where it has under 500, cut from `footage`; [transformer] for such
    a backbone; and [untrained] where the settings ask for no steps.
    """
    untrained = (settings or {}).get("steps") == 0
    small, few = (not untrained and tracks is not None and tracks < most for most in (_SMALL_SITE_TRACKS, _FEW_TRACKS))
    cases = {"small_site": small, "large_site": not small, "small_footage": few and footage}
    cases |= {"transformer": transformer, "untrained": untrained}
    return with_settings(_read(recipe, cases), settings or {}, f"The recipe {recipe}")


def with_settings(values: dict[str, Any], settings: Mapping[str, object], origin: str) -> Recipe:
    changes: dict[str, Any] = {}
    for key, value in settings.items():
        for part in reversed(key.split(".")):
            value = {part: value}
        changes = _merged(changes, value)
    return check_options(Recipe, _extended(values, changes), origin)


def built_in_names() -> list[str]:
    return list(_BUILT_IN)


def is_built_in(recipe: StrPath) -> bool:
    return str(recipe) in _BUILT_IN


def differences(earlier: dict[str, Any], now: dict[str, Any]) -> list[str]:
    """The dotted keys of `now` that had another value."""
    changed = []
    for key, value in now.items():
        if isinstance(value, dict) and isinstance(earlier.get(key), dict):
            changed += [f"{key}.{inner}" for inner in differences(earlier[key], value)]
        elif earlier.get(key) != value:
            changed.append(key)
    return changed


def parse_settings(assignments: Iterable[str]) -> dict[str, object]:
    """Read KEY=VALUE, where VALUE is TOML or else plain text."""
    settings: dict[str, object] = {}
    for assignment in assignments:
        key, equals, value = assignment.partition("=")
        if not equals:
            raise InputError(f"--set {assignment}: write KEY=VALUE, such as optimizer.rate=0.01.")
        try:
            settings[key.strip()] = tomllib.loads(f"value = {value}")["value"]
        except tomllib.TOMLDecodeError:
            settings[key.strip()] = value.strip()
    return settings


def check_options[OptionsT: Options](kind: type[OptionsT], values: object, origin: str, prefix: str = "") -> OptionsT:
    """Validate, turning the first failure into a sentence that names the key."""
    try:
        return kind.model_validate(values)
    except ValidationError as error:
        failure = error.errors()[0]
    key = prefix + ".".join(map(str, failure["loc"]))
    if failure["type"] != "extra_forbidden":
        # An address may hold a password.
        hidden = failure["type"] == "missing" or "url" in key or re.search("://|@", shown := repr(failure["input"]))
        given = "" if hidden else f" is {shown}"
        raise InputError(f"{origin}: {key}{given}. {failure['msg']}.")
    section: Any = kind
    for part in failure["loc"][:-1]:
        # Inside a list or a table of sections, `part` is a place or a name.
        section = get_args(section)[-1] if get_args(section) else section.model_fields[part].annotation
    known = ", ".join(field.alias or name for name, field in section.model_fields.items())
    raise InputError(f"{origin}: there is no option {key}. Choose from {known}.")


def read_toml(path: Path) -> dict[str, Any]:
    try:
        return tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{path} is not valid TOML: {error}. Correct that line.") from None


def _read(recipe: StrPath, cases: dict[str, bool]) -> dict[str, Any]:
    path = _BUILT_IN.get(str(recipe), Path(recipe))
    if not path.is_file():
        raise InputError(f"There is no recipe {recipe}. Give a TOML file, or one of {', '.join(_BUILT_IN)}.")
    values = read_toml(path)
    for case, applies in cases.items():
        if not isinstance(table := values.pop(case, {}), dict):
            raise InputError(f"{path}: {case} must be a table of settings, such as encoder.stride = 8.")
        values = dict(_merged(values, table if applies else {}))
    if (base := values.pop("extends", None)) is None:
        return values
    if str(base) not in _BUILT_IN:
        raise InputError(f"{path}: cannot extend {base!r}. Choose from {', '.join(_BUILT_IN)}.")
    return _extended(_read(base, cases), values)


def _extended(base: dict[str, Any], over: dict[str, Any]) -> dict[str, Any]:
    """One method's options mean nothing to another, so naming another drops them."""
    match base, over:
        case {"method": {"name": old}}, {"method": {"name": new}} if old != new:
            base = base | {"method": {}}
    if "epochs" in over:
        base = base | {"most_steps_per_track": None}
    return dict(_merged(base, over))


def _merged(base: Any, over: Any) -> Any:
    if not (isinstance(base, dict) and isinstance(over, dict)):
        return over
    return base | {key: _merged(base.get(key), value) for key, value in over.items()}
