"""A table as LaTeX that fits the width of the page, with no package."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import groupby

from simstudy.report.grid import MARKS, header_lines
from simstudy.report.latex import latex_text, printed_width

# Each is the size of the type, as a share of the usual one, and the points beside a column.
_USUAL, _SMALL = (1.0, 6), (0.86, 4)
_WIDEST_NAME = 120  # points; a longer one is wrapped


@dataclass(frozen=True)
class Tabular:
    """`body` has each row's names and its values."""

    corner: list[str]
    heads: list[list[str]]
    body: list[tuple[list[str], list[str]]]
    booktabs: bool

    def within(self, points: float) -> list[str]:
        """Its lines: as it is if that fits, else in small type, and in as many parts as needed."""
        if self._width(*_USUAL) <= points:
            return list(self._lines())
        lines = [rf"\begingroup\footnotesize\setlength{{\tabcolsep}}{{{_SMALL[1]}pt}}%"]
        for place, part in enumerate(self._parts(points)):
            lines += [r"\par\medskip\noindent"] * bool(place) + list(part._lines())
        return [*lines[:-1], rf"{lines[-1]}\endgroup"]

    def _parts(self, points: float, level: int = 1) -> list["Tabular"]:
        """The columns under one heading are parted only where they do not fit by themselves."""
        parts: list[Tabular] = []
        for _, run in groupby(self.heads, lambda head: head[:level]):
            own = self._under(list(run))
            if parts and (both := self._under(parts[-1].heads + own.heads))._fits(points):
                parts[-1] = both
            elif own._fits(points) or level >= len(self.heads[0]):
                parts.append(own)
            else:
                parts += own._parts(points, level + 1)
        return parts

    def _under(self, heads: list[list[str]]) -> "Tabular":
        kept = [place for place, head in enumerate(self.heads) if head in heads]
        body = [(names, [values[place] for place in kept]) for names, values in self.body]
        return replace(self, heads=[self.heads[place] for place in kept], body=body)

    def _fits(self, points: float) -> bool:
        return self._width(*_SMALL) <= points

    def _width(self, size: float, beside: float) -> float:
        def room(text: str) -> float:
            full = printed_width(text)
            return (size * full if full <= _WIDEST_NAME else _WIDEST_NAME) + 2 * beside

        rows = [[*names, *(v.rstrip(MARKS) for v in values)] for names, values in self.body]
        rows.append([*self.corner, *(head[-1] for head in self.heads)])
        widths = [max(map(room, column)) for column in zip(*rows, strict=True)]
        for corner, spans in header_lines(self.corner, self.heads):
            last = len(corner)
            for text, span in spans:  # a title wider than its columns widens the last of them
                last += span
                widths[last - 1] += max(0, room(text) - sum(widths[last - span : last]))
        return sum(widths)

    def _lines(self) -> Iterator[str]:
        rules = ("toprule", "midrule", "bottomrule", "cmidrule(lr)")
        top, middle, bottom, part = rules if self.booktabs else ("hline", "hline", "hline", "cline")
        yield rf"\begin{{tabular}}{{{'l' * len(self.corner)}{'r' * len(self.heads)}}}"
        yield f"\\{top}"
        for corner, spans in header_lines(self.corner, self.heads):
            titles, under, last = [], "", len(corner)
            for text, span in spans:
                titles.append(rf"\multicolumn{{{span}}}{{c}}{{{_name(text, 'centering')}}}")
                under += rf"\{part}{{{last + 1}-{last + span}}}"
                last += span
            yield " & ".join([*map(_name, corner), *titles]) + r" \\"
            yield f"\\{middle}" if any(corner) else under
        for place, (names, values) in enumerate(self.body):
            if place and len(names) > 1 and names[0]:
                yield r"\noalign{\smallskip}"
            yield " & ".join([*map(_name, names), *map(_value, values)]) + r" \\"
        yield f"\\{bottom}"
        yield r"\end{tabular}"


def _name(text: str, alignment: str = "raggedright") -> str:
    if printed_width(text) <= _WIDEST_NAME:
        return latex_text(text)
    breakable = re.sub(r"\(|\\_|\\ifdefined", r"\\allowbreak\g<0>", latex_text(text))
    return rf"\parbox[t]{{{_WIDEST_NAME}pt}}{{\{alignment}\strut {breakable}\strut}}"


def _value(text: str) -> str:
    number = text.rstrip(MARKS)
    marks = text[len(number) :].replace("†", r"\dagger")
    return latex_text(number) + (rf"\rlap{{$^{{{marks}}}$}}" if marks else "")
