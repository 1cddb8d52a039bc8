"""Long work says what it is doing, on a terminal alone."""

import os
import sys
import time
from threading import Thread

import pytest

import simstudy
from simstudy.support.progress import QUIET_SECONDS, progress_line, tell


@pytest.fixture
def shown(monkeypatch):
    """Run a function with a terminal as stderr, and give what it wrote there."""
    pty = pytest.importorskip("pty")
    monkeypatch.setenv("TERM", "xterm")

    def call(work):
        (reader, writer), parts = pty.openpty(), []

        def read():
            while not b"".join(parts).endswith(b"\0"):
                parts.append(os.read(reader, 4096))

        (thread := Thread(target=read, daemon=True)).start()
        with os.fdopen(writer, "w", encoding="utf-8") as terminal, monkeypatch.context() as patch:
            patch.setattr(sys, "stderr", terminal)
            work()
            print("\0", end="", file=terminal, flush=True)
            thread.join()
        os.close(reader)
        return b"".join(parts).decode().removesuffix("\0")

    return call


def dawdle(x, y, z):
    time.sleep(1.5 * QUIET_SECONDS)
    return 0.5


def test_a_slow_analysis_names_its_method(shown, reference):
    text = shown(lambda: simstudy.analyze(reference / "factory.csv", "scrap ~ x1 + x2 | 1", dawdle))
    assert "Testing with dawdle (1 s)" in text


def work(seconds):
    with progress_line("Starting"):
        tell("[bold]a\x1bb", 0.5)
        time.sleep(seconds)


def test_brief_work_shows_nothing_and_names_stay_text(shown):
    assert shown(lambda: work(0)) == ""
    assert "[bold]a b" in shown(lambda: work(2 * QUIET_SECONDS))


def test_a_log_gets_nothing(capsys):
    work(1.2 * QUIET_SECONDS)
    assert capsys.readouterr() == ("", "")
