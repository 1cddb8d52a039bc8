"""Refuse what needs an optional package that is not installed."""

from importlib.util import find_spec

from simstudy.support.errors import InputError


def require_extra(extra: str, who_needs: str, module: str = "") -> None:
    if find_spec(module or extra) is None:
        mend = f'In a copy of simstudy, run: pip install ".[{extra}]"'
        raise InputError(f"{who_needs} the {extra} package. {mend}")
