"""Blank figures that save themselves as a 300 dpi PNG, and as an SVG whose text can be edited."""

import contextlib
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
from matplotlib.figure import Figure
from matplotlib.text import Text

from cxr_jax.files import replacing
from cxr_jax.outputs import SOFTWARE
from cxr_jax.reports.fonts import font_for

DPI = 300
# Okabe and Ito's colours, which colour-blind readers can tell apart.
COLOURS = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000")

_STYLE: Any = {
    "text.parse_math": False,  # a label may hold dollar signs
    "font.size": 9,
    "font.sans-serif": ["DejaVu Sans", "Verdana", "Arial"],
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # else every drawing measures the whole panel to place its title
    "axes.spines.top": False,
    "axes.spines.right": False,
    "legend.frameon": False,
    "legend.fontsize": 8,
    "path.simplify_threshold": 0.3,  # in pixels; a large set's ROC has thousands of unseen steps
    "svg.fonttype": "none",  # text, and not outlines
    "svg.hashsalt": SOFTWARE,  # the same figure gives the same file
}
_FORMATS: dict[str, dict[str, Any]] = {
    "png": {"metadata": {"Software": SOFTWARE}, "pil_kwargs": {"compress_type": zlib.Z_RLE}},
    "svg": {"metadata": {"Creator": SOFTWARE, "Date": None}},
}


class Margins(NamedTuple):
    """The room around each panel, in inches."""

    left: float = 0.65
    bottom: float = 0.5
    right: float = 0.15
    top: float = 0.12


@contextlib.contextmanager
def sheet(path: Path, size: tuple[float, float], layout: Any = None) -> Iterator[Figure]:
    """A figure of `size` inches, saved on leaving as `path` with the suffixes .png and .svg."""
    with matplotlib.rc_context(_STYLE):
        page = Figure(size, layout=layout)
        yield page
        for text in page.findobj(Text):
            if not text.get_text().isascii() and (font := font_for(text.get_text())):
                text.set_fontfamily([font.name, "sans-serif"])
        for suffix, options in _FORMATS.items():
            with replacing(path.with_name(f"{path.name}.{suffix}")) as scratch:
                page.savefig(scratch, format=suffix, dpi=DPI, **options)
            page.set_layout_engine(None)  # laying it out again would take as long as drawing


@contextlib.contextmanager
def figure(
    path: Path, rows: int = 1, columns: int = 1, panel: tuple[float, float] = (4.2, 3.4)
) -> Iterator[Any]:
    """Axes (rows, columns) that make room for whatever is written around them."""
    with sheet(path, (panel[0] * columns, panel[1] * rows), "constrained") as page:
        yield page.subplots(rows, columns, squeeze=False)


@contextlib.contextmanager
def panels(
    path: Path, count: int, columns: int, inner: tuple[float, float], margins: Margins
) -> Iterator[list[Any]]:
    """`count` axes of `inner` inches, in rows. Fixed margins make these twice as quick as `figure`."""
    columns = min(columns, count)
    rows = -(-count // columns)
    cell_width = margins.left + inner[0] + margins.right
    cell_height = margins.bottom + inner[1] + margins.top
    width, height = columns * cell_width, rows * cell_height
    with sheet(path, (width, height)) as page:
        axes = []
        for index in range(count):
            row, column = divmod(index, columns)
            left = column * cell_width + margins.left
            bottom = (rows - 1 - row) * cell_height + margins.bottom
            ax = page.add_axes((left / width, bottom / height, inner[0] / width, inner[1] / height))
            ax.set_prop_cycle(color=COLOURS)
            ax.xaxis.set_label_coords(0.5, (0.2 - margins.bottom) / inner[1])
            ax.yaxis.set_label_coords((0.18 - margins.left) / inner[0], 0.5)
            axes.append(ax)
        yield axes
