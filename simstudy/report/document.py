"""A report as a list of blocks, written as self-contained HTML and as Markdown.

All text given to a document is plain text: it is escaped here, for each format.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import jinja2
from markupsafe import Markup, escape

from simstudy.support.outputs import FIGURES, TABLES, OutputFolder

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame

# An underscore inside a word is plain text in Markdown, and names are full of them.
_MARKDOWN_SYNTAX = re.compile(r"[\\`*\[\]|~$#]|(?<![^\W_])_|_(?![^\W_])|^[-+=]|(?<=\w):(?=//)")
_ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


@dataclass(frozen=True)
class Entry:
    """A table's cell: `note` is a smaller second line, and `shade` from 0 to 1 fills it."""

    text: str
    note: str = ""
    mark: Literal["", "good", "warning", "muted"] = ""
    shade: float = 0.0

    def __str__(self) -> str:
        return self.text


@dataclass
class Document:
    """`figures` are kept by file name, and rasterised when the finished document is first shown."""

    title: str
    subtitle: str = ""
    blocks: list[dict[str, Any]] = field(default_factory=list)
    figures: dict[str, "Figure"] = field(default_factory=dict)

    def heading(self, text: str, level: Literal[2, 3] = 2) -> None:
        """It replaces a heading of its level under which nothing came."""
        if self.blocks and self.blocks[-1].get("level") == level:
            self.blocks.pop()
        self._add("heading", text=text, level=level)

    def paragraph(
        self, text: str, style: Literal["", "lead", "warning", "quote", "aside"] = ""
    ) -> None:
        self._add("paragraph", text=text, style=style)

    def bullets(self, lines: Iterable[str]) -> None:
        if lines := list(lines):
            self._add("bullets", lines=lines)

    def table(
        self,
        header: Sequence[str],
        rows: Iterable[Sequence[str | Entry]],
        caption: str = "",
        text_columns: int = 1,
    ) -> None:
        """The first `text_columns` are set to the left, and the rest, as numbers, to the right."""
        entries = [[c if isinstance(c, Entry) else Entry(str(c)) for c in row] for row in rows]
        self._add("table", header=header, rows=entries, caption=caption, text_columns=text_columns)

    def figure(self, name: str, figure: "Figure", caption: str) -> None:
        """`name` names the file, so only its letters and digits count. A repeat gets a number."""
        name = "-".join(re.findall("[a-z0-9]+", name.lower()))[:60]
        repeats = sum(block.get("name") == name for block in self.blocks)
        file = f"{name}-{repeats + 1}.png" if repeats else f"{name}.png"
        self.figures[file] = figure
        width = round(figure.get_figwidth() * 96)
        self._add("figure", name=name, file=file, caption=caption, width=width)

    @cached_property
    def images(self) -> dict[str, bytes]:
        from simstudy.report.style import image

        return {file: image(figure) for file, figure in self.figures.items()}

    def drawings(self, form: str) -> dict[str, bytes]:
        """Its figures in a vector format, by their paths in the folder."""
        from simstudy.report.style import image

        return {
            f"{FIGURES}{file.removesuffix('png')}{form}": image(figure, form)
            for file, figure in self.figures.items()
        }

    def html(self) -> str:
        images = {file: b64encode(image).decode() for file, image in self.images.items()}
        return _TEMPLATES.get_template("report.html").render(document=self, images=images)

    def markdown(self, paths: Mapping[str, str]) -> str:
        """`paths` says where each image lies."""
        return _TEMPLATES.get_template("report.md").render(document=self, paths=paths)

    def write(
        self,
        folder: OutputFolder,
        tables: Mapping[str, "DataFrame"],
        extras: Mapping[str, bytes] | None = None,
    ) -> Path:
        """Write report.html, report.md, figures/ and the named CSV files; return the first.

        Like a figure, each of `extras` goes beside a user's file of its name.
        """
        from simstudy.report.spreadsheet import csv_text

        paths = {file: folder.free_name(FIGURES + file) for file in self.images}
        files = {paths[file]: image for file, image in self.images.items()}
        files |= {folder.free_name(name): content for name, content in (extras or {}).items()}
        texts = {name: csv_text(table) for name, table in tables.items()}
        texts |= {"report.md": self.markdown(paths), "report.html": self.html()}
        files |= {name: text.encode() for name, text in texts.items()}
        folder.write(files, (FIGURES, TABLES))
        return folder.path / "report.html"

    def _add(self, kind: str, **content: Any) -> None:
        self.blocks.append({"kind": kind, **content})


def markdown_text(text: str) -> str:
    return _MARKDOWN_SYNTAX.sub(r"\\\g<0>", " ".join(str(text).split())).translate(_ENTITIES)


def _breakable(text: str) -> Markup:
    """Let a long name such as `cci(learner=knn)` wrap before its bracket."""
    return Markup(re.sub(r"(?<=\w)\((?=\w+=)", "<wbr>(", escape(text)))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("simstudy.report"),
    autoescape=jinja2.select_autoescape(["html"]),
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.StrictUndefined,
)
_TEMPLATES.filters |= {"md": markdown_text, "breakable": _breakable}
