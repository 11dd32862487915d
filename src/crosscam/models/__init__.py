"""Encoders, heads and memory banks, and the MODEL folder."""
