"""Plain text as LaTeX that needs no package, and compiles whatever the text holds."""

import re
import unicodedata

_SYMBOLS = {
    **{sign: f"\\{sign}" for sign in "#$%&_"},
    **{sign: f"{{{sign}}}" for sign in "[]*"},  # after a row's end these would be its options
    **{sign: f"${sign}$" for sign in "<>|"},
    "{": r"$\{$",
    "}": r"$\}$",
    "\\": r"$\backslash$",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    '"': "''",
    "`": "{`}",
    "–": "--",
    "—": "---",
    "−": "$-$",
    "²": "$^2$",
    "³": "$^3$",
    "°": r"$^\circ$",
    "√": r"$\surd$",
    **{
        sign: f"$\\{name}$"
        for sign, name in zip(
            "±×·≤≥≠≈∞→†‡⊥µς",
            "pm times cdot leq geq neq approx infty to dagger ddagger perp mu varsigma".split(),  # noqa: SIM905
            strict=True,
        )
    },
}
_NATIVE = "ßæÆœŒøØłŁ¡¿…“”‘’"  # noqa: RUF001
_ACCENTS = "\u0300\u0301\u0302\u0303\u0304\u0306\u0307\u0308\u030a\u030b\u030c\u0327"
_ACCENT_COMMANDS = dict(zip(_ACCENTS, "`'^~=u.\"rHvc", strict=True))
_GREEK_CAPITALS = "ΓΔΘΛΞΠΣΥΦΨΩ"
_MINUS = re.compile(r"(?<![^\s=(\[])-(?=\.?\d)")


def latex_text(text: str) -> str:
    text = _MINUS.sub("−", " ".join(unicodedata.normalize("NFC", text).split()))
    return "".join(map(_character, re.sub("-(?=-)", "-\0", text)))


def printed_width(text: str) -> float:
    """Roughly, in points of LaTeX's usual ten-point type."""
    return sum(map(_character_width, text))


def _character_width(character: str) -> float:
    if _character(character).startswith(r"\ifdefined"):
        return 45  # its code point
    if character in " .,:;()[]|fijlrst":
        return 3.6
    return 8 if character.isupper() or character in "%&=+-<>≤≥mw" else 5.2


def _character(character: str) -> str:
    if character in _SYMBOLS:
        return _SYMBOLS[character]
    if not character.isprintable():
        return "{}"
    if character.isascii() or character in _NATIVE:
        return character
    if "α" <= character <= "ω" or character in _GREEK_CAPITALS:
        name = unicodedata.name(character).split()[-1].lower().replace("lamda", "lambda")
        return "o" if name == "omicron" else f"$\\{name.title() if character.isupper() else name}$"
    letter, *accents = list(unicodedata.normalize("NFD", character))
    if letter.isascii() and letter.isalpha() and len(accents) == 1 and accents[0] in _ACCENTS:
        return f"\\{_ACCENT_COMMANDS[accents[0]]}{{{letter}}}"
    # XeLaTeX and LuaLaTeX take any character. pdfLaTeX would stop, so it prints the number.
    return f"\\ifdefined\\Umathchar {character}\\else{{[U+{ord(character):04X}]}}\\fi{{}}"
