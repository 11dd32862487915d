"""Identities as they happen: from frames in memory, and from streams."""
