"""Names and labels as people type them."""

import re
import unicodedata
from collections.abc import Iterable

from simstudy.core.wording import counted, listed

_INVISIBLE = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f-\x9f\u200b\ufeff]")


def tidy(value: object) -> str:
    """The text without control characters or stray spaces, with accents in one form."""
    return " ".join(unicodedata.normalize("NFC", _INVISIBLE.sub("", str(value))).split())


def label_key(label: str) -> str:
    """Equal for two spellings of one label. Case counts in short codes such as "Aa" and "aa"."""
    plain = re.sub(r"^(-?\d+)\.0+$", r"\1", unicodedata.normalize("NFKC", label))
    return plain.casefold().removesuffix(".") if len(plain) > 2 else plain


def name_key(name: object) -> str:
    """Equal for "Ball Type" and "ball_type"."""
    return re.sub(r"[ _]+", "_", unicodedata.normalize("NFKC", tidy(name)).casefold())


def quoted(items: Iterable[object], most: int = 6) -> str:
    return listed((repr(item) if isinstance(item, str) else item for item in items), most)


def named_rows(rows: Iterable[object], most: int = 6) -> str:
    rows = list(rows)
    return f"row{'' if len(rows) == 1 else 's'} {quoted(rows, most)}"


def left_out_note(count: int, column: object, rows: Iterable[object]) -> str:
    """Of the `count` observations in these `rows`, which have no value in a column."""
    return f"Left out {counted(count, 'row')} with no {column!r} ({named_rows(rows)})."
