"""Builds the manual as a site, with Sphinx. `make docs` runs it.

The pages are plain Markdown, so that they read as well in the repository. What only the site needs
is added here as each page is read.
"""

import re
import shutil
from pathlib import Path

import simstudy
from simstudy.core.factories import sections

ROOT = Path(__file__).parents[1]
# The kinds in each of these modules share most of their settings with the one named.
FULLY_LISTED = {"simstudy.scenarios": "linear", "simstudy.methods": "auto"}

project = "simstudy"
release = simstudy.__version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
root_doc = "docs/index"
include_patterns = ["CHANGELOG.md", "docs/**"]
exclude_patterns = [".*", "out", "site"]

myst_enable_extensions = ["attrs_inline"]
myst_heading_anchors = 3
smartquotes_action = "D"  # dashes only, since quotation marks in docstrings stand for code

default_role = "literal"
add_module_names = False
autodoc_member_order = "bysource"
autodoc_typehints = "none"  # the docstrings give each type in words
autodoc_inherit_docstrings = False
napoleon_google_docstring = False
napoleon_use_ivar = True
napoleon_use_rtype = False

html_theme = "furo"
html_title = f"simstudy {release}"
html_copy_source = False
html_show_copyright = False
html_static_path = ["site.css"]
html_css_files = ["site.css"]


def setup(app):
    app.connect("source-read", add_navigation)
    app.connect("source-read", link_to_html_reports)
    app.connect("autodoc-process-docstring", fold_shared_settings, priority=100)
    app.connect("build-finished", add_reports_and_front_door)


def add_navigation(app, name, source):
    """Each section of the contents page becomes one of the sidebar, with the pages it lists."""
    if name != root_doc:
        return
    for section in re.split(r"^## ", source[0], flags=re.M)[1:]:
        entries = re.findall(r"^\| \[(.+?)\]\((?!\.\./reports)(\S+?)\)", section, re.M)
        if entries:
            pages = "\n".join(f"{title.replace('`', '')} <{path}>" for title, path in entries)
            caption = section.partition("\n")[0]
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {caption}\n\n{pages}\n```\n"


def link_to_html_reports(app, name, source):
    source[0] = re.sub(r"(\]\(\.\./reports/\w+/report)\.md\)", r"\1.html){.external}", source[0])


def fold_shared_settings(app, what, name, kind, options, lines):
    """Describe the settings that kinds share once, and not again for each kind."""
    module, _, own_name = name.rpartition(".")
    model = FULLY_LISTED.get(module, own_name)
    if model == own_name:
        return
    described = settings(getattr(getattr(simstudy, module.partition(".")[2]), model))
    shared = [entry for entry in settings(kind) if entry in described]
    text = "\n".join(lines)
    for entry in shared:
        text = text.replace(f"\n{entry}\n", "\n")
    if shared:
        summary, _, rest = text.replace("Parameters\n----------\n\n", "").partition("\n\n")
        note = f"Settings that are not described here are as in :func:`{model}`."
        text = f"{summary}\n\n{note}\n\n{rest}"
    lines[:] = text.split("\n")


def settings(kind):
    """The entries under Parameters in its docstring."""
    return re.findall(r"^\S.*(?:\n .*)*", sections(kind.__doc__).get("Parameters", ""), re.M)


def add_reports_and_front_door(app, error):
    site = Path(app.outdir)
    for report in ROOT.glob("reports/*/report.html"):
        copy = site / report.relative_to(ROOT)
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(report, copy)
    redirect = f'<meta http-equiv="refresh" content="0; url={root_doc}.html">'
    (site / "index.html").write_text(f"<!doctype html>{redirect}\n", "utf-8")
