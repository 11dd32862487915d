"""Using a trained encoder: estimate statistics, fold them in, and embed."""
