"""`fastac report`: the findings, figures and settings as one HTML page that needs nothing else."""

import base64
import io
import json
from collections.abc import Iterable, Iterator
from html import escape
from pathlib import Path
from typing import Any

import numpy as np

from fastac.analysis.learning_run import LearningRun, Source, learning_run
from fastac.analysis.measures import symbol
from fastac.analysis.sampler import PIECE
from fastac.analysis.statistics import quantiles
from fastac.analysis.verdicts import ARRIVED
from fastac.errors import InputError
from fastac.files import PathLike, expanded, spare, writing
from fastac.reports import played, plots, simulated, style, wording
from fastac.reports.inspection import inspect, judged
from fastac.reports.text import brief, percent, printable
from fastac.trace.holding import holding

MOST_STATES = 20

_PAGE = """<!DOCTYPE html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; img-src data:; style-src 'unsafe-inline'">
<title>{title}</title>
<style>
body {{ font: 16px/1.5 system-ui, sans-serif; color: #1a1a1a; background: #fff;
  max-width: 68rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere; }}
h1 {{ font-size: 1.6rem; }}
h2 {{ font-size: 1.2rem; margin-top: 2rem; border-bottom: 1px solid #ddd; }}
p {{ margin: .4rem 0; }}
.verdict {{ border-left: 5px solid #D55E00; background: #f6f6f6; padding: .5rem 1rem;
  margin: 1rem 0; }}
.verdict p:first-child {{ font-weight: 600; }}
.good {{ border-color: #0072B2; }}
.note {{ color: #555; font-size: .9rem; }}
.grid {{ display: grid; gap: 1rem; align-items: start;
  grid-template-columns: repeat(auto-fill, minmax(min(26rem, 100%), 1fr)); }}
img {{ width: 100%; break-inside: avoid; }}
table {{ border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }}
caption {{ text-align: left; font-weight: 600; padding: .2rem 0; }}
th, td {{ text-align: left; padding: .2rem 1.2rem .2rem 0; border-top: 1px solid #eee; }}
</style>
</head>
<body>
<h1>{title}</h1>
{body}
</body>
</html>
"""


def report(
    trace: Source,
    out: PathLike,
    *,
    overwrite: bool = False,
    model: Any = None,
    learner: Any = None,
    same_code: bool = False,
) -> Path:
    """Write a run's findings, figures and settings as one HTML page, and return its path.

    The page needs no other file and no network. It holds what `fastac.inspect` and `fastac.plot`
    give, for a run or for a simulation. The name of `out` must end in .html.
    """
    if expanded(out).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"cannot write {out}: a report's name must end in .html.")
    spare(out, trace, model, learner)
    with writing(out, overwrite) as draft, holding((run := learning_run(trace)).trace):
        if run.trace.is_simulation:
            found = simulated.Simulated(run.trace)
            title, body = found.heading(), _of_simulation(found)
        else:
            title = " on ".join(run.trace.settings[part]["name"] for part in ("learner", "model"))
            body = _body(run, model=model, learner=learner, same_code=same_code)
        page = _PAGE.format(title=_text(title), body="\n".join(body))
        draft.write_text(page, encoding="utf-8")
    return expanded(out)


def _text(value: object) -> str:
    return escape(printable(value))


def _paragraphs(lines: Iterable[str]) -> str:
    return "\n".join(f"<p>{_text(line)}</p>" for line in lines)


def _table(caption: str, rows: Iterable[Iterable[Any]], header: Iterable[str] = ()) -> str:
    lines = ["".join(f"<th>{_text(cell)}</th>" for cell in header)]
    lines += ("".join(f"<td>{_text(cell)}</td>" for cell in row) for row in rows)
    body = "\n".join(f"<tr>{line}</tr>" for line in lines if line)
    return f"<table><caption>{_text(caption)}</caption>\n{body}</table>"


def _in_play(facts: dict[str, Any]) -> Iterator[str]:
    if not (found := facts.get("played")) or "error" in found["learned"]:
        yield _paragraphs(wording.in_play(facts))
        return
    header, *rows = played.table(found)
    yield _table(played.heading(found, facts["replicas"]).rstrip(":"), rows, header)
    yield _paragraphs([*played.claims(found), *played.cautions(found)])


def _body(run: LearningRun, **code: Any) -> Iterator[str]:
    facts = inspect(run := judged(run, **code), **code)
    yield _paragraphs(wording.heading(facts))
    good = " good" * (facts["verdict"] in ARRIVED and facts["complete"])
    yield f'<div class="verdict{good}">{_paragraphs(wording.verdict(facts))}</div>'
    yield from _in_play(facts)
    for title, lines in wording.sections(facts).items():
        yield f"<h2>{title}</h2>\n{_paragraphs(lines)}"
    yield f'<p class="note">{wording.NOTE}</p>'

    yield _figures(plots.of_run(run, [], [], None, {}, code))
    if "share_optimal" in facts:
        yield f"<h2>Policy</h2>\n{_policy(run)}"
    yield _settings(_settings_of(run))


def _of_simulation(found: simulated.Simulated) -> Iterator[str]:
    remarks = found.remarks() or ["No statistic was seen to change with time."]
    yield f'<div class="verdict{" good" * bool(found.settled)}">{_paragraphs(remarks)}</div>'
    header, *rows = simulated.table(simulated.worth_showing(found))
    yield _table("Statistics", rows, header)
    yield _figures(plots.of_simulation(found.trace))
    settings = found.trace.settings
    own = {key: settings[key] for key in ("until", "warm_up", "replicas", "seed", "time_limit")}
    tables = {"Simulation": own} | {
        caption: {"name": settings[part]["name"]} | settings[part]["parameters"]
        for caption, part in (("Model", "model"), ("Policy", "learner"))
    }
    yield _settings(tables | {"Versions": found.trace.versions})


def _figures(plate: plots.Plate) -> str:
    """An image for each panel, so that they flow with the width of the page."""
    images, constants = [], []
    with style.plain_text():
        for name, drawing in plate.shown:
            plots.arrange([ax := style.dress(style.blank().add_subplot())])
            description = drawing(ax)
            if plate.is_overview and (said := plots.constant(name, ax, name in plate.maps)):
                constants.append(said)
            else:
                images.append(_image(ax.figure, description))
    note = _paragraphs([f"Constant, and so not drawn: {', '.join(constants)}."] * bool(constants))
    return "\n".join(['<h2>Figures</h2>\n<div class="grid">', *images, "</div>", note])


def _image(figure: Any, description: str) -> str:
    style.render(figure, drawing := io.BytesIO(), "svg")
    source = base64.b64encode(drawing.getvalue()).decode()
    return f'<img alt="{_text(description)}" src="data:image/svg+xml;base64,{source}">'


def _policy(run: LearningRun) -> str:
    """The states in which most replicas go wrong."""
    target, held = run.target, run.policy
    assert target and held
    mdp, solution = target.mdp, target.solution
    replicas = min(run.trace.replicas, max(8 * PIECE // len(mdp.states), 1))
    policies = run.policies(replicas)
    errs = run.apply(
        held, lambda piece: target.wrong(run.judged(piece)), run.latest(held), replicas
    )
    wrong, reached = errs[0].mean(axis=0), np.flatnonzero(target.reached)
    shown = reached[np.argsort(-wrong[reached], kind="stable")[:MOST_STATES]]
    columns = {
        "state": mdp.states[shown],
        "optimal actions": [
            ", ".join(map(str, mdp.actions[solution.optimal[s]][:8])) for s in shown
        ],
        "usual action": [mdp.actions[np.bincount(policies[:, s]).argmax()] for s in shown],
        "replicas right": [percent(1 - share) for share in wrong[shown]],
    }
    if (critic := run.critic) and run.has_values and not run.average:
        j = run.apply(
            critic, lambda x: run.table(critic, x)[:, shown], run.latest(critic), replicas
        )[0]
        columns["J*"] = [f"{value:.6g}" for value in solution.value[shown]]
        columns[f"median {symbol(critic, run.linear)}"] = [
            f"{value:.6g}" for value in quantiles(j.T, 0.5)[0]
        ]
    caption = (
        "Each state" if len(shown) == len(reached) else f"{len(shown)} of {len(reached):,} states"
    )
    caption += ", most often wrong first"
    caption += f", in the first {replicas:,} replicas" * (replicas < run.trace.replicas)
    return _table(caption, zip(*columns.values(), strict=True), columns)


def _settings_of(run: LearningRun) -> dict[str, Any]:
    settings = run.trace.settings
    return {
        "Run": {name: value for name, value in settings.items() if not isinstance(value, dict)}
        | {"discount": "none: average reward" if run.average else run.discount},
        "Learner": {"name": settings["learner"]["name"]} | settings["learner"]["parameters"],
        "Model": {"name": settings["model"]["name"]} | settings["model"]["parameters"],
        "Formulas as typed": settings.get("formulas", {}) | settings.get("constants", {}),
        "Started from": settings.get("start_from", {}),
        "Recording": settings["recording"],
        "Versions": run.trace.versions,
    }


def _settings(tables: dict[str, Any]) -> str:
    shown = []
    for caption, values in tables.items():
        if rows := [(name, _setting(value)) for name, value in values.items() if value is not None]:
            shown.append(_table(caption, rows))
    return f'<h2>Settings</h2>\n<div class="grid">{"".join(shown)}</div>'


def _setting(value: Any) -> str:
    value = brief(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text if len(text) <= 400 else f"{text[:400]}…"
