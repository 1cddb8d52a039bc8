"""How scenarios and methods may be given: as records, SPECs or plug-in functions, or in lists."""

from collections.abc import Callable, Sequence
from typing import TypeAlias

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario

Methods: TypeAlias = Method | str | Callable[..., object] | Sequence["Methods"]
Scenarios: TypeAlias = Scenario | str | Callable[..., object] | Sequence["Scenarios"]
