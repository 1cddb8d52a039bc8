from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")


@pytest.fixture(scope="session")
def reference():
    """The folder of reference tables."""
    return Path(__file__).parent / "data"


@pytest.fixture
def cli(monkeypatch, capsys, tmp_path):
    """Run a command in this process, in a temporary folder: (status, stdout, stderr)."""
    from simstudy.cli import main

    monkeypatch.chdir(tmp_path)

    def call(*arguments):
        monkeypatch.setattr("sys.argv", ["simstudy", *map(str, arguments)])
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return call
