"""Telling a user which flag reads a source in another way."""

import shlex

from cxr_jax.settings import SourceOptions

DEFAULT_OPTIONS = SourceOptions()


def flag(key: str, value: str = "") -> str:
    """The flag that sets a key, as it would be typed in a shell."""
    return f"--config.data.{key}={shlex.quote(value) if value else ''}"
