"""What another process must share with this one for its rows to be the same."""

import json
from functools import lru_cache

from simstudy.support.version import __version__
from simstudy.usercode.reach import Reach, definition
from simstudy.usercode.releases import ABSENT, release

_MEND = "Install the same on every worker, or restart Python if you have just upgraded it."


@lru_cache(maxsize=256)
def needs_of(parts: frozenset[tuple[Reach, tuple[tuple[str, str], ...]]]) -> str:
    """From the code and releases of some records. It is text, which any Python can read."""
    releases = {name: release for _, pairs in parts for name, release in pairs}
    definitions = {name: d for code, _ in parts for name, d in code.definitions.items()}
    return json.dumps([__version__, releases, definitions], sort_keys=True)


def other_version(needs: str) -> str | None:
    version = json.loads(needs)[0]
    mend = f"Install simstudy {version} there."
    return None if version == __version__ else f"another simstudy version, {__version__}. {mend}"


def difference(needs: str) -> str | None:
    """How this process falls short, to follow the words "A worker has"."""
    return other_version(needs) or _other_release(needs) or _other_code(needs)


def _other_release(needs: str) -> str | None:
    for name, wanted in json.loads(needs)[1].items():
        if wanted != ABSENT and (found := release(name)) != wanted:
            what = f"no {name}" if found == ABSENT else f"{name} {found}"
            return f"{what}, where the study has {name} {wanted}. {_MEND}"
    return None


@lru_cache(maxsize=64)
def _other_code(needs: str) -> str | None:
    for name, digest in json.loads(needs)[2].items():
        try:
            same = definition(name).digest == digest
        except ImportError:
            same = False
        if not same:
            return f"other code for {name.replace(':', '.')}. {_MEND}"
    return None
