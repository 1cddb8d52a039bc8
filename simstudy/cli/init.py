"""`simstudy init`"""

import os
from pathlib import Path
from typing import Annotated, Literal

import typer

from simstudy.cli.common import plain
from simstudy.support.errors import InputError

_STARTERS = Path(__file__).with_name("starter")
Template = Literal["basic", "trial", "cluster-trial", "sensor-series", "pilot"]


def init(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path(),
    template: Annotated[
        Template, typer.Option(help="The design to start from.", case_sensitive=False)
    ] = "basic",
) -> None:
    """Write a commented study file, and any files that it uses."""
    from simstudy.support.files import write_whole

    if folder.is_file():
        raise InputError(f"{folder} is a file. Give a folder.")
    sources = sorted((_STARTERS / template).glob("*.txt"), reverse=True)
    targets = [folder / source.stem for source in sources]
    if taken := [target for target in targets if os.path.lexists(target)]:
        raise InputError(f"{taken[0]} exists already. Give another folder.")
    for source, target in zip(sources, targets, strict=True):
        write_whole(target, source.read_bytes())
    print(plain(f"Wrote {' and '.join(map(str, targets))}."))
    print(plain(f"Next: simstudy run {folder / 'study.toml'}"))
