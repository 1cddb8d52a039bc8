"""Write the command, or failing that the call, that repeats one cell of a check."""

import re
import shlex
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from simstudy.core.method import Method
from simstudy.core.scenario import Scenario
from simstudy.core.settings import call_text, show
from simstudy.core.truth import Null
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


def of_assertion(check: str, options: Options, case: Case, with_scenario: bool = True) -> str:
    """A closure, or a setting that is an object, has no name that a command could give."""
    specs = {"method": _method_spec(case.method)}
    specs |= {"scenario": _scenario_spec(case.scenario)} if with_scenario else {}
    keys = {"n": case.n, **_changed(options), "seed": options.seed}
    if all(specs.values()):
        return _command(specs | ({} if check == "size" else {"what": check}) | keys)
    records = [repr(spec) if spec else _variable(case, key) for key, spec in specs.items()]
    return _call(_FUNCTIONS[check], records, keys)


def of_study(study: str | None, baseline: Path | None, options: Options, case: Case) -> str:
    """`study` is None for one that has no file."""
    keys = {"scenario": case.label, "method": case.method.name, "n": case.n}
    keys |= {**_changed(options), "seed": options.seed}
    keys |= {"baseline": str(baseline)} if baseline else {}
    return _call("check_study", ["study"], keys) if study is None else _command(keys, study)


def plugin_function(method: Method) -> Any:
    """The user's function, as `methods.plugin` holds it."""
    return method.test.args[0]  # type: ignore[attr-defined]


def _variable(case: Case, role: str) -> str:
    """What the user's code most likely calls the method or scenario."""
    record = getattr(case, role)
    own = record.is_plugin if role == "method" else record.remake.args
    return record.kind if own and record.kind != "lambda" else role


def _changed(options: Options) -> dict[str, Any]:
    values = {key: getattr(options, key) for key in (*_SHAPING, "max_replicates")}
    return {key: value for key, value in values.items() if value != getattr(Options, key)}


def _call(function: str, arguments: list[str], keys: Mapping[str, Any]) -> str:
    keywords = [f"{key}={show(value)}" for key, value in keys.items()]
    return f"simstudy.testing.{function}({', '.join([*arguments, *keywords])})"


def _command(keys: Mapping[str, Any], *arguments: str) -> str:
    words = ["simstudy", "check", *arguments]
    for key, value in keys.items():
        for one in value if isinstance(value, tuple) else [value]:
            words += [_FLAGS.get(key, f"--{key.replace('_', '-')}"), str(one)]
    return " ".join(map(_quoted, words))


def _quoted(word: str) -> str:
    """Double quotes where they are safe, since a SPEC holds single ones."""
    return f'"{word}"' if "'" in word and not re.search(r'["$`!\\]', word) else shlex.quote(word)


def _method_spec(method: Method) -> str | None:
    if not method.is_plugin:
        return method.spec if _literal(method.settings) else None
    declared = {
        "null": (method.null.aspect, Null.aspect),
        "scope": (method.null.scope, Null.scope),
        "estimand": (method.estimand, "beta"),
        "continuous_z": ("continuous_z" in method.takes, True),
        "signals": (method.signals, None),
        "dependence": (method.dependence, "allow"),
    }
    keys = {key: value for key, (value, default) in declared.items() if value != default}
    return _plugin_spec(plugin_function(method), method.test.args[1] | keys)  # type: ignore[attr-defined]


def _scenario_spec(scenario: Scenario) -> str | None:
    remake: Any = scenario.remake  # a plug-in's holds its function and its declarations
    if not remake.args:
        return scenario.spec if _literal(remake.keywords) else None
    return _plugin_spec(remake.args[0], {k: v for k, v in remake.keywords.items() if k != "name"})


def _plugin_spec(function: Any, keys: Mapping[str, Any]) -> str | None:
    reference = _reference(function)
    return call_text(reference, keys) if reference and _literal(keys) else None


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
