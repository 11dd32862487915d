"""Every table and figure of the two papers. docs/papers.md explains how to run them."""
