"""The values that all other packages exchange, and the plumbing that they share. Free of torch."""
