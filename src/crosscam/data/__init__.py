"""From `Crops` to batches: decoding, sampling and augmenting."""
