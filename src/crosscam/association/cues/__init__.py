"""The cues. Each learns from the site in `fit`, and gives log likelihood ratios for pairs of groups in `score`."""
