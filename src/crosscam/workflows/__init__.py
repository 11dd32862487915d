"""The public verbs, and the folders that they write."""
