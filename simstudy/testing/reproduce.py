"""Write the command, or failing that the call, that repeats one cell of a check."""

import sys
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.settings import call_text, show
from simstudy.core.truth import Null
from simstudy.methods.plugins import PluginTest
from simstudy.support.terminal import shell_word
from simstudy.testing.cases import Case
from simstudy.testing.options import Options
from simstudy.usercode.sources import FileObject, is_local_path

_SHAPING = ("alpha", "levels", "at_least", "false_alarm", "miss", "tolerance", "gap", "timeout")
_FLAGS = {"levels": "--level", "max_replicates": "--replicates"}
_FUNCTIONS = {
    "size": "assert_calibrated",
    "power": "assert_power",
    "coverage": "assert_coverage",
    "contract": "check_method",
}
Written = tuple[str | None, str]  # a record's SPEC if it has one, and the Python code for it


@dataclass(frozen=True)
class Reproducer:
    """Writes the lines for one run, with the `options` that were asked for.

    `sized` says that n was asked for too. `checks` is filled in with how many checks each case
    has. They shared one chance of a false alarm, so a case alone must be given its part, or it
    would be decided on other replicates.
    """

    options: Options
    sized: bool = True
    checks: Counter[Case] = field(default_factory=Counter)

    def of_assertion(self, check: str, with_scenario: bool, case: Case) -> str:
        """A closure, or a setting that is an object, has no name that a command could give."""
        records = {"method": _method(case.method)}
        records |= {"scenario": _scenario(case.scenario)} if with_scenario else {}
        keys = {"n": case.n} if with_scenario or self.sized else {}
        keys |= {} if with_scenario else _changed(self.options, ["data"])
        keys |= self._keys(case, case.options.max_replicates or case.method.replicates)
        if all(spec for spec, _ in records.values()):
            specs = {role: spec for role, (spec, _) in records.items()}
            return _command(specs | ({} if check == "size" else {"what": check}) | keys)
        written = [repr(spec) if spec else code for spec, code in records.values()]
        return _call(f"testing.{_FUNCTIONS[check]}", written, keys)

    def of_study(self, study: str | None, baseline: Path | None, case: Case) -> str:
        """`study` is None for one that has no file."""
        keys = {"scenario": case.label, "method": case.method.name, "n": case.n}
        keys |= self._keys(case, case.options.max_replicates)
        keys |= {"baseline": str(baseline)} if baseline else {}
        if study is None:
            return _call("testing.check_study", ["study"], keys)
        return _command(keys, study)

    def _keys(self, case: Case, budget: int | None) -> dict[str, Any]:
        share = self.checks[case] / self.checks.total() if self.checks else 1
        chance = float(f"{self.options.false_alarm * share:.4g}")
        alone = replace(self.options, false_alarm=chance, max_replicates=budget)
        return _changed(alone, [*_SHAPING, "max_replicates"]) | {"seed": alone.seed}


def _changed(options: Options, keys: list[str]) -> dict[str, Any]:
    values = {key: getattr(options, key) for key in keys}
    return {key: value for key, value in values.items() if value != getattr(Options, key)}


def _call(function: str, arguments: list[str], keys: Mapping[str, Any]) -> str:
    keywords = [f"{key}={show(value)}" for key, value in keys.items()]
    return f"simstudy.{function}({', '.join([*arguments, *keywords])})"


def _command(keys: Mapping[str, Any], *arguments: str) -> str:
    words = ["simstudy", "check", *arguments]
    for key, value in keys.items():
        for one in value if isinstance(value, tuple) else [value]:
            words += [_FLAGS.get(key, f"--{key.replace('_', '-')}"), str(one)]
    return " ".join(map(shell_word, words))


def _method(method: Method) -> Written:
    named = {} if method.name == method.kind else {"name": method.name}
    if not isinstance(method.test, PluginTest):
        return _built_in(method.spec, method.settings, named), "method"
    function, keys = method.test.function, method.test.keywords
    declared = {
        "null": (method.null.aspect, Null.aspect),
        "scope": (method.null.scope, Null.scope),
        "estimand": (method.estimand, "beta"),
        "continuous_z": ("continuous_z" in method.takes, True),
        "signals": (method.signals, None),
        "dependence": (method.dependence, "allow"),
    }
    keys = keys | {key: value for key, (value, default) in declared.items() if value != default}
    return _plugin("method", function, method.kind, keys | named)


def _scenario(scenario: Scenario) -> Written:
    remake: Any = scenario.remake  # a plug-in's holds its function and its declarations
    named = {} if scenario.name == scenario.kind else {"name": scenario.name}
    if not remake.args:
        return _built_in(scenario.spec, remake.keywords, named), "scenario"
    keys = {key: value for key, value in remake.keywords.items() if key != "name"}
    return _plugin("scenario", remake.args[0], scenario.kind, keys | named)


def _built_in(spec: str, settings: Mapping[str, Any], named: Mapping[str, str]) -> str | None:
    if not _literal(settings):
        return None
    more = call_text("", named)
    return f"{spec[:-1]}, {more[1:]}" if more and spec.endswith(")") else spec + more


def _plugin(role: str, function: Any, name: str, keys: Mapping[str, Any]) -> Written:
    """The code calls the function, or the whole record, what the user's code most likely does."""
    if name == "lambda" or not _literal(keys):
        return None, role
    reference = _reference(function)
    code = _call(f"{role}s.plugin", [name], keys) if keys else name
    return reference and call_text(reference, keys), code


def _reference(function: Any) -> str | None:
    if isinstance(function, FileObject):
        name, module = function.__name__, function.module
        path = function.bundle.sources[module].path
    else:
        name, module = getattr(function, "__name__", ""), getattr(function, "__module__", "")
        names = vars(sys.modules[module]) if module in sys.modules else {}
        # Loading a script would run it again, assertion and all.
        if module == "__main__" or names.get(name) is not function or not names.get("__file__"):
            return None
        path = names["__file__"]
    file = Path(path)
    if not is_local_path(path) or ("." in module and file.with_name("__init__.py").is_file()):
        return f"{module}:{name}"
    return None if "(" in path else f"{file}:{name}"


def _literal(value: Any) -> bool:
    if isinstance(value, Mapping):
        return all(map(_literal, value.values()))
    if isinstance(value, list | tuple):
        return all(map(_literal, value))
    return value is None or isinstance(value, str | int | float)
