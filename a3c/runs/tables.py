"""Tables as CSV, Markdown, LaTeX and plain text. Whatever a cell's text is, it stays text."""

import csv
import io
import re
from collections.abc import Iterable, Sequence
from typing import Any

Table = Sequence[Sequence[str]]  # the first row is the header

_LATEX = {
    **{letter: f"\\{letter}" for letter in "&%$#_{}"},
    **{letter: f"{{{letter}}}" for letter in "[]*"},  # which a line break would take as its own
    **{"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"},
    **{"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}"},
}


def spreadsheet_safe(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, unless a quote comes first."""
    if not isinstance(value, str):
        return value
    text = _one_line(value)
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def csv_text(rows: Iterable[Iterable[Any]]) -> str:
    csv.writer(text := io.StringIO(), lineterminator="\n").writerows(rows)
    return text.getvalue()


def plain(tables: Sequence[Table], notes: Sequence[str]) -> str:
    return (
        "\n\n".join(
            [
                *("\n".join(map("  ".join, _padded(t, _one_line))) for t in tables),
                "\n".join(map(_one_line, notes)),
            ]
        )
        + "\n"
    )


def markdown(tables: Sequence[Table], notes: Sequence[str]) -> str:
    blocks = []
    for table in tables:
        header, *rows = _padded(table, _markdown)
        lines = [header, ["-" * len(cell) for cell in header], *rows]
        blocks.append("\n".join(f"| {' | '.join(line)} |" for line in lines))
    return "\n\n".join([*blocks, *map(_markdown, notes)]) + "\n"


def latex(tables: Sequence[Table], notes: Sequence[str]) -> str:
    """It needs no package. The notes become comments."""
    lines = []
    for table in tables:
        header, *rows = (" & ".join(row) + r" \\" for row in _padded(table, _latex))
        lines += [rf"\begin{{tabular}}{{{'l' * len(table[0])}}}", r"\hline", header, r"\hline"]
        lines += [*rows, r"\hline", r"\end{tabular}", ""]
    return "\n".join([*lines, *(f"% {_one_line(note)}" for note in notes)]) + "\n"


def _padded(table: Table, escape: Any) -> list[list[str]]:
    cells = [[escape(cell) for cell in row] for row in table]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [[cell.ljust(width) for cell, width in zip(row, widths, strict=True)] for row in cells]


def _one_line(text: str) -> str:
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", text)


def _markdown(text: str) -> str:
    return re.sub(r"([\\`*_\[\]<>|&~$#])", r"\\\1", _one_line(text))


def _latex(text: str) -> str:
    return "".join(_LATEX.get(letter, letter) for letter in _one_line(text))
