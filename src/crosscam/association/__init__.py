"""From tracks to identities."""
