"""Scores against true people, computed outside every method."""
