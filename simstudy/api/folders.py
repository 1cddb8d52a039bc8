"""Which folder is a study's own."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from simstudy.support.outputs import Purpose


def purpose_of(scenarios: Iterable[Any], source: Path | None) -> Purpose:
    """A study stays the same study while one of its scenarios keeps its name or its settings."""
    own = [scenario for scenario in scenarios if not getattr(scenario, "added", False)]
    return Purpose("study", frozenset(text for s in own for text in (s.name, s.spec)), source)
