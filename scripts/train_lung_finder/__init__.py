"""Trains the lung finder that ships in cxr_jax/preprocess."""
