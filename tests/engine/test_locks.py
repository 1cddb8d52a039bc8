"""Real processes, on a file system whose flock gives the errors that network disks give."""

import errno
import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses flock")

HOLDER = """
import fcntl, sys
from pathlib import Path
def flock(*arguments):
    raise OSError({error}, "no locks here")
fcntl.flock = flock
from simstudy.engine.locks import locked
lock = locked(Path("out/store"))
print("held", flush=True)
sys.stdin.read()
"""


@pytest.mark.parametrize("error", [errno.ENOSYS, errno.ENOLCK], ids=errno.errorcode.get)
def test_without_flock_a_live_run_excludes_and_a_dead_one_does_not(tmp_path, error):
    line = [sys.executable, "-c", HOLDER.format(error=error)]
    options = {"cwd": tmp_path, "text": True, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(line, stdin=subprocess.PIPE, **options) as first:
        assert first.stdout.readline() == "held\n"
        refused = subprocess.run(line, input="", **options)
        assert "If that run has died, delete out/store/lock" in refused.stderr
        first.kill()
    assert subprocess.run(line, input="", **options).stdout == "held\n"
