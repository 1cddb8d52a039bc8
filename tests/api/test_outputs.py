"""A command replaces only what it wrote for the same job, and that nobody has edited since."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
from helpers import run_here

import simstudy
from simstudy import InputError, scenarios

STUDY = "n = 40\nreplicates = 250\nmethod = 'gcm'\n[[scenario]]\nkind = '{}'\nsignals = 1\n"
COMMANDS = {
    "run": "run study.toml --out out",
    "plan": "plan --scenario linear(effect=0.3,signals=1) --method gcm --budget 500 --out out",
    "analyze": "analyze table.csv y~x1|z --method gcm --out out",
}


@pytest.fixture(autouse=True)
def project(cli):
    Path("study.toml").write_text(STUDY.format("null"))
    scenarios.linear(signals=2).sample(60).to_frame().to_csv("table.csv", index=False)


def files_in(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def write(path, text="mine"):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)


def assert_refused(cli, line, message, folder="."):
    before = files_in(folder)
    status, _, notes = cli(*line.split())
    assert (status, files_in(folder)) == (2, before)
    assert message in notes


@pytest.mark.parametrize("command", COMMANDS)
def test_the_user_s_own_report_is_refused_before_any_work(cli, command):
    write("out/report.md", "![size](figures/size.png)\n")
    write("out/summary.csv")
    write("out/figures/size.png")
    assert_refused(cli, COMMANDS[command], "report.md is not simstudy's own")


@pytest.mark.parametrize("name", ["store/lock.txt", "store", "figures", "store/format"])
def test_the_user_s_own_store_or_figures_is_left_alone(cli, name):
    write(f"out/{name}")
    assert_refused(cli, COMMANDS["run"], "Choose another")


def test_figures_go_beside_the_user_s_and_only_our_own_stale_ones_are_removed(cli):
    write("out/figures/size.png")
    Path("study.toml").write_text(STUDY.format("linear") + "effect = [0.0, 0.1]")
    assert cli(*COMMANDS["run"].split())[0] == 0
    assert "figures/size_2.png" in Path("out/report.md").read_text()
    write("out/figures/data.png", "retouched")
    assert cli("report", "out")[0] == 0
    shown = {path.name for path in Path("out/figures").iterdir()}
    assert {"size.png", "size_2.png", "data.png", "data_2.png"} <= shown
    assert "size_3.png" not in shown
    assert [Path("out/figures", name).read_text() for name in ("size.png", "data.png")] == [
        "mine",
        "retouched",
    ]


def test_each_job_may_run_again_but_not_in_another_s_folder(cli):
    for name, line in COMMANDS.items():
        assert [cli(*line.split())[0] for _ in range(2)] == [0, 0]
        assert not Path("out/earlier").exists()
        for other in COMMANDS.keys() - {name}:
            assert_refused(cli, COMMANDS[other], "holds the results of another")
        if (unlike := line.replace("x1", "x2").replace("0.3", "0.4")) != line:
            assert_refused(cli, unlike, "holds the results of another")
        with Path("out/report.md").open("a") as report:
            report.write("My remarks.")
        assert_refused(cli, line, "report.md has been edited")
        shutil.rmtree("out")


def test_a_mended_data_frame_is_the_same_job_and_another_is_not():
    first, other = (scenarios.linear(signals=1).sample(60, seed).to_frame() for seed in (1, 2))
    for frame in (first, first.iloc[3:]):
        simstudy.analyze(frame, "y ~ x1 | z", "gcm", out="out")
    with pytest.raises(InputError, match="another analysis"):
        simstudy.analyze(other, "y ~ x1 | z", "gcm", out="out")


def test_an_edited_report_stays_and_the_new_one_can_go_elsewhere(cli):
    cli(*COMMANDS["run"].split())
    write("out/summary.csv")
    assert_refused(cli, "report out", "summary.csv has been edited")
    assert cli("report", "out", "--out", "copy")[0] == 0
    assert pd.read_csv("copy/summary.csv")["replicates"].max() == 250
    with pytest.raises(InputError, match="another study"):
        run_here("null(signals=1)", "gcm", out="second").report("copy")


def test_two_study_files_of_one_name_do_not_share_a_folder_but_a_moved_project_does(cli):
    write("a/study.toml", STUDY.format("null"))
    write("b/study.toml", STUDY.format("null").replace("40", "50"))
    assert cli("run", "a/study.toml")[0] == 0
    assert_refused(cli, "run b/study.toml", "another study (a/study.toml)")
    assert_refused(cli, "replay b/study.toml", "another study")
    shutil.copytree("a", "copy/a")
    shutil.copytree("out", "copy/out")
    assert "250 of 250" in cli("run", "copy/a/study.toml", "--out", "copy/out/study")[2]
    Path("a/study.toml").rename("a/renamed.toml")
    assert "250 of 250" in cli("run", "a/renamed.toml", "--out", "out/study")[2]


def test_replay_and_init_write_beside_or_refuse(cli):
    write("out/study/replay.csv")
    for replicate in (0, 1):
        assert "replay_2.csv" in cli("replay", "study.toml", "--replicate", replicate)[1]
    assert Path("out/study/replay.csv").read_text() == "mine"
    assert_refused(cli, "init", "exists already")


def test_superseded_results_stay_whole_with_their_report(cli):
    cli(*COMMANDS["run"].split())
    first, report = simstudy.load_results("out").replicates(), Path("out/report.md").read_bytes()
    Path("study.toml").write_text("seed = 2\n" + STUDY.format("null"))
    assert "seed changed from 1 to 2" in cli(*COMMANDS["run"].split())[2]
    assert Path("out/earlier/1/report.md").read_bytes() == report
    assert not simstudy.load_results("out").replicates().equals(first)
    shutil.move("out/earlier/1", "kept")
    shutil.rmtree("out")
    pd.testing.assert_frame_equal(simstudy.load_results("kept").replicates(), first)
    assert cli("report", "kept")[0] == 0


def test_a_folder_in_format_1_resumes_and_keeps_all_that_it_held(cli, reference):
    shutil.copytree(reference / "format-1", "out")
    write("out/report.md", "Perhaps edited.")
    before = simstudy.load_results("out").replicates()
    write("other.toml", STUDY.format("saturating"))
    assert_refused(cli, "run other.toml --out out", "another study")
    write("study.toml", STUDY.format("linear"))
    status, _, notes = cli(*COMMANDS["run"].split())
    assert status == 0
    assert "upgraded from 0.1" in notes
    assert Path("out/earlier/1/report.md").read_text() == "Perhaps edited."
    pd.testing.assert_frame_equal(simstudy.load_results("out/earlier/1").replicates(), before)
    assert len(simstudy.load_results("out").replicates()) == 250
    assert cli("report", "out/earlier/1")[0] == 0


def test_only_an_unedited_baseline_of_the_same_study_is_updated(cli):
    update = "check study.toml --update-baseline --baseline "
    assert_refused(cli, update + "table.csv", "is not a baseline")
    for _ in range(2):
        assert "Wrote the baseline" in cli(*(update + "b.json").split())[1]
    write("other.toml", STUDY.format("u_shaped"))
    assert_refused(cli, "check other.toml --update-baseline --baseline b.json", "another study's")
    write("b.json", json.dumps(json.loads(Path("b.json").read_text()) | {"note": "mine"}))
    assert_refused(cli, update + "b.json", "has been edited")


def test_a_released_baseline_is_read_whole_and_may_be_updated(cli, reference):
    shutil.copy(reference / "baseline-1.json", "b.json")
    found = json.loads(cli("check", "study.toml", "--baseline", "b.json", "--json")[1])
    compared = [row["verdict"] for row in found if row["check"].startswith("baseline")]
    assert compared == ["pass", "pass"]
    assert "Wrote" in cli("check", "study.toml", "--baseline", "b.json", "--update-baseline")[1]


def test_a_junit_file_replaces_only_its_like(cli):
    assert_refused(cli, "check study.toml --junit table.csv", "is not a JUnit file")
    for _ in range(2):
        assert cli("check", "study.toml", "--junit", "j.xml")[0] != 2
    assert_refused(cli, "check --method gcm --junit j.xml", "another check")
    write("j.xml", Path("j.xml").read_text() + "<!-- mine -->")
    assert_refused(cli, "check study.toml --junit j.xml", "has been edited")
