"""Optimisers, the pmapped step and the loop."""
