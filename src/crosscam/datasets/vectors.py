"""The vectors that a table brings in its column `embedding`, from a user's own model."""

import re

import numpy as np
import pyarrow as pa

from crosscam.core.arrays import Floats
from crosscam.core.crops import Crops
from crosscam.core.errors import InputError

#: What a table's `embedding` is called once it has been read, since an INDEX has one of its own.
GIVEN = "data_embedding"


def given_vectors(crops: Crops, width: int | None = None) -> Floats:
    """(crops, width), from lists or from text such as [0.1, -0.2]."""
    if GIVEN not in crops.table.column_names:
        raise InputError(
            "This model only standardises a table's own vectors, and these crops have no column embedding. "
            "Add it, or give another --model."
        )
    vectors = []
    for path, value in zip(crops.paths, crops.table[GIVEN], strict=True):
        try:
            vectors.append(vector := _parsed(value))
        except TypeError, ValueError, pa.ArrowException:
            raise InputError(
                f"The embedding of {path} is not a list of numbers. Correct it, or drop the row."
            ) from None
        if len(vector) != (width := width or len(vector)):
            raise InputError(f"The embedding of {path} has {len(vector)} values, not {width}. Use one model for all.")
        if not (np.isfinite(vector).all() and vector.any()):
            raise InputError(f"The embedding of {path} is empty, zero or not finite. Correct it, or drop the row.")
    return np.array(vectors, np.float32)


def _parsed(value: pa.Scalar) -> Floats:
    if isinstance(value, pa.ListScalar) and value.is_valid:
        return np.asarray(value.values.cast(pa.float64()).to_numpy(zero_copy_only=False))
    vector = np.array(re.split(r"[\s,;]+", str(value.as_py()).strip("[](){} \n")), float)
    if len(vector) < 2:
        raise ValueError
    return vector
