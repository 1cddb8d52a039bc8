"""Real clusters, real signals and real kills, all on loopback."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from http.client import HTTPConnection, HTTPException

import psutil
import pytest
from distributed import Client, Security, rpc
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

        assert not workers[1].children(recursive=True)


@pytest.fixture
def tls_cluster(tmp_path, start):
    """A client of a scheduler and a worker that are started as docs/dask.md says."""
    security, files = Security.temporary(), {}
    for name, text in (("cert", security.tls_ca_file), ("key", security.tls_client_key)):
        files[name] = tmp_path / f"{name}.pem"
        files[name].write_text(text)
    tls = ["--tls-ca-file", files["cert"], "--tls-cert", files["cert"], "--tls-key", files["key"]]
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    shared = ["--scheduler-file", tmp_path / "scheduler.json", *local, *tls]
    start("-m", "distributed.cli.dask_scheduler", "--port", 0, "--protocol", "tls", *shared)
    (tmp_path / "worker").mkdir()
    worker = ["-m", "distributed.cli.dask_worker", "--no-nanny", "--nthreads", 1, *shared]
    start(*worker, cwd=tmp_path / "worker")
    options = {"scheduler_file": str(tmp_path / "scheduler.json"), "security": security}
    with Client(timeout=120, set_as_default=False, **options) as client:
        client.wait_for_workers(1)
        yield client


def test_a_scheduler_with_tls_serves_the_command_and_the_workers_own_files(tmp_path, tls_cluster):
    (tmp_path / "s.toml").write_text(SLOW_STUDY.format(replicates=5))
    (tmp_path / "mine.py").write_text("def slow(x, y, z, rng): return float(open('p.txt').read())")
    line = ["run", "s.toml", "--scheduler", tls_cluster.scheduler.address]
    assert "certificates" in command(*line, cwd=tmp_path).stderr
    files = {"CA_FILE": "cert.pem", "CLIENT__CERT": "cert.pem", "CLIENT__KEY": "key.pem"}
    env = os.environ | {f"DASK_DISTRIBUTED__COMM__TLS__{key}": name for key, name in files.items()}
    for value in (0.25, 0.75):
        (tmp_path / "worker" / "p.txt").write_text(str(value))
        assert command(*line, cwd=tmp_path, env=env).returncode == 0
        rows = simstudy.load_results(tmp_path / "out/s").replicates().query("method == 'slow'")
        assert rows["pvalue"].tolist() == [value] * 5


def test_a_worker_that_differs_in_what_matters_is_refused_by_name(tls_cluster):
    (address,) = tls_cluster.nthreads()
    boosted = simstudy.Study("null(signals=1)", methods.pcm(learner="xgboost"), 60, 1)
    plain = simstudy.Study("null(signals=1)", "correlation", 60, 1)

    def refusal(change, study):
        tls_cluster.run(exec, change, {})
        with pytest.raises(RunError, match=f"Worker {address} has") as raised:
            simstudy.run(study, client=tls_cluster)
        return str(raised.value)

    assert "xgboost 1.0, where" in refusal("import xgboost; xgboost.__version__ = '1.0'", boosted)
    same_rows(simstudy.run(plain, client=tls_cluster), simstudy.run(plain, workers=0))
    other_code = "import sys; sys.modules['simstudy.methods.omnibus.ranks'].np = sys"
    omnibus = simstudy.Study("null(signals=1)", "omnibus", 60, 1)
    assert "other code for simstudy.methods.omnibus" in refusal(other_code, omnibus)
    version = "import simstudy.engine.needs as m; m.__version__ = '0.0.1'"
    assert "another simstudy version, 0.0.1" in refusal(version, plain)
    python = "import sys; sys.version_info = (3, 99, 0, 'final', 0)"
    assert "Python 3.99, where the study has" in refusal(python, plain)
    assert not tls_cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks))


def test_the_local_cluster_admits_only_its_own_run(tmp_path, start):
    study, out = write_slow_study(tmp_path, 100_000), tmp_path / "out"
    run = start("-m", "simstudy", "run", study, "--out", out, "--workers", 1, pause=0.01)
    wait_for(lambda: saved(out) >= 2)
    family = [run, *run.children(recursive=True)]
    sockets = [c for process in family for c in process.net_connections() if c.status == "LISTEN"]
    assert len(sockets) == 2  # the scheduler's and the worker's, and no web server's

    async def identity(address, security):
        async with rpc(
            address, connection_args=security.get_connection_args("client"), timeout=0.5
        ) as peer:
            return await peer.identity()

    for port in (socket.laddr.port for socket in sockets):
        for scheme, security in (("tcp", Security()), ("tls", Security.temporary())):
            with pytest.raises(OSError):
                asyncio.run(identity(f"{scheme}://127.0.0.1:{port}", security))
        with pytest.raises((OSError, HTTPException)):
            page = HTTPConnection("127.0.0.1", port, timeout=5)
            page.request("GET", "/sitemap.json")
            page.getresponse()
    before = saved(out)
    wait_for(lambda: saved(out) > before)


def test_ctrl_c_stops_quickly_keeps_work_and_leaves_no_process(tmp_path, start):
    study, out = write_slow_study(tmp_path, 100_000), tmp_path / "out"
    arguments = ["-m", "simstudy", "run", study, "--out", out, "--workers", 2]
    # A shell's background job, as the tests may be, ignores the signal and passes that on.
    heed = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    run = start(*arguments, pause=0.01, stderr=subprocess.PIPE, preexec_fn=heed)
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
