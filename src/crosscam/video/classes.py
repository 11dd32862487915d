"""Which of a track file's classes is the person."""

from pathlib import Path

from crosscam.core.errors import InputError

PERSON_NAMES = ("person", "pedestrian", "people", "human")


#: A file that has only these shows nobody. Any other name might be the user's own for a person.
_OTHER_NAMES = frozenset(
    "car truck bus van vehicle motorcycle motorbike bicycle bike train boat dog cat bird chair bench bag backpack "  # noqa: SIM905
    "handbag suitcase umbrella face roadsign road_sign dontcare".split()
)


def person_labels(labels: list[str], person_class: int | str | None, origin: Path) -> list[str]:
    """Which of these names of classes mean a person."""
    wanted = PERSON_NAMES if person_class is None else (str(person_class).lower(),)
    found = [label for label in labels if label.lower() in wanted]
    if not (found or (labels and person_class is None and _OTHER_NAMES.issuperset(map(str.lower, labels)))):
        raise InputError(
            f"{origin} has no label {wanted[0]!r}; found {', '.join(map(repr, labels[:10])) or 'none'}. "
            "Set person_class in site.toml."
        )
    return found
