"""Every `python` and `sh` block of the manual runs, in order, in a folder with a copy of data/.

An `output` block is what the block before it prints, to stdout and stderr. In it `...` stands for
any text, and the amount of white space does not count.
"""

import fnmatch
import glob
import os
import re
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").rglob("*.md"))]
BLOCK = re.compile(r"^```(python|sh|output)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
FENCED = re.compile(r"^```.*?^```$", re.MULTILINE | re.DOTALL)
END = "\f"


def name(page):
    return str(page.relative_to(ROOT))


def printed(blocks, folder):
    """What each block prints. They make one script, so that classes have a source file."""
    shutil.copytree(ROOT / "data", folder / "data")
    script = ["import subprocess as _shell"]
    for language, code in blocks:
        if language != "output":
            script.append(
                code if language == "python" else f"_shell.check_call(['sh', '-ec', {code!r}])"
            )
            script.append(f"print(end={END!r})")
    (folder / "page.py").write_text("\n".join(script), "utf-8")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-u", "page.py"],
        cwd=folder,
        env=os.environ | {"PATH": path, "MPLBACKEND": "Agg", "COLUMNS": "100"},
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout
    return done.stdout.split(END)


def fits(shown, printed):
    """A line of `...` may stand for no line at all, as for a progress bar that never showed."""
    pieces = shown.split("...")
    pattern = "*".join(glob.escape(" ".join(piece.split())) for piece in pieces)
    return fnmatch.fnmatchcase(" ".join(printed.split()), pattern)


@pytest.mark.parametrize("page", [p for p in PAGES if BLOCK.search(p.read_text("utf-8"))], ids=name)
def test_examples_run_and_print_what_the_page_shows(page, tmp_path):
    blocks = BLOCK.findall(page.read_text("utf-8"))
    outputs, wrong = iter(printed(blocks, tmp_path)), []
    for language, text in blocks:
        if language != "output":
            got = next(outputs)
        elif not fits(text, got):
            wrong.append(f"The page shows:\n{text}\nbut the block prints:\n{got}")
    assert not wrong, "\n".join(wrong)


def prose(page):
    return FENCED.sub("", page.read_text("utf-8"))


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    lost = []
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)\)", prose(page)):
        target = page.parent / file if file else page
        if not target.exists() or (anchor and anchor not in anchors(target)):
            lost.append(f"{file}#{anchor}")
    assert lost == []


def test_the_index_leads_to_every_page():
    index = ROOT / "docs/README.md"
    linked = {index.parent / file for file in re.findall(r"\]\(([^)#]+)", prose(index))}
    assert set(index.parent.rglob("*.md")) - linked == {index}


def test_the_generated_pages_are_current():
    for page, text in runpy.run_path(ROOT / "scripts/reference.py")["pages"]().items():
        assert page.read_text("utf-8") == text, "Run scripts/reference.py."
