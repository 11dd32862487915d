"""Encoders, heads, the MODEL folder, and the hardware that they run on."""
