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


def test_a_scenario_may_have_its_own_n_and_a_method_its_largest(load):
    own = '[[scenario]]\nkind = "u_shaped"\nn = [400, 50]\n'
    study = load(f'{CLEAN}{own}[[method]]\nkind = "omnibus"\nmax_n = 100\n')
    where = [(cell.scenario.name, cell.n, cell.method.name) for cell in study.cells[-3:]]
    assert where == [("u_shaped", 50, "gcm"), ("u_shaped", 50, "omnibus"), ("u_shaped", 400, "gcm")]
    assert {cell.n for cell in study.cells[:-3]} == {100}
    assert {cell.n for cell in study.added_cells} == {50, 400}
    with pytest.raises(InputError, match=r"\[\[scenario\]\] 2: n = 0 is not valid"):
        load(CLEAN + own.replace("[400, 50]", "0"))


def test_a_link_is_judged_on_a_null_that_has_its_n():
    null, link = scenarios.null().with_n([50, 100]), scenarios.linear()
    assert Study([null, link.with_n(50)], ["gcm", "omnibus"], n=400).added_nulls == []
    assert [cell.n for cell in Study([null, link], ["gcm", "omnibus"], 400).added_cells] == [
        400
    ] * 2


def test_links_may_get_fewer_replicates_than_nulls():
    both = [scenarios.null(), scenarios.linear(noise="heavy")]
    study = Study(both, ["gcm", methods.omnibus(replicates=10)], 100, 900, link_replicates=50)
    cells = [*study.cells, *study.added_cells]
    assert [study.most_replicates(c.method, c.scenario) for c in cells] == [900, 10, 50, 10, 50, 10]
    assert study.with_replicates(70).most_replicates(study.methods[0], both[1]) == 70


def test_a_method_is_left_out_where_it_is_unfit_only_if_the_study_says_so():
    given = ["null", "numeric_z"], "gcm_per_group", 100
    with pytest.raises(InputError, match="needs groups"):
        Study(*given)
    assert [cell.scenario.name for cell in Study(*given, skip_unfit=True).cells] == ["null"]
