"""Tracks for video that has none."""
