"""A report as a list of blocks, written as self-contained HTML and as Markdown.

All text given to a document is plain text: it is escaped here, for each format.
"""

import re
from base64 import b64encode
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from io import BytesIO
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import jinja2
from markupsafe import Markup, escape

from simstudy.support.files import write_whole

if TYPE_CHECKING:
    from matplotlib.figure import Figure

DPI = 130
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


@dataclass
class Document:
    title: str
    subtitle: str = ""
    blocks: list[dict[str, Any]] = field(default_factory=list)
    images: dict[str, bytes] = field(default_factory=dict)

    def heading(self, text: str, level: Literal[2, 3] = 2) -> None:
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
        """`name` is ours, never the user's, since it names the file. A repeat gets a number."""
        repeats = sum(block.get("name") == name for block in self.blocks)
        file = f"{name}-{repeats + 1}.png" if repeats else f"{name}.png"
        image = BytesIO()
        figure.savefig(image, format="png", dpi=DPI, metadata={"Software": None})
        self.images[file] = image.getvalue()
        width = round(figure.get_figwidth() * 96)
        self._add("figure", name=name, file=file, caption=caption, width=width)

    def html(self) -> str:
        images = {file: b64encode(image).decode() for file, image in self.images.items()}
        return _TEMPLATES.get_template("report.html").render(document=self, images=images)

    def markdown(self) -> str:
        return _TEMPLATES.get_template("report.md").render(document=self)

    def write(self, folder: Path | str) -> Path:
        """Write report.html, report.md and figures/; return the path of the first."""
        folder = Path(folder)
        _remove_earlier_figures(folder)
        for file, image in self.images.items():
            write_whole(folder / "figures" / file, image)
        write_whole(folder / "report.md", self.markdown().encode())
        write_whole(folder / "report.html", self.html().encode())
        return folder / "report.html"

    def _add(self, kind: str, **content: Any) -> None:
        self.blocks.append({"kind": kind, **content})


def _remove_earlier_figures(folder: Path) -> None:
    """Only those that the earlier report showed, lest they pass for part of the new one."""
    if (earlier := folder / "report.md").is_file():
        for file in re.findall(
            rb"^!\[[\w-]+\]\(figures/([\w-]+\.png)\)$", earlier.read_bytes(), re.M
        ):
            (folder / "figures" / file.decode()).unlink(missing_ok=True)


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
