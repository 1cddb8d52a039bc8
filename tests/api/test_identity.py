"""Rows are filed under all that they depend on, and under nothing else."""

import functools
import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from helpers import command, run_here, same_rows

import simstudy
from simstudy import RunError, methods, scenarios
from simstudy.engine.identity import Identities
from simstudy.study.specs import kinds
from simstudy.usercode.fingerprint import fingerprint
from simstudy.usercode.reach import definition, reach

NULL = scenarios.null(signals=1)
STUDY = "n = 30\nreplicates = 6\nscenario = 'null(signals=1)'\nmethod = [{}]\n"
READERS = {
    "in each call": "def p(): return float(open(FILE).read())",
    "on import": "P = float(open(FILE).read())\ndef p(): return P",
    "into a cache": "import functools\n@functools.cache\ndef p(): return float(open(FILE).read())",
    "by a program": "from subprocess import *\ndef p(): return float(check_output(['cat', FILE]))",
}


def pvalues(results):
    return set(results.replicates()["pvalue"])


@pytest.mark.parametrize("workers", [0, None])
@pytest.mark.parametrize("reader", READERS)
def test_a_data_file_that_methods_read_is_part_of_their_rows(tmp_path, capsys, reader, workers):
    tests = "".join(f"def {name}(x, y, z, rng): return p()\n" for name in "ab")
    (tmp_path / "m.py").write_text(f"FILE = __file__[:-4] + 'p.txt'\n{READERS[reader]}\n{tests}")
    (tmp_path / "s.toml").write_text(STUDY.format("'m.py:a', 'm.py:b'"))
    for value, stored in ((0.25, False), (0.75, False), (0.25, True)):
        (tmp_path / "p.txt").write_text(str(value))
        assert pvalues(simstudy.run(tmp_path / "s.toml", tmp_path / "out", None, workers)) == {
            value
        }
        assert ("12 of 12 replicates are stored" in capsys.readouterr().err) == stored


def test_a_few_mended_rows_of_a_scenario_s_large_file_are_noticed(tmp_path, capsys):
    file, frame = (
        tmp_path / "pool.csv",
        pd.DataFrame(np.random.default_rng(1).normal(size=(20_000, 2)), columns=["y", "x"]),
    )

    def resampled(n, rng):
        return pd.read_csv(file).sample(n, random_state=rng)

    def run(out):
        return run_here(scenarios.plugin(resampled, formula="y ~ x | 1"), "gcm", 2000, 5, out)

    frame.to_csv(file, index=False)
    first = run(tmp_path / "out").replicates()
    frame.iloc[:20] = 50
    frame.to_csv(file, index=False)
    mended = run(tmp_path / "out")
    assert "pool.csv changed" in capsys.readouterr().err
    assert not mended.replicates().equals(first)
    same_rows(mended, run(None))


def test_files_read_by_compiled_code_or_missing_at_first_count_too(tmp_path):
    def parquet(x, y, z, rng, file=tmp_path / "p.parquet"):
        return pq.read_table(file)["p"][0].as_py()

    def database(x, y, z, rng):
        with closing(sqlite3.connect(tmp_path / "p.db")) as connection:
            return connection.execute("select p from t").fetchone()[0]

    def late(x, y, z, rng):
        return float((tmp_path / "p.txt").read_text())

    assert run_here(NULL, late, out=tmp_path / "late").replicates()["error"].notna().all()
    for value in (0.25, 0.75):
        pd.DataFrame({"p": [value]}).to_parquet(tmp_path / "p.parquet")
        with closing(sqlite3.connect(tmp_path / "p.db")) as connection:
            pd.DataFrame({"p": [value]}).to_sql("t", connection, if_exists="replace")
        (tmp_path / "p.txt").write_text(str(value))
        for test in (parquet, database, late):
            assert pvalues(run_here(NULL, test, out=tmp_path / test.__name__)) == {value}


OTHER_WAYS = {
    "a computed name": "pd.read_parquet(folder / 'parts' / min(['a.parquet'])).p[0]",
    "a folder of tables": "pd.read_parquet(folder / 'parts').p[0]",
    "a URI": "sqlite3.connect(f'file:{folder}/p.db', uri=1).execute(SQL).fetchone()[0]",
    "a shell": "float(subprocess.check_output('cat <p.txt', shell=True, cwd=folder))",
    "a forked child": "float(multiprocessing.Pool(1).apply(Path.read_text, [folder / 'p.txt']))",
    "a pattern": "len(glob.glob(f'{folder}/*.mark')) / 2 - 0.25",
    "a listing": "sum(path.suffix == '.mark' for path in folder.iterdir()) / 2 - 0.25",
}


@pytest.mark.parametrize("way", OTHER_WAYS)
def test_other_ways_to_read_are_heard_too(tmp_path, capsys, way):
    folder = tmp_path / "data"
    (folder / "parts").mkdir(parents=True)
    (tmp_path / "m.py").write_text(
        "import glob, multiprocessing, sqlite3, subprocess\nimport pandas as pd\n"
        "from pathlib import Path\nfolder = Path(__file__).with_name('data')\n"
        f"SQL = 'select p from t'\ndef a(x, y, z, rng): return {OTHER_WAYS[way]}"
    )
    test = methods.plugin(f"{tmp_path}/m.py:a")
    for value in (0.25, 0.75):
        pd.DataFrame({"p": [value]}).to_parquet(folder / "parts/a.parquet")
        with closing(sqlite3.connect(folder / "p.db")) as connection:
            pd.DataFrame({"p": [value]}).to_sql("t", connection, if_exists="replace")
        for name in ("p.txt", f"{value}.mark"):
            (folder / name).write_text(str(value))
        for _ in range(2):
            assert pvalues(run_here(NULL, test, replicates=2, out=tmp_path / "out")) == {value}
        assert capsys.readouterr().err.count("2 of 2 replicates are stored") == 1


def test_libraries_on_the_search_path_count_with_their_requirements(tmp_path):
    """As `pip install --target` leaves them. The last run upgrades one under a live process."""
    for name, code, needs in (
        ("front", "from back import P", "back"),
        ("back", "P = 0.25", "numpy"),
    ):
        about = tmp_path / "site" / f"{name}-1.dist-info"
        about.mkdir(parents=True)
        (about / "METADATA").write_text(f"Name: {name}\nVersion: 1\nRequires-Dist: {needs}\n")
        (about / "RECORD").write_text(f"{name}.py,,\n")
        (about.parent / f"{name}.py").write_text(code)
    script = """
import sys, simstudy
from pathlib import Path
sys.path.append(str(Path("site").resolve()))
sys.dont_write_bytecode = True
def test(x, y, z, rng):
    import front
    return front.P
study = simstudy.Study("null(signals=1)", test, 30, 1)
for _ in range(2):
    print(simstudy.run(study, "out", workers=0).replicates().pvalue[0])
    Path("site/back.py").write_text("P = 0.75")
    Path("site/back-1.dist-info/METADATA").write_text("Name: back\\nVersion: 2\\n")
"""
    options = {"cwd": tmp_path, "capture_output": True, "text": True}
    first, second = (subprocess.run([sys.executable, "-c", script], **options) for _ in range(2))
    assert (first.stdout.split(), second.stdout.split()) == (["0.25"], ["0.75", "0.75"])
    assert "back has been upgraded since it was loaded" in first.stderr


def test_a_script_s_own_cache_never_passes_for_the_new_file(tmp_path):
    read = functools.cache(lambda: float((tmp_path / "p.txt").read_text()))
    for value in (0.25, 0.75):
        (tmp_path / "p.txt").write_text(str(value))
        assert pvalues(run_here(NULL, lambda x, y, z, rng: read(), out=tmp_path / "o")) == {value}


def test_scratch_files_are_no_inputs(tmp_path, capsys):
    def through_files(x, y, z, rng):
        (tmp_path / "in.csv").write_text(str(rng.random()))
        subprocess.run(["cp", tmp_path / "in.csv", tmp_path / "out.csv"], check=True)
        return float((tmp_path / "out.csv").read_text())

    for replicates in (5, 10):
        results = run_here(NULL, through_files, replicates=replicates, out=tmp_path / "out")
    assert "5 of 10 replicates are stored" in capsys.readouterr().err
    assert len(pvalues(results)) == 10


def test_a_file_that_changes_during_the_run_stops_it(tmp_path):
    file, mark = tmp_path / "p.txt", NULL.sample(60, replicate=30).y[0]

    def edited_meanwhile(x, y, z, rng):
        if y[0] == mark and file.read_text() == "0.25":
            os.system(f"printf 0.75 > {file}")
        return float(file.read_text())

    file.write_text("0.25")
    with pytest.raises(RunError, match=r"p\.txt changed while the study ran"):
        run_here(NULL, edited_meanwhile, out=tmp_path / "out")
    assert pvalues(simstudy.load_results(tmp_path / "out")) == {0.25}
    assert pvalues(run_here(NULL, edited_meanwhile, out=tmp_path / "out")) == {0.75}


def test_a_copied_project_is_judged_by_its_own_file(tmp_path):
    first, copy = tmp_path / "first", tmp_path / "copy"
    first.mkdir()
    code = "def a(x, y, z, rng): return float(open(__file__[:-4] + 'p.txt').read())"
    for name, text in (("m.py", code), ("s.toml", STUDY.format("'m.py:a'")), ("p.txt", "0.25")):
        (first / name).write_text(text)
    simstudy.run(first / "s.toml", first / "out", workers=0)
    shutil.copytree(first, copy)
    (copy / "p.txt").write_text("0.75")
    assert pvalues(simstudy.run(copy / "s.toml", copy / "out", workers=0)) == {0.75}


@pytest.mark.parametrize("during", [False, True], ids=["between runs", "during a run"])
def test_a_helper_edited_under_a_live_process_is_never_misfiled(tmp_path, monkeypatch, during):
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.delitem(sys.modules, "late_helper", raising=False)
    helper = tmp_path / "late_helper.py"

    def imports_it(x, y, z, rng):
        import late_helper

        if during:
            helper.write_text("P = 0.75")
        return late_helper.P

    helper.write_text("P = 0.25")
    assert pvalues(run_here(NULL, imports_it, out=tmp_path / "out")) == {0.25}
    helper.write_text("P = 0.75")
    assert pvalues(run_here(NULL, imports_it, out=tmp_path / "out")) == {0.75}


def test_an_upgrade_recomputes_only_what_it_changed(tmp_path):
    """On a copy of the package, beside which another release of XGBoost is then installed."""
    package = shutil.copytree(Path(simstudy.__file__).parent, tmp_path / "site" / "simstudy")
    script = (
        "import simstudy\n"
        "tests = ['gcm', 'correlation', 'residual_model(learner=\"xgboost\")']\n"
        "study = simstudy.Study('null(signals=1)', tests, 60, 2)\n"
        "print(*(cell.key for cell in simstudy.run(study, 'out', workers=0).outline.cells))"
    )

    def run():
        environment = os.environ | {"PYTHONPATH": str(package.parent)}
        options = {"cwd": tmp_path, "env": environment, "capture_output": True, "text": True}
        ended = subprocess.run([sys.executable, "-c", script], check=True, **options)
        return np.array(ended.stdout.split()), ended.stderr

    def edit(file, old, new):
        text = (package / file).read_text()
        assert old in text
        (package / file).write_text(text.replace(old, new, 1))

    first, _ = run()
    edit("support/version.py", '= "', '= "9')
    edit("methods/correlation.py", "import numpy", "# A remark.\nimport numpy")
    second, notes = run()
    assert (second == first).all()
    assert "6 of 6 replicates are stored" in notes

    edit("methods/correlation.py", "batch.n - 2", "batch.n - 3")
    third, notes = run()
    assert (third == first).tolist() == [True, False, True]
    assert "method 'correlation' changed: simstudy's code" in notes
    assert len(simstudy.load_results(tmp_path / "out/earlier/1").replicates()) == 6

    script = "import xgboost; xgboost.__version__ = '99.0'\n" + script
    fourth, notes = run()
    assert (fourth == third).tolist() == [True, True, False]
    assert "to 99.0" in notes


def test_a_built_in_s_identity_does_not_change_with_use():
    records = [kind() for kind in kinds(methods).values()]
    before = {
        name: d for r in records for name, d in Identities().of(r).built_in.definitions.items()
    }
    run_here("linear(signals=2)", ["gcm", "omnibus", "pcm"], replicates=1)
    run_here("normal_confounders", ["gcm", "omnibus"], replicates=1)
    assert {name: definition.__wrapped__(name).digest for name in before} == before


def test_each_built_in_depends_on_its_own_libraries_and_learners():
    plain, forest, boosted = (
        Identities().of(method)
        for method in (methods.gcm(), methods.pcm(), methods.pcm(learner="xgboost"))
    )
    assert {"Python", "numpy", "scipy", "numba"} <= plain.releases.keys()
    assert ["xgboost" in one.releases for one in (plain, forest, boosted)] == [False, False, True]
    grows_trees = ["simstudy.learners.growth" in one.built_in.imports for one in (plain, forest)]
    assert grows_trees == [False, True]


def test_a_library_that_a_plugin_imports_counts_with_what_it_computes_with():
    def kci(x, y, z, rng):
        from causallearn.utils.KCI.KCI import KCI_CInd

        return KCI_CInd().compute_pvalue(x, y, z)[0]

    assert {"causallearn", "sklearn", "scipy"} <= Identities().of(
        methods.plugin(kci)
    ).releases.keys()


@pytest.mark.parametrize("place", [0.0, 0.3, 0.6, 0.97])
def test_zeroed_bytes_in_a_row_file_are_noticed_and_computed_again(tmp_path, capsys, place):
    whole = run_here(NULL, "gcm", replicates=2000, out=tmp_path).replicates()
    file = max(tmp_path.rglob("*.parquet"), key=lambda path: path.stat().st_size)
    content = bytearray(file.read_bytes())
    start = int(place * (len(content) - 800))
    content[start : start + 800] = bytes(800)
    file.write_bytes(content)
    assert simstudy.load_results(tmp_path).summary()["replicates"].max() < 2000
    assert "Damage was found" in capsys.readouterr().err
    again = run_here(NULL, "gcm", replicates=2000, out=tmp_path)
    assert "1 damaged row file" in capsys.readouterr().err
    pd.testing.assert_frame_equal(again.replicates(), whole)


def test_draws_are_the_same_on_a_processor_without_fused_multiply_add(tmp_path):
    plain = {"NUMBA_CPU_NAME": "generic", "NUMBA_CACHE_DIR": str(tmp_path)}
    printed = [
        command("sample", "linear", "--n", 2000, env=os.environ | extra).stdout
        for extra in ({}, plain)
    ]
    assert len(printed[0]) > 100_000
    assert printed[0] == printed[1]


@pytest.mark.slow
def test_kernels_give_the_same_bits_newly_compiled_and_from_the_cache(tmp_path):
    scenarios.u_shaped().sample(400).to_frame().to_csv(tmp_path / "t.csv", index=False)
    cold = {"env": os.environ | {"NUMBA_CACHE_DIR": str(tmp_path / "cache")}, "cwd": tmp_path}
    printed = [command("analyze", "t.csv", "y ~ . | z", "--json", **cold).stdout for _ in range(2)]
    assert "pvalue" in printed[0]
    assert printed[0] == printed[1]


def test_a_plug_in_reaches_only_the_parts_of_simstudy_that_it_names():
    def returning_a_result(x, y, z):
        return simstudy.Result(0.5)

    found = reach(fingerprint(returning_a_result), fingerprint(methods.gcm()))
    assert "simstudy.core.result:Result" in found.definitions
    assert not [name for name in found.imports if name.startswith(("simstudy.engine", "xgboost"))]


def test_a_plug_in_that_names_all_of_simstudy_runs_on_workers(tmp_path):
    """Each process must find the same digest for every definition that it could reach."""
    names = ", ".join(f"simstudy.{name}" for name in simstudy.__all__)
    code = f"import simstudy\ndef a(x, y, z): return 0.5\ndef unused(): return {names}\n"
    (tmp_path / "m.py").write_text(code)
    (tmp_path / "s.toml").write_text(STUDY.format("'m.py:a'"))
    assert pvalues(simstudy.run(tmp_path / "s.toml", workers=1)) == {0.5}
