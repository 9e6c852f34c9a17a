"""One table as Markdown, CSV and LaTeX, with every cell kept as text."""

import dataclasses
from pathlib import Path

from cxr_jax.errors import UserError
from cxr_jax.files import write_csv, write_text
from cxr_jax.inference import markdown

_LATEX = {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "±": r"$\pm$",
    "<": "$<$",
    ">": "$>$",
    "[": "{[}",
    "]": "{]}",
}


def _latex(text: str) -> str:
    return "".join(_LATEX.get(c, f"\\{c}" if c in "&%$#_{}" else c) for c in text)


@dataclasses.dataclass(frozen=True)
class Table:
    header: list[str]
    rows: list[list[str]]

    def markdown(self) -> str:
        return markdown.table(self.header, self.rows)

    def latex(self, caption: str) -> str:
        header, *rows = (
            " & ".join(map(_latex, line)) + r" \\" for line in [self.header, *self.rows]
        )
        columns = "l" + "r" * (len(self.header) - 1)
        lines = [
            r"\begin{table}",
            rf"\caption{{{_latex(caption)}}}",
            rf"\begin{{tabular}}{{{columns}}}",
            r"\hline",
            header,
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
            r"\end{table}",
        ]
        return "\n".join(lines) + "\n"


def check_publishable(stem: Path, title: str) -> None:
    """Files of this stem may be replaced only if our own page of this title stands among them."""
    page = stem.with_suffix(".md")
    if page.is_file() and page.read_bytes().startswith(f"## {title}".encode()):
        return
    for suffix in (".md", ".csv", ".tex", ".png", ".svg"):
        if stem.with_suffix(suffix).exists():
            raise UserError(
                f"{stem.with_suffix(suffix)} exists, and we did not write it. Move it, or choose "
                "another --workdir."
            )


def publish(stem: Path, title: str, table: Table | None, notes: list[str]) -> str:
    """Writes `stem` with each suffix, and returns the Markdown. No table means a figure."""
    body = table.markdown() if table else f"![{title}]({stem.name}.png)"
    text = "\n\n".join([f"## {title}", body, *map(markdown.text, notes)])
    write_text(stem.with_suffix(".md"), text + "\n")
    if table:
        write_csv(
            stem.with_suffix(".csv"),
            [*table.header, "Notes"],
            ([*row, " ".join(notes)] for row in table.rows),
        )
        write_text(stem.with_suffix(".tex"), table.latex(" ".join([f"{title}.", *notes])))
    return text
