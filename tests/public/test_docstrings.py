"""Every example in a docstring runs."""

import doctest
import importlib
import pkgutil
import shutil

import pytest

import simstudy

MODULES = [
    importlib.import_module(found.name)
    for found in pkgutil.walk_packages(simstudy.__path__, "simstudy.")
    if found.name != "simstudy.__main__"
]
EXAMPLES = {
    test.name: test
    for module in MODULES
    for test in doctest.DocTestFinder().find(module, globs={"__name__": "__main__"})
    if test.examples
}


@pytest.mark.parametrize("name", EXAMPLES)
def test_examples_run(name, reference, tmp_path, monkeypatch):
    for table in reference.glob("*.csv"):
        shutil.copy(table, tmp_path)
    monkeypatch.chdir(tmp_path)
    faults = []
    flags = doctest.ELLIPSIS | doctest.NORMALIZE_WHITESPACE
    doctest.DocTestRunner(verbose=False, optionflags=flags).run(EXAMPLES[name], out=faults.append)
    assert not faults, "".join(faults)
