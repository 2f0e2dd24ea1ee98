"""Plots and the report: the right numbers, on labelled axes, with users' text kept as text."""

import base64
import subprocess
import sys
import tracemalloc
from html.parser import HTMLParser
from xml.etree import ElementTree

import h5py
import numpy as np
import pytest
from analysed import HOSTILE, case_2, fastac_, kinds, labelled, paper, run, runaway
from matplotlib.figure import Figure

import fastac
from fastac.engine import commands
from fastac.engine.settings import configure
from fastac.reports import style

pytestmark = pytest.mark.filterwarnings("error")


def drawn(trace, kind, **options):
    ax = Figure().add_subplot()
    assert fastac.plot(trace, kind=kind, ax=ax, **options) is ax
    return ax


def levels(ax):
    return [line.get_ydata()[0] for line in ax.lines if list(line.get_xdata()) == [0, 1]]


def texts(svg):
    return ["".join(e.itertext()) for e in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_iterates_have_their_band_and_their_exact_value():
    trace = case_2()
    ax = drawn(trace, "J")
    assert ax.lines[0].get_xdata() == pytest.approx(trace.step[1:])
    assert ax.lines[0].get_ydata() == pytest.approx(np.median(trace.J[1:, :, 0], axis=1))
    edge = ax.collections[0].get_paths()[0].vertices
    last = np.unique(edge[edge[:, 0] == 10_000, 1])
    assert last == pytest.approx(np.quantile(trace.J[-1, :, 0], [0.1, 0.9]))
    assert levels(ax) == pytest.approx([55.772727, 61.454545])
    assert levels(drawn(paper(record_states="2"), "J")) == pytest.approx([61.454545])
    assert levels(drawn(paper(learner="classical"), "H")) == []


def test_peaks_error_and_share():
    trace = case_2()
    peaks, error = drawn(trace, "peaks"), drawn(trace, "error")
    assert peaks.lines[0].get_ydata() == pytest.approx(trace.peak_J[1:].max(axis=1))
    assert levels(peaks) == pytest.approx([85])
    assert error.get_xscale() == error.get_yscale() == "log"
    share = drawn(trace, "optimal").lines[0].get_ydata()
    assert share[-1] == fastac.inspect(trace).share_optimal


def just_started(tmp_path):
    with pytest.raises(fastac.Interrupted):
        settings = configure("gosavi-2", preset="paper", steps=1e12, replicas=32)
        commands.start(settings, tmp_path / "new.h5", threads=1, stopping=lambda: True)
    return fastac.open(tmp_path / "new.h5")


@pytest.mark.parametrize(
    "make",
    [
        just_started,
        lambda _: runaway(),
        lambda _: run("cartpole"),
        lambda _: run("gosavi-1", average=True),
        lambda _: paper(steps=1),
        lambda _: paper(record="none"),
        lambda _: paper(record="visits", record_replicas=1, float32=True),
    ],
)
def test_every_kind_draws_on_labelled_axes(make, tmp_path):
    trace = make(tmp_path)
    for ax in fastac.plot(trace, tmp_path / "all.svg", kind=kinds(trace)):
        assert ax.get_xlabel() and ax.get_ylabel() and ax.get_title("left")
        assert ("diverged" in ax.texts[0].get_text()) == (trace.diverged_at >= 0).any()


def test_thousands_of_states_give_a_few_curves_and_one_picture_of_all(tmp_path):
    trace = run("garnet", size=20_000, steps=10**5, replicas=3, per_decade=1)
    axes = {ax.get_title("left"): ax for ax in fastac.plot(trace, tmp_path / "big.png")}
    assert {"Critic: 6 of 20,000 entries", "Critic in 2,858 of 20,000 states"} <= axes.keys()
    chosen = drawn(trace, "H", states=[12345])
    assert chosen.lines[0].get_ydata() == pytest.approx(np.median(trace.H[1:, :, 12345, 0], axis=1))


def test_an_array_is_called_constant_only_in_the_entries_that_were_drawn(tmp_path):
    trace = paper("riverswim", initial=0, exploration=0, steps=100, replicas=1, backend="python")
    heading = fastac.plot(trace, tmp_path / "a.svg")[0].figure.get_suptitle()
    assert np.ptp(trace.H) > 0 and "H = 0 in 6 of 12 entries" in heading


def test_memory_does_not_grow_with_the_trace(tmp_path):
    trace = paper(steps=60_000, every=1, out=tmp_path / "long.h5")
    tracemalloc.start()
    fastac.inspect(trace)
    fastac.plot(trace, tmp_path / "long.png")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < trace.path.stat().st_size / 5


def test_labels_stay_text_in_a_plot(tmp_path):
    fastac.plot(labelled(), tmp_path / "a.svg", kind="J")
    shown = texts((tmp_path / "a.svg").read_text())
    assert {"<script>a…/script>", HOSTILE[1], "\u200b_hidden", '=1+1,"é"\\n'} <= set(shown)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], []
        self.feed(path.read_text())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text.append(data)


def test_the_report_is_self_contained_and_labels_stay_text(tmp_path):
    page = Page(fastac.report(labelled(), tmp_path / "a.html"))
    assert "script" not in page.tags and {HOSTILE[0], "actor_step", "Boundedness"} <= {*page.text}
    assert len(page.links) >= 6
    for link in page.links:
        kind, data = link.split(",")
        assert kind == "data:image/svg+xml;base64" and texts(base64.b64decode(data))


def test_the_report_of_a_runaway(tmp_path):
    assert any("DIVERGED" in t for t in Page(fastac.report(runaway(), tmp_path / "a.html")).text)


def test_the_commands(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    paper(out="a.h5")
    for name, start in {"a.png": b"\x89PNG", "a.SVG": b"<?xml", "a.pdf": b"%PDF"}.items():
        assert fastac_(f"plot a.h5 -o {name} --kind error").exit_code == 0
        assert (tmp_path / name).read_bytes().startswith(start)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    for line, cause in {
        "plot a.h5 -o a.png": "exists",
        "plot a.h5 -o b.jpg": "must end in",
        "plot a.h5 -o b.png --kind eror": 'Did you mean "error"',
        "plot a.h5 -o b.png --states 7": 'state "7"',
        "plot a.png -o b.png": "not a fastac trace",
        "report a.h5 -o a.h5 --overwrite": "must end in",
        "report absent.h5 -o b.html": "absent.h5",
        "export a.h5 -o a.h5 --overwrite": "must end in",
        "export a.h5 -o b.csv --arrays Q": 'unknown array "Q"',
        "export a.h5 -o b.csv --rows 0": "rows",
        "export a.h5 -o nowhere/b.csv": "folder",
    }.items():
        said = fastac_(line)
        assert said.exit_code == 2 and cause in said.stderr, line
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_heavy_libraries_load_only_when_used(tmp_path):
    paper(out=tmp_path / "a.h5")
    code = """import sys, fastac
fastac.inspect("a.h5"); assert not {"matplotlib", "scipy.sparse", "pandas"} & sys.modules.keys()
fastac.plot("a.h5", "a.png")
assert not {"matplotlib.pyplot", "fastac.engine", "fastac.compiler"} & sys.modules.keys()"""
    subprocess.run([sys.executable, "-c", code], cwd=tmp_path, check=True)


def test_a_command_opens_a_finished_trace_once(tmp_path, monkeypatch):
    trace, opened, real = paper(out=tmp_path / "a.h5"), [], h5py.File.__enter__
    monkeypatch.setattr(h5py.File, "__enter__", lambda file: opened.append(1) or real(file))
    fastac.inspect(trace)
    fastac.plot(trace, kind="J", ax=Figure().add_subplot())
    fastac.export(trace, tmp_path / "a.npz")
    assert len(opened) == 3
    with pytest.raises(fastac.InputError, match="ZeroDivisionError") as refusal:
        fastac.export(trace, tmp_path / "b.npz", measure=lambda trace: 1 // 0)
    assert "damaged" not in str(refusal.value)


def test_a_policy_that_cannot_be_drawn_is_refused():
    lost = run("lqr", steps=2000, actor_step=1e308, replicas=2)
    assert (lost.diverged_at >= 0).all()
    with pytest.raises(fastac.InputError, match="diverged"):
        fastac.plot(lost, replica=0)


def test_bands_keep_a_runaway_in_its_rank():
    line = style.band(Figure().add_subplot(), [1, 2], [[1, 2, np.inf], [1, np.nan, np.inf]])
    assert line.get_ydata() == pytest.approx([2, np.nan], nan_ok=True)


@pytest.mark.filterwarnings("error")
def test_a_curve_that_is_level_but_for_rounding():
    _, (ax,) = style.figure(1, 1)
    style.logarithmic(ax, "xy")
    style.band(ax, np.array([1, 2]), np.full((2, 2), 10 + 2e-15))
    low, high = ax.get_ylim()
    assert low < 10 < high and high > 2 * low
