"""Tables to typeset, rare shares, and what can be set of a figure."""

import shutil
import subprocess

import numpy as np
import pytest
from analysed import HOSTILE, case_2, fastac_, paper, run, runaway
from markdown_it import MarkdownIt
from matplotlib.figure import Figure

import fastac
from fastac.analysis.statistics import share
from fastac.reports import style
from fastac.reports.ranking import spread
from fastac.reports.text import percent, printable
from fastac.reports.typesetting import Sheet

TEXTS = [*HOSTILE, r"\input{x} 5% #1 & a_b^c ~", "[a](b) *c* `d` | e", "ρ − ε é ą 中 --x", "*k**-p"]
SHEET = Sheet(
    "$a_b$ <i>", [["x_1", "p"], *([text, "1.5e-07 [-inf, 1,000]"] for text in TEXTS)], {1}, TEXTS
)


def pair():
    return [paper(critic_step="k**-p", p=p) for p in (0.6, 1)]


def test_markdown_reads_back_as_the_text():
    tokens = MarkdownIt("commonmark").enable("table").parse(SHEET.markdown())
    cells = [token.children for token in tokens if token.type == "inline"]
    assert {child.type for cell in cells[1:] for child in cell} == {"text"}
    assert [cell[0].content for cell in cells[3::2][: len(TEXTS)]] == [*map(printable, TEXTS)]


def test_latex_is_escaped():
    text = SHEET.latex()
    assert r"\textbackslash{}input\{x\} 5\% \#1 \& a\_b\textasciicircum{}c" in text
    assert r"$1.5{\times}10^{-7}\;[-\infty, 1{,}000]$" in text and "\n{*}k" in text


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="it needs TeX")
def test_latex_compiles(tmp_path):
    tables = SHEET.latex(), fastac.compare(pair(), measure="rate(J_error)").to_latex()
    body = "\n".join([*tables, fastac.results(pair()).to_latex("optimal", "first_within(loss,0)")])
    head = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (tmp_path / "a.tex").write_text(f"{head}\n{body}\n\\end{{document}}", encoding="utf-8")
    command = ["pdflatex", "-halt-on-error", "-interaction=nonstopmode", "a.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert done.returncode == 0 and "Overfull" not in done.stdout, done.stdout


def test_rare_shares_keep_their_digits():
    rare = np.arange(10**6) < 3
    assert (percent(rare.mean()), percent(1 - rare.mean())) == ("0.0003%", "99.9997%")
    assert spread(*share(1.0 * rare))[0] == "3e-06"
    assert spread(*share(1.0 - rare))[0] == spread(0.999997, np.nan, np.nan)[0] == "0.999997"


def test_a_colour_means_one_thing(tmp_path):
    kinds = ["J", "H", "error", "peaks", "loss"]
    J, H, error, peaks, loss = (
        [line.get_color() for line in style.curves(ax)]
        for ax in fastac.plot(case_2(), tmp_path / "a.png", kind=kinds)
    )
    assert [J[0], J[0], J[1], J[1]] == H and peaks[::2] == error
    assert len({*J, *error, *loss}) == 5
    ax = Figure().add_subplot()
    for trace in pair():
        fastac.plot(trace, kind="J_error", ax=ax)
    assert len({line.get_color() for line in ax.lines}) == 2


def test_growth_gets_a_log_axis_and_settling_does_not():
    def scale(trace, measure):
        return fastac.plot(trace, measure=measure, ax=Figure().add_subplot()).get_yscale()

    def of_step(rule):
        return lambda t: np.tile(rule(t.step[:][:, None] + 1.0), t.replicas)

    assert scale(case_2(), of_step(lambda k: 1.01**k)) == "log"
    assert scale(case_2(), of_step(np.sqrt)) == "log"
    assert scale(case_2(), of_step(lambda k: -(1.01**k))) == "symlog"
    assert scale(case_2(), of_step(lambda k: k / (k + 300))) == scale(case_2(), "J") == "linear"


def test_no_panel_of_an_overview_shows_a_constant(tmp_path):
    trace = run("cartpole", time_limit=5, learner="eligibility")
    axes = fastac.plot(trace, tmp_path / "a.png")
    assert not any(style.is_level(ax) or style.flat_value(ax) for ax in axes)
    assert "policy_values = 0, J = 0" in axes[0].figure.get_suptitle()
    assert "Constant, and so not drawn" in fastac.report(trace, tmp_path / "a.html").read_text()


def test_size_labels_and_scales(tmp_path):
    look = {"size": (3.2, 2.4), "font_size": 8, "title": "$5", "xlabel": "k", "xscale": "linear"}
    look |= {"yscale": "log", "ylim": (1, 99), "labels": {"state": "machine", "J*": "best"}}
    ax = fastac.plot(case_2(), tmp_path / "a.png", kind="J", **look)
    assert (*ax.figure.get_size_inches(), ax.xaxis.label.get_fontsize()) == (3.2, 2.4, 8)
    assert (ax.get_title("left"), ax.get_xlabel(), ax.get_ylim()) == (r"\$5", "k", (1, 99))
    assert (ax.get_xscale(), ax.get_yscale()) == ("linear", "symlog")  # J begins at 0
    assert ax.get_legend().get_title().get_text() == "machine"
    figure = fastac.compare(pair(), measure="J_error").figure(kind="sensitivity", labels={"p": "β"})
    assert [ax.get_xlabel() for ax in figure.axes] == ["β"]


def test_typed_labels_may_be_mathematics_and_names_from_data_may_not(tmp_path):
    model = fastac.from_arrays([[[0.5, 0.5]] * 2], [[1.0], [2.0]], states=["$a^$", "b"])
    trace = fastac.run(model, discount=0.5, steps=100, replicas=2, threads=1)
    look = {"ylabel": r"$\|J_k\|_\infty$", "title": r"\$5 or $6", "labels": {"b": r"$\beta$"}}
    ax = fastac.plot(trace, tmp_path / "a.svg", kind="J", **look)
    assert (ax.get_ylabel(), ax.get_title("left")) == (look["ylabel"], r"\$5 or \$6")
    drawn = (tmp_path / "a.svg").read_text()
    assert "β" in drawn and "∞" in drawn and ">$a^$<" in drawn and ">$5 or $6<" in drawn
    with pytest.raises(fastac.InputError, match=r"xlabel = \$k\^\$: .* cannot read its math"):
        fastac.plot(trace, tmp_path / "b.svg", kind="J", xlabel="$k^$")


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    fastac.compress(runaway(), "a.h5")
    good = "--measure w[1] --measure area(w) --size 7x3 --label step=k --yscale log"
    assert fastac_(f"plot a.h5 -o a.svg {good}").exit_code == 0
    assert 'width="504pt"' in (tmp_path / "a.svg").read_text()
    for line, cause in {
        "--size 3": "two numbers",
        "--size 1e5,3": "from 1.5 to 50",
        "--xscale cubic": "one of linear, log",
        "--xlim 0,10": "above 0 on a log axis",
        "--ylim 2,1": "a lower number and a higher",
        "--label stpe=k": 'no "stpe"',
    }.items():
        said = fastac_(f"plot a.h5 -o b.png --kind peaks {line}")
        assert said.exit_code == 2 and cause in said.stderr, line
