import subprocess
import sys
import threading

import numpy as np
import pytest

from simstudy import methods, scenarios
from simstudy.engine.identity import Identities
from simstudy.study.specs import kinds
from simstudy.usercode.fingerprint import fingerprint


def digest_of(source):
    namespace = {"__name__": "__main__"}
    exec(source, namespace)
    return fingerprint(namespace["f"]).digest


def test_it_follows_behaviour_and_ignores_layout():
    base = "K = 2\ndef g(x): return x + 1\ndef f(x): return g(x) * K"
    assert digest_of(base) == digest_of("\n# a comment\nUNUSED = 5\n" + base)
    edits = [base.replace("K = 2", "K = 3"), base.replace("x + 1", "x - 1"), base + " + 1"]
    assert len({digest_of(source) for source in [base, *edits]}) == 4


def test_it_sees_closures_classes_and_recursion():
    def scaled(weights):
        return lambda x: x * weights

    prints = [fingerprint(scaled(np.arange(k))).digest for k in (3, 3, 4)]
    assert prints[0] == prints[1] != prints[2]
    source = "class T:\n def __call__(self): return 1 if self else T()()\nf = T()"
    assert digest_of(source) == digest_of(source) != digest_of(source.replace("1", "2"))


def test_an_object_that_cannot_be_pickled_is_no_obstacle():
    lock = threading.Lock()
    assert fingerprint(lambda: lock).has_user_code


def test_it_is_the_same_in_another_process():
    script = (
        "from simstudy.usercode.fingerprint import fingerprint\n"
        "from scipy.stats import norm\n"
        "NAMES = [{'a', 'b', 'c', 'd'}, norm]\n"
        "NAMES.append(NAMES)\n"
        "print(fingerprint(lambda x: x in NAMES or x in {'p', 'q', 'r'}).digest)"
    )
    assert len({subprocess.check_output([sys.executable, "-c", script]) for _ in range(2)}) == 1


def test_no_two_built_ins_share_their_rows_and_none_needs_the_sandbox():
    records = [factory() for factory in kinds(methods).values()]
    records += [scenarios.linear(), scenarios.u_shaped(), scenarios.linear(effect=0.1)]
    prints = [Identities().of(record) for record in records]
    assert len({found.digest for found in prints}) == len(records)
    assert not any(found.own.has_user_code for found in prints)


@pytest.mark.parametrize(
    "source",
    [
        "class T:\n _k = 1\n def __call__(self): return self._k\nf = T()",
        "def f(): return f.k\nf.k = 1",
        "class W:\n def __init__(s, k): s.__wrapped__, s.k = lambda: 0, k\nf = W(1)",
        "K = 1\ndef f():\n class Inner: k = K",
    ],
    ids=["private attribute", "function attribute", "wrapper", "class body"],
)
def test_it_sees_values_wherever_they_are_kept(source):
    assert digest_of(source) == digest_of(source) != digest_of(source.replace("1", "2"))


def test_it_sees_a_submodule_that_is_imported_at_call_time(tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    (tmp_path / "kit").mkdir()
    digests = set()
    for value in (1, 2):
        (tmp_path / "kit" / "part.py").write_text(f"K = {value}")
        digests.add(digest_of("def f():\n from kit import part"))
    assert len(digests) == 2
