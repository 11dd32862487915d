"""What each recording is called, once files have been renamed, deleted or overwritten."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from crosscam.core.clips import ClipRecord
from crosscam.core.errors import InputError
from crosscam.core.labels import check_distinct
from crosscam.video.discovery import Clip
from crosscam.video.settings import Site
from crosscam.video.starts import bare_path


def rename(
    records: Mapping[str, ClipRecord], indexed: Mapping[str, ClipRecord], present: Mapping[str, Clip], new: list[Clip]
) -> dict[str, ClipRecord]:
    """The `records` under their names from now on. All are by id.

    One that is `present` takes its file's name. One that is gone follows its camera, and gives way if another needs its
    name. `indexed` are as a site's last finished run left them, and `new` are the clips of unknown recordings.
    """
    cameras = {each: indexed.get(each, record).camera for each, record in records.items()}
    moves = _camera_moves(cameras, present)
    taken, named = {(clip.camera, clip.name) for clip in (*present.values(), *new)}, {}
    for each, record in sorted(records.items(), key=lambda pair: (not pair[1].displaced, pair[0])):
        if clip := present.get(each):
            named[each] = replace(record, camera=clip.camera, clip=clip.name, displaced=False)
        else:
            named[each] = replace(record, camera=moves.get(cameras[each], record.camera)).giving_way(taken)
    return named


def _camera_moves(cameras: Mapping[str, str], present: Mapping[str, Clip]) -> dict[str, str]:
    """The cameras whose files have all gone to one other name, which no camera had that still keeps it."""
    targets = defaultdict(set)
    for each, clip in present.items():
        targets[cameras[each]].add(clip.camera)
    moves = {old: min(names) for old, names in targets.items() if len(names) == 1 and old not in names}
    staying = set(cameras.values()) - moves.keys()
    return {old: name for old, name in moves.items() if name not in staying}


def check_names(site: Site, clips: list[Clip], earlier: list[ClipRecord], footage: Path) -> None:
    """A misspelt name in site.toml would otherwise do nothing, in silence."""
    if footage.is_file():  # The file beside it speaks of its neighbours too.
        return
    cameras = {clip.camera for clip in clips} | {record.camera for record in earlier}
    cameras |= {name for name, camera in site.cameras.items() if camera.url}
    paths = {clip.path for clip in clips} | {path for each in earlier for path in (each.path, each.clip, each.name)}
    check_distinct(sorted({clip.camera for clip in clips}), footage)
    if unknown := sorted((site.cameras.keys() | site.layout.cameras) - cameras):
        raise InputError(
            f"{footage / 'site.toml'}: there is no camera {unknown[0]!r}. Choose from {', '.join(sorted(cameras))}."
        )
    for name in site.starts:
        if bare_path(name) not in paths:
            raise InputError(
                f"{footage / 'site.toml'}: [starts] names {name!r}, which is no clip. Give its path under {footage}."
            )
