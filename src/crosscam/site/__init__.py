"""The folder that `run` fills: its state, and its tables for users."""
