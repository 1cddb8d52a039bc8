import pytest

from simstudy import InputError, Study, load_study, methods, scenarios
from simstudy.study.file import shipped_studies
from simstudy.study.specs import build, parse_scenario

CLEAN = """seed = 3
n = [100]

[[scenario]]
kind = "linear"
effect = [0.0, 0.1]
noise = "heavy"

[[method]]
kind = "gcm"
signals = ["x1"]
"""


@pytest.fixture
def load(tmp_path):
    def write_and_load(text):
        (tmp_path / "s.toml").write_bytes(text.encode())
        return load_study(tmp_path / "s.toml")

    return write_and_load


@pytest.mark.parametrize(
    "typed",
    [
        "\ufeff" + CLEAN,
        CLEAN.replace("\n", "\r\n"),
        CLEAN.replace('"gcm"', '"GCM"').replace("heavy", "Heavy").replace("linear", " Linear "),
        CLEAN.replace("[100]", "100").replace('["x1"]', '"x1"'),
        CLEAN.replace("[100]", "[1e2, 100]").replace("0.0", "0"),
        CLEAN.replace("seed", "Seed").replace("kind", "Kind").replace("effect", "EFFECT"),
        CLEAN.replace("[[method]]", "[method]"),
    ],
)
def test_files_as_people_type_them(load, typed):
    assert repr(load(typed)) == repr(load(CLEAN))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("seed", "sede", "s.toml: Unknown key 'sede'. Did you mean 'seed'"),
        ("effect", "efect", r"\[\[scenario\]\] 1: Unknown setting 'efect'. Did you mean 'effect'"),
        ('"gcm"', '"gmc"', r"\[\[method\]\] 1: Unknown method 'gmc'. Did you mean 'gcm'"),
        ("[100]", "[5]", "needs at least 10 rows.*Raise n"),
        ("[100]", "[100", "line 4"),
        ("seed = 3", "seed =\xa03", r"line 1.*Mend 'seed =\\xa03'"),
        ("[100]", "[]", "n is empty"),
        ("[100]", "[100.5]", "n = "),
        ("[100]", "[100_000_000]", "above the limit of 10,000,000"),
        ("seed = 3", "replicates = 0", "replicates = 0"),
        ("seed = 3", "replicates = 10_000_000_000", "1000000000"),
        ("seed = 3", "alpha = 5", "alpha = 5"),
        ("seed = 3", "adjust = 'sidak'", "'holm'"),
        ('["x1"]', '["x13"]', "Unknown signal 'x13'"),
        ('["x1"]', '["x1"]\nalpha = 0.1', "Move it above the first table"),
        ('"gcm"', '"absent.py:f"', "no file"),
        ("0.0, 0.1", "0.1, 0.1", "stands twice"),
    ],
)
def test_refusals_name_the_place_and_the_mend(load, old, new, message):
    with pytest.raises(InputError, match=message):
        load(CLEAN.replace(old, new))


def test_too_many_cells_are_refused():
    with pytest.raises(InputError, match="number of cells"):
        Study(scenarios.null(), methods.gcm(), n=range(10, 200_000))


def test_sweeps_cross_and_methods_get_names_apart():
    study = Study("linear(effect=[0, 0.1], sd=[1, 2])", "gcm(correction=[True, False])", 50)
    assert len(study.cells) == 8
    assert [m.name for m in study.methods] == ["gcm(correction=True)", "gcm(correction=False)"]


def test_a_spec_is_read_and_never_run():
    [method] = build(methods, "gcm(correction=false, interval=delta)")
    assert method.settings["interval"] == "delta"
    assert parse_scenario("linear(shares=[0.5, 0.5])").layout.conditions[0].classes == 2
    for spec in ("linear(effect=print(1))", "linear(0.1)", "linear(effect=0.1"):
        with pytest.raises(InputError, match="literal keywords"):
            parse_scenario(spec)


@pytest.mark.parametrize("name", shipped_studies())
def test_shipped_studies_load_by_name(name):
    assert load_study(name).cells


def test_a_misspelt_study_gets_the_nearest_one(load, tmp_path):
    load(CLEAN)
    for typed, meant in (("quikstart", "'quickstart'"), (tmp_path / "s", "s.toml'")):
        with pytest.raises(InputError, match=f"Did you mean .*{meant}"):
            load_study(typed)
