"""A study's main table, laid out so that a terminal breaks no number and no name."""

from collections.abc import Iterator
from itertools import zip_longest

from simstudy.report.document import Entry
from simstudy.report.tables import ShortTable
from simstudy.support.terminal import plain

_GAP = "  "
# The words of an entry's note, the mark that stands for them, and the mark's meaning.
_MARKS = (
    ("blind spot", "*", "blind spot"),
    ("inflated size", "!", "inflated size"),
    ("a little high", "+", "size a little high"),
    ("off target", "^", "off target"),
    ("truth unknown", "?", "truth unknown"),
    ("failed:", "#", "some replicates failed"),
)


def legend(table: ShortTable) -> str:
    notes = {entry.note for row in table.rows for entry in row[table.text_columns :]}
    used = (f"{mark} {means}" for words, mark, means in _MARKS if any(words in n for n in notes))
    return "   ".join(used)


def rate_lines(table: ShortTable, width: int) -> Iterator[str]:
    """Rows of several n stand under their name. Columns beyond `width` go on in another part."""
    first = table.text_columns - 1
    by_n, names = bool(first), [plain(row[0]) for row in table.rows]
    rows = [[plain(row[first]), *map(_marked, row[first + 1 :])] for row in table.rows]
    heads = [plain(name).split() for name in table.header[first:]]
    widths = [max(map(len, [*words, *(row[i] for row in rows)])) for i, words in enumerate(heads)]

    def line(cells: list[str], part: list[int]) -> str:
        first = cells[0].rjust(widths[0]) if by_n else cells[0].ljust(widths[0])
        return _GAP.join([first, *(cells[i].rjust(widths[i]) for i in part)]).rstrip()

    for part in _parts(widths, width):
        stacked = zip_longest(*map(reversed, heads), fillvalue="")
        yield from filter(None, reversed([line(list(words), part) for words in stacked]))
        yield "─" * (widths[0] + sum(len(_GAP) + widths[i] for i in part))
        for position, row in enumerate(rows):
            if by_n and names[position - 1 : position] != [names[position]]:
                yield names[position]
            yield line(row, part)
        yield ""


def _marked(entry: Entry) -> str:
    if entry.text == "–":
        return f"{entry.note} "
    return entry.text + ("".join(mark for words, mark, _ in _MARKS if words in entry.note) or " ")


def _parts(widths: list[int], width: int) -> list[list[int]]:
    """The columns after the first, in runs that fit beside it."""
    parts: list[list[int]] = []
    room = 0
    for column, needed in enumerate(widths[1:], 1):
        if room < len(_GAP) + needed:
            parts.append([])
            room = width - widths[0]
        parts[-1].append(column)
        room -= len(_GAP) + needed
    return parts
