"""`simstudy init`"""

import os
from pathlib import Path
from typing import Annotated

import typer

from simstudy.cli.common import plain
from simstudy.support.errors import InputError

_STARTERS = Path(__file__).with_name("starter")
_FILES = ("study.toml", "my_tests.py")


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
) -> None:
    """Write a commented study file and a plug-in example."""
    from simstudy.support.files import write_whole

    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder.")
    if taken := [name for name in _FILES if os.path.lexists(folder / name)]:
        raise InputError(f"{folder / taken[0]} exists already. Give another folder.")
    for name in _FILES:
        write_whole(folder / name, (_STARTERS / f"{name}.txt").read_bytes())
    print(plain(f"Wrote {' and '.join(str(folder / name) for name in _FILES)}."))
    print(plain(f"Next: simstudy run {folder / _FILES[0]}"))
