"""What the columns of a track file hold, by their names."""

import re
from collections.abc import Sequence

#: For each role, its usual names without separators. An earlier one wins: MOT's own header has both bb_left and x.
_NAMES = {
    "frame": "frame frameid frameidx frameindex framenumber framenum frameno framenr framecount fn fid f imageid image",
    "id": "trackid trackerid trackingid track tracker tid objectid objid targetid personid pedid pid identity id",
    "left": "left xmin minx x0 x1 xtl tlx topleftx xleft leftx l x",
    "top": "top ymin miny y0 y1 ytl tly toplefty ytop topy t y",
    "right": "right xmax maxx x2 xbr brx bottomrightx xright rightx r",
    "bottom": "bottom ymax maxy y2 ybr bry bottomrighty ybottom bottomy b",
    "centre_x": "cx xc xcenter xcentre centerx centrex xmid midx centroidx",
    "centre_y": "cy yc ycenter ycentre centery centrey ymid midy centroidy",
    "width": "width w",
    "height": "height h",
    "class_name": "classname labelname categoryname name",
    "class": "classid cls clsid class classidx classindex categoryid category label labelid type objecttype",
    "score": "confidence conf score notignored flag mark",
    "visibility": "visibility visible vis",
}
_DECORATION = re.compile(r"^(?:boundingbox|bbox|bb(?=.)|box|rect)|(?:px|pixels?|normali[sz]ed|norm|rel)$")

#: A role's column, counted from 0.
Roles = dict[str, int]

MOT: Roles = {role: place for place, role in enumerate(("frame", "id", "left", "top", "width", "height"))}
KITTI: Roles = {"frame": 0, "id": 1, "class": 2, "left": 6, "top": 7, "right": 8, "bottom": 9}


def roles_of(header: Sequence[str]) -> Roles:
    """Columns of no known name, such as an index, have no role."""
    names = [_DECORATION.sub("", re.sub(r"[^a-z0-9]", "", cell.lower())) for cell in header]
    if "x0" in names:  # Then x1 and y1 are the second corner.
        names = [{"x1": "x2", "y1": "y2"}.get(name, name) for name in names]
    found = {role: [names.index(each) for each in usual.split() if each in names] for role, usual in _NAMES.items()}
    return {role: places[0] for role, places in found.items() if places}


def lacking(roles: Roles) -> list[str]:
    """What a file with these columns does not say."""
    missing = [role for role in ("frame", "id") if role not in roles]
    for axis, start, end, size in (("x", "left", "right", "width"), ("y", "top", "bottom", "height")):
        if len({start, end, size, f"centre_{axis}"} & roles.keys()) < 2:
            missing.append(f"{start} and {size}")
    return missing
