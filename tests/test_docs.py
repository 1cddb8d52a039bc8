"""The manual's examples run, page by page, and print what the page says that they do.

A page makes three kinds of claim about the output of an example:

- In a `console` block, the lines under a command are part of its output.
- In a `python` block, so is the text of each comment that starts with `# ->`.
- In the text up to the next example, a number in bold is one that was printed, rounded to the
  digits shown. After the word "about" it may be off by a twentieth. Tables are not read.

Line breaks and spacing do not matter, and `...` stands for any text. A `latex` block must compile,
where pdflatex is installed.
"""

import re
import shlex
import shutil
from pathlib import Path

import pytest
from helpers import latex_faults

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)
COMMAND = re.compile(r"^\$ simstudy (.*)\n((?:(?!\$ ).*\n)*)", re.M)
NUMBER = r"[-−]?\d+(?:,\d{3})*(?:\.\d+)?(?:e[-+]\d+)?%?"
QUOTED = re.compile(rf"([Aa]bout\s+)?\*\*({NUMBER})\*\*")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, capsys, reference):
    for table in reference.glob("*.csv"):
        shutil.copy(table, ".")
    shutil.copytree(reference, "tests/data")
    namespace, printed, wrong = {"__name__": "__main__"}, "", []
    parts = BLOCK.split(page.read_text("utf-8"))
    for language, code, prose in zip(parts[1::3], parts[2::3], parts[3::3], strict=True):
        if named := re.match(r"# (\w+\.(?:toml|py))\n", code):
            Path(named[1]).write_text(code)
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            printed = capsys.readouterr().out
            wrong += unprinted("...".join(re.findall(r"# -> (.*)", code)), printed)
        elif language == "console":
            printed = ""
            for line, shown in COMMAND.findall(code.replace("\\\n", "")):
                status, output, notes = cli(*shlex.split(line, comments=True))
                assert status == 0, f"{line}: {notes}"
                wrong += unprinted(shown, notes + output)
                printed += notes + output
        elif language == "latex" and shutil.which("pdflatex"):
            wrong += latex_faults(code)
        wrong += misquoted(prose, printed)
    assert not wrong, "\n\n".join(wrong)


def unprinted(shown, printed):
    pieces = (re.escape(" ".join(piece.split())) for piece in shown.split("..."))
    if re.search(".*".join(pieces), " ".join(printed.split())):
        return []
    return [f"The page shows\n{shown}\nbut the example prints\n{printed}"]


def misquoted(prose, printed):
    values = [value(number) for number in re.findall(rf"(?<![\w.]){NUMBER}", printed)]
    return [
        f"The page quotes {number}, but the example prints\n{printed}"
        for about, number in QUOTED.findall(re.sub(r"(?m)^\|.*", "", prose))
        if not any(abs(found - value(number)) <= slack(number, about) for found in values)
    ]


def value(number):
    plain = number.replace("−", "-").replace(",", "")
    return float(plain[:-1]) / 100 if plain.endswith("%") else float(plain)


def slack(number, about):
    decimals = len(number.rstrip("%").partition(".")[2]) + 2 * number.endswith("%")
    return max(0.5001 * 10**-decimals, abs(value(number)) / 20 if about else 0)


@pytest.mark.parametrize(
    "prose, right",
    [
        ("**1,250** rows, **4.8%** and **−0.17**", True),
        ("about **1,200** rows, and **5%**", True),
        ("**1,200** rows", False),
        ("about **1,100** rows", False),
        ("**4.9%**", False),
        ("**0.17**", False),
        ("**7**", False),
    ],
)
def test_a_misquoted_number_is_noticed(prose, right):
    assert (not misquoted(prose, "x7: n = 1,250, size 0.0482, slope -0.171")) == right


def test_wrong_output_is_noticed():
    assert not unprinted("n = 352 ...\n  rows.", "So n = 352 (350 to 354) rows.")
    assert unprinted("n = 353 ... rows.", "So n = 352 (350 to 354) rows.")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
