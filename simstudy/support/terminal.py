"""Print users' text without letting a terminal or a shell obey it."""

import re
import shlex
import sys

_CONTROL_CHARACTERS = dict.fromkeys([*range(10), *range(11, 32), *range(127, 160)], " ")


def plain(text: object) -> str:
    return str(text).translate(_CONTROL_CHARACTERS)


def note(text: str) -> None:
    """Notes go to stderr, since stdout is for results."""
    print(plain(text), file=sys.stderr)


def shell_word(word: str) -> str:
    """Double quotes suit every shell, unless it would expand something within them."""
    quoted = shlex.quote(word)
    return word if quoted == word else quoted if re.search(r'[`$"\\!]', word) else f'"{word}"'
