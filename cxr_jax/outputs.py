"""Telling what cxr-jax wrote from what it did not."""

from pathlib import Path


def written_by_us(path: Path) -> bool:
    """Whether this file or folder is a result of ours, which a source must pass over."""
    return path.name.endswith(".heatmap.png") or (path / "run.json").is_file()
