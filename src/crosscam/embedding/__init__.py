"""Crops to vectors: each camera's statistics, and fast inference under them."""
