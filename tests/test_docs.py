"""The manual's examples run, page by page, and its links lead somewhere."""

import re
import shlex
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.M | re.S)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, cli, reference):
    for table in reference.glob("*.csv"):
        shutil.copy(table, ".")
    shutil.copytree(reference, "tests/data")
    namespace = {"__name__": "__main__"}
    for language, text in BLOCK.findall(page.read_text()):
        if named := re.match(r"# (\w+\.(?:toml|py))\n", text):
            Path(named[1]).write_text(text)
        if language == "python":
            exec(compile(text, page.name, "exec"), namespace)
        elif language == "console":
            for line in re.findall(r"^\$ simstudy (.*)", text.replace("\\\n", ""), re.M):
                status, _, notes = cli(*shlex.split(line, comments=True))
                assert status == 0, f"{line}: {notes}"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
