"""A contact sheet, on which a wrong frame offset or stride shows at once as people off centre."""

from collections.abc import Sequence
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from crosscam.core.arrays import spread
from crosscam.core.pictures import read_picture

_TRACKS, _CROPS, _ACROSS = 30, 4, 6
_WIDTH, _HEIGHT, _CAPTION, _GAP = 48, 96, 14, 8


def write_sheet(path: Path, tracks: Sequence[tuple[str, Sequence[Path]]]) -> None:
    """`tracks` are captions with their crops. A spread of them is shown, less any that were deleted."""
    shown = [tracks[at] for at in spread(len(tracks), _TRACKS)]
    cell = (_CROPS * _WIDTH + _GAP, _CAPTION + _HEIGHT + _GAP)
    sheet = Image.new("RGB", (_ACROSS * cell[0], max(1, -(-len(shown) // _ACROSS)) * cell[1]), "white")
    pen, font = ImageDraw.Draw(sheet), ImageFont.load_default_imagefont()
    for place, (caption, crops) in enumerate(shown):
        left, top = place % _ACROSS * cell[0], place // _ACROSS * cell[1]
        pen.text((left, top + 2), caption, "black", font)
        for column, at in enumerate(spread(len(crops), _CROPS)):
            if crops[at].exists():
                crop = read_picture(crops[at]).resize((_WIDTH - 1, _HEIGHT), Image.Resampling.NEAREST)
                sheet.paste(crop, (left + column * _WIDTH, top + _CAPTION))
    sheet.save(path, "JPEG", quality=85)
