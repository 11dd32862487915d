"""Identities as a table of links, under labels and ids that last."""

import numpy as np
import pyarrow as pa

from crosscam.association.identities import Identities
from crosscam.core.arrays import ranges_by
from crosscam.core.crops import Crops
from crosscam.core.links import KINDS, PERSON, Links
from crosscam.core.spans import conformed, span_of_each
from crosscam.core.tracklets import Tracklets
from crosscam.gallery.labels import describe_parts, label_parts
from crosscam.site.numbering import lasting_ids


def to_links(
    found: Identities, crops: Crops, tracklets: Tracklets, before: Links, issued: pa.Table
) -> tuple[Links, pa.Table]:
    """The links, and the record of labels: those `issued` before, and any new ones."""
    earlier = np.append(before.table["identity"].to_numpy(), -1)[span_of_each(before.table, crops)[crops.tracklet_rows]]
    # People are numbered before scraps and scenery, so that a new site's are 1, 2, 3.
    ids, next_id = lasting_ids(found.groups, earlier, tracklets.start, found.kinds != PERSON, before.next_identity)
    parts, issued = label_parts(describe_parts(crops, tracklets.paths, found.parts), issued)
    firsts = np.unique(found.parts, return_index=True)[1]
    start, end = ranges_by(found.parts, tracklets.start, tracklets.end)
    columns = {name: parts[name] for name in parts.column_names}
    columns |= {
        name: crops.column(name).take(crops.tracklet_rows[firsts]) for name in ("clock", "clip", "source_track")
    }
    columns |= {"start": pa.array(start.round(3), from_pandas=True), "end": pa.array(end.round(3), from_pandas=True)}
    columns |= {"identity": ids[firsts], "confidence": found.confidence.round(4)}
    columns |= {"kind": np.array(KINDS)[found.kinds[found.groups[firsts]]]}
    table = conformed(pa.table(columns), Links.COLUMNS)
    return Links(table.take(np.lexsort((start, ids[firsts]))), next_id), issued
