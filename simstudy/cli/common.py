"""Options that commands share, and how they print: results to stdout, notes to stderr."""

import json
import math
import shutil
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

from simstudy.support.terminal import note as note
from simstudy.support.terminal import plain as plain


def option(metavar: str, text: str, *names: str) -> Any:
    return typer.Option(*names, metavar=metavar, help=text)


StudyArgument = Annotated[
    str, typer.Argument(metavar="STUDY", help="A study file, or the name of a shipped study.")
]
FolderArgument = Annotated[Path, typer.Argument(metavar="DIR", help="A study's result folder.")]
Out = Annotated[Path | None, option("DIR", "Write the report into this folder.")]
ResultFolder = Annotated[Path | None, option("DIR", "The result folder. [default: out/STUDY]")]
Seed = Annotated[int, option("S", "The seed of all random draws.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON list of rows.")]
Margin = Annotated[float | None, option("M", "The smallest effect worth acting on.")]
Workers = Annotated[
    int | None, option("N", "Local worker processes; 0 runs here. [default: all cores]")
]
Scheduler = Annotated[
    str | None, option("ADDRESS", "Use this running Dask scheduler.", "--scheduler")
]


def result_folder(study: str, out: Path | None) -> Path:
    return out or Path("out", Path(study).stem)


def tell_report(out: Path | None) -> None:
    if out is not None:
        note(f"Report: {out / 'report.html'}")


def text_width() -> int:
    """The terminal's; a file or a pipe has no limit."""
    return shutil.get_terminal_size().columns if sys.stdout.isatty() else sys.maxsize


def say(text: str, indent: str = "") -> None:
    """Print a sentence, wrapped if a person is reading."""
    width = min(100, text_width()) if sys.stdout.isatty() else text_width()
    lines = textwrap.wrap(
        plain(text), width, initial_indent=indent, subsequent_indent=" " * len(indent)
    )
    print("\n".join(lines))


def print_json(rows: Iterable[Mapping[str, Any]]) -> None:
    print(json.dumps([{k: _json_value(v) for k, v in row.items()} for row in rows], indent=1))


def _json_value(value: Any) -> Any:
    value = value.tolist() if hasattr(value, "tolist") else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1
) -> None:
    """The first `text_columns` are set to the left, and the rest to the right. Nothing is cut."""
    from rich import box
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    for position, name in enumerate(header):
        side: Any = "left" if position < text_columns else "right"
        table.add_column(Text(plain(name)), justify=side, overflow="fold")
    for row in rows:
        table.add_row(*(Text(plain(cell)) for cell in row))
    Console(width=None if sys.stdout.isatty() else 1000).print(table)
