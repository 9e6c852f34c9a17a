"""Architectures as plain Linen modules, and the weights that they start from."""
