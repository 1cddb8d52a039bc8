from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def specimen():
    """The SPEC of a function in specimens.py."""
    return lambda name: f"{Path(__file__).with_name('specimens.py')}:{name}"
