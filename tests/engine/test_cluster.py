"""Real clusters, real signals and real kills, all on loopback."""

import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import psutil
import pytest
from distributed import Client
from helpers import command, run_here, same_rows
from scipy.stats import uniform

import simstudy
from simstudy import InputError, RunError, methods, scenarios
from simstudy.core.method import Context

pytestmark = pytest.mark.skipif(os.name != "posix", reason="uses POSIX signals")

SLOW_STUDY = """n = 40
replicates = {replicates}
[[scenario]]
kind = "null"
signals = 1
[[method]]
kind = "gcm"
[[method]]
kind = "mine.py:slow"
"""


def write_slow_study(folder, replicates):
    """A plug-in that imports a file beside it, and is slow only where PAUSE is set."""
    (folder / "s.toml").write_text(SLOW_STUDY.format(replicates=replicates))
    (folder / "beside.py").write_text("def shrink(p):\n    return p / 2\n")
    (folder / "mine.py").write_text(
        "import os, time\nimport beside\n"
        "def slow(x, y, z, rng):\n"
        "    time.sleep(float(os.environ.get('PAUSE', 0)))\n"
        "    return beside.shrink(rng.random())\n"
    )
    return folder / "s.toml"


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.01)


def saved(out):
    return len(list(out.glob("store/rows/*.parquet")))


def alive(processes):
    living = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            living += [process] * (process.status() != psutil.STATUS_ZOMBIE)
    return living


@pytest.fixture
def start():
    """Start `python ARGUMENTS...`; whatever is left is killed after the test."""
    started = []

    def popen(*arguments, pause=0.0, **options):
        line, env = [sys.executable, *map(str, arguments)], os.environ | {"PAUSE": str(pause)}
        options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
        started.append(psutil.Popen(line, env=env, text=True, start_new_session=True, **options))
        return started[-1]

    yield popen
    for process in started:
        with suppress(psutil.NoSuchProcess):
            process.kill()
        process.wait()


def test_rows_do_not_depend_on_workers_or_the_order_of_methods():
    scale = 0.5

    def closure(x, y, z, rng):
        return scale * rng.random() * uniform.rvs()

    links = [scenarios.linear(signals=2), scenarios.u_shaped(signals=2, group_sizes="random")]
    tests = [methods.gcm(replicates=3000), methods.omnibus(), closure]
    here = run_here(links, tests, [30, 400], 40)
    for workers in (1, 2):
        there = run_here(links, tests[::-1], [30, 400], 40, workers=workers)
        same_rows(here, there)
    rows = here.replicates().query("scenario == 'linear' and n == 400 and method == 'gcm'")
    alone = links[0].sample(400, replicate=2345).as_batch()
    context = Context((0, 1))
    expected = rows.query("replicate == 2345")["pvalue"].tolist()
    assert tests[0].test(alone, context)["pvalue"][0].tolist() == expected


def test_a_cluster_with_no_shared_folder_survives_a_killed_worker(tmp_path, start):
    project, elsewhere = tmp_path / "project", tmp_path / "elsewhere"
    project.mkdir()
    elsewhere.mkdir()
    study = simstudy.load_study(write_slow_study(project, 600))
    for file in project.glob("*.py"):
        file.unlink()
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared = ["--scheduler-file", tmp_path / "scheduler.json", *local]
    start("-m", "distributed.cli.dask_scheduler", "--port", 0, *shared, cwd=elsewhere)
    worker = ["-m", "distributed.cli.dask_worker", "--no-nanny", *shared]
    workers = [start(*worker, "--nthreads", k, cwd=elsewhere, pause=0.01) for k in (1, 2)]
    with Client(scheduler_file=str(tmp_path / "scheduler.json"), timeout=120) as client:
        client.wait_for_workers(2)
        with ThreadPoolExecutor() as thread:
            running = thread.submit(simstudy.run, study, tmp_path / "out", client.scheduler.address)
            wait_for(lambda: saved(tmp_path / "out") >= 4 or running.done())
            assert not running.done()
            workers[0].kill()
            same_rows(running.result(), simstudy.run(study, workers=0))

        client.run(exec, "import simstudy; simstudy.__version__ = '0.0.1'")
        with pytest.raises(RunError, match=r"another simstudy version, 0\.0\.1\. Install"):
            simstudy.run(study, client=client)


def test_ctrl_c_stops_quickly_keeps_work_and_leaves_no_process(tmp_path, start):
    study, out = write_slow_study(tmp_path, 100_000), tmp_path / "out"
    arguments = ["-m", "simstudy", "run", study, "--out", out, "--workers", 2]
    run = start(*arguments, pause=0.01, stderr=subprocess.PIPE)
    wait_for(lambda: saved(out) >= 4)
    family = [run, *run.children(recursive=True)]
    sockets = [c for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert {socket.laddr.ip for socket in sockets} == {"127.0.0.1"}
    os.killpg(run.pid, signal.SIGINT)
    notes = run.communicate(timeout=5)[1]
    assert run.returncode == 130
    assert "same command again" in notes
    assert "Traceback" not in notes
    wait_for(lambda: not alive(family), 2)
    assert simstudy.load_results(out).summary()["replicates"].min() > 0


def test_workers_end_with_a_killed_client(tmp_path, start):
    study, out = write_slow_study(tmp_path, 100_000), tmp_path / "out"
    run = start("-m", "simstudy", "run", study, "--out", out, "--workers", 1, pause=0.01)
    wait_for(lambda: saved(out) >= 2)
    family = run.children(recursive=True)
    run.kill()
    assert len(family) >= 2
    wait_for(lambda: not alive(family), 10)


KILLER = """
import os, random, signal, sys, time
from pathlib import Path
import simstudy
study, out, chance = simstudy.load_study(sys.argv[1]), Path(sys.argv[2]), random.Random(1)
simstudy.run(study.with_replicates(1), workers=0)
for _ in range(20):
    if (pid := os.fork()) == 0:
        simstudy.run(study, out, workers=0, progress=False)
        os._exit(0)
    time.sleep(chance.uniform(0, 0.7))
    os.kill(pid, signal.SIGKILL)
    assert os.waitpid(pid, 0)[1] == signal.SIGKILL
"""


def test_twenty_kills_at_random_moments_lose_and_double_nothing(tmp_path, start):
    study, out = write_slow_study(tmp_path, 3000), tmp_path / "out"
    assert start("-c", KILLER, study, out, pause=0.004).wait() == 0
    assert saved(out) > 0
    same_rows(simstudy.run(study, out, workers=0), simstudy.run(study, workers=0))


def test_a_full_disk_gives_a_clear_message_and_a_store_that_resumes(tmp_path):
    import resource

    study, out = tmp_path / "s.toml", tmp_path / "out"
    study.write_text("n = 30\nreplicates = 20000\nscenario = 'null'\nmethod = 'gcm'")
    undisturbed = simstudy.run(study, workers=0)

    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    ended = command("run", study, "--out", out, "--workers", 0, preexec_fn=limit)
    assert ended.returncode == 1
    assert "Could not write" in ended.stderr
    assert "Traceback" not in ended.stderr
    same_rows(simstudy.run(study, out, workers=0), undisturbed)


def test_a_script_needs_no_main_guard(tmp_path):
    (tmp_path / "helper.py").write_text("P = 0.5\ndef answer():\n    return P\n")
    (tmp_path / "script.py").write_text(
        "import helper, simstudy\n"
        "helper.P = 0.25\n"
        "study = simstudy.Study('null(signals=1)', lambda x, y, z, rng: helper.answer(), 30, 4)\n"
        "print(simstudy.run(study, workers=1, progress=False).replicates().pvalue.sum())\n"
    )
    ended = subprocess.run([sys.executable, tmp_path / "script.py"], capture_output=True, text=True)
    assert (ended.stdout, ended.stderr) == ("1.0\n", "")


def test_a_plugin_that_cannot_travel_is_refused_with_the_mend():
    lock = threading.Lock()
    with pytest.raises(InputError, match=r"cannot be sent to workers.*0 workers"):
        run_here("null", lambda x, y, z, rng: 0.5 * bool(lock), workers=None)
