"""The INDEX folder, and searching in it."""
