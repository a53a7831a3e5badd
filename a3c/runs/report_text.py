"""The rows of `report` as text, in each of its formats."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from a3c.errors import InputError
from a3c.runs import tables
from a3c.runs.formatting import clock, figure

Row = dict[str, Any]
_WRITERS = {"": tables.plain, ".md": tables.markdown, ".tex": tables.latex}
_RETURN_NOTE = (
    "A return is that of each run's best model, on episodes that played no part in choosing it. It "
    "is averaged over seeds, with Student's 95% interval."
)
_ATARI_NOTES = (
    "Atari figures are human-normalised percentages, by the random and human scores in DeepMind's "
    "dqn_zoo. Their intervals are by the stratified bootstrap. Atari-5 is from Aitchison et "
    "al. (2022).",
    "Protocols differ. Compare the steps and the sticky actions. Published scores are as their "
    "sources give them, and may be of training episodes, or of final models. a3c's are of the best "
    "model, which plays greedily or by sampling, after training in which a lost life is terminal.",
)


def check_output(path: Path) -> None:
    if path.suffix.lower() not in (".csv", ".md", ".tex") or path.is_dir():
        raise InputError(f"--output must name a .csv, .md or .tex file, not {path}.")


def report_text(rows: Sequence[Row], suffix: str = "") -> str:
    if suffix == ".csv":
        columns = list(dict.fromkeys(key for row in rows for key in row))
        cells = ([tables.spreadsheet_safe(row.get(key)) for key in columns] for row in rows)
        return tables.csv_text([columns, *cells])
    found, notes = [_table([_env_cells(row) for row in rows if "return" in row])], [_RETURN_NOTE]
    if atari := [_atari_cells(row) for row in rows if "return" not in row]:
        found.append(_table(atari))
        notes += _ATARI_NOTES
    return _WRITERS[suffix](found, notes)


def _table(rows: list[dict[str, str]]) -> tables.Table:
    """Without the columns that are empty."""
    columns = [name for name in rows[0] if any(row[name] for row in rows)]
    return [columns, *([row[name] for name in columns] for row in rows)]


def _env_cells(row: Row) -> dict[str, str]:
    return {
        "Environment": row["env"],
        "Runs": row["name"],
        "Configuration": row["configuration"],
        "Seeds": str(row["seeds"]),
        "Steps": f"{row['steps']:,}",
        "Time": clock(row["seconds"]),
        "Episodes": str(row["episodes"]),
        "Unfinished": str(row["unfinished"] or ""),
        "Return (95% interval)": _with_interval(row, "return"),
        "Success": _percent(row["success_rate"]),
        "Human-normalised": _percent(row["human_normalized"]),
    }


def _atari_cells(row: Row) -> dict[str, str]:
    return {
        "Agent": f"{row['name']} {row.get('configuration', '')}".strip(),
        "Games": str(row["games"]),
        "Steps": f"{row['steps']:,}",
        "Sticky actions": "yes" if row["sticky_actions"] else "no",
        "Median": _with_interval(row, "median"),
        "Interquartile mean": _with_interval(row, "iqm"),
        "Atari-5": _with_interval(row, "atari5"),
        "Source": row.get("source", ""),
    }


def _with_interval(row: Row, name: str) -> str:
    value, low, high = row[name], row[f"{name}_low"], row[f"{name}_high"]
    text = "" if value is None else figure(value)
    return text if low is None else f"{text} ({figure(low)} to {figure(high)})"


def _percent(value: float | None) -> str:
    return "" if value is None else f"{figure(100 * value)}%"
