"""What a run's frozen policies earned, in a table and in plain words."""

import math

from fastac.reports.text import (
    Facts,
    Lines,
    aligned,
    apart,
    counted,
    first_of,
    number,
    out_of,
    printable,
)

_DOUBTS = {
    "heavy": "rewards have a heavy tail, so the mean may be far off.",
    "few": "a few episodes carry nearly all the spread.",
}


def _name(row: Facts) -> str:
    if "name" not in row:
        return "the learned policies"
    return f"the rule {printable(row['name'])}" if row["is_rule"] else "a random policy"


def heading(played: Facts, replicas: int) -> str:
    learned = played["learned"]
    steps = f" of {counted(learned['cut'], 'step')}" * (learned["measure"] == "average_reward")
    some = first_of(played["replicas"], replicas).replace("replica", "sound replica")
    return f"Frozen policies{some}, played for {counted(learned['episodes'], 'episode')}{steps}:"


def table(played: Facts) -> list[list[str]]:
    """With its header."""
    learned = played["learned"]
    rows = [learned, *(row for row in played["yardsticks"] if "error" not in row)]
    also = [n for n in ("episode_return", "episode_length") if n != learned["measure"]]
    also = [name for name in also if any(name in row for row in rows)]
    titles = ["", learned["measure"], "95% interval", *also]
    cells = [[title.replace("_", " ") for title in titles]]
    for row in rows:
        low, mean, high = apart(row["low"], row["mean"], row["high"], digits=5)
        interval = "none" if math.isnan(row["low"]) else f"{low} to {high}"
        name = "learned" if row is learned else _name(row).removeprefix("the ").removeprefix("a ")
        interval = (
            "all alike" if row["doubt"] == "alike" or low == high != "undefined" else interval
        )
        others = (_figure(row.get(each, math.nan)) for each in also)
        cells.append([name, "none" if math.isnan(row["mean"]) else mean, interval, *others])
    if played["replicas"] > 1 and not math.isnan(learned["least"]):
        least, most = apart(learned["least"], learned["most"], digits=5)
        spread = ["range of the replicas", f"{least} to {most}", *[""] * (len(rows) - 1)]
        cells = [[*row, cell] for row, cell in zip(cells, spread, strict=True)]
    return cells


def _figure(value: float) -> str:
    return "none" if math.isnan(value) else number(value, 5)


def claims(played: Facts) -> Lines:
    """The worst news first."""
    learned, count = played["learned"], played["replicas"]
    rows = [row for row in played["yardsticks"] if "error" not in row]
    for row in sorted(rows, key=lambda row: row["claim"] != "worse"):
        gap, name = number(abs(learned["mean"] - row["mean"]), 3), _name(row)
        by = f"by {gap}{' on average' * (count > 1)}"
        some = out_of(row["worse_replicas"], count)
        if row["claim"] == "worse":
            clearly = f", and clearly so in {some}" * (count > 1 and row["worse_replicas"] > 0)
            yield f"WORSE than {name}, {by}{clearly}."
            continue
        if row["is_rule"] and row["claim"]:
            yield f"Better than {name}, {by}."
        elif not (row["claim"] or row["worse_replicas"] or learned["endless"] or row["endless"]):
            yield f"Not shown to differ from {name}."
        if row["worse_replicas"]:
            yield f"In {some} the policy is worse than {name}."
    if (progress := played.get("progress")) and math.isfinite(progress.get("gain", math.nan)):
        since = f"step {progress['since_step']:,}"
        gained = f"the result has risen by {number(progress['gain'], 3)} since {since}"
        yield {
            "improving": f"Still improving: {gained}. `fastac resume FILE --steps TOTAL` goes on.",
            "gained": f"It may still be improving: {gained}. More replicas would tell.",
            None: f"No clear gain since {since}.",
        }[progress["claim"]]


def cautions(played: Facts) -> Lines:
    for row in (played["learned"], *played.get("yardsticks", ())):
        name = _name(row)
        if "error" in row:
            yield f"Could not play {name}: {printable(row['error'])} See `fastac evaluate`."
        elif row["endless"]:
            some, steps = row["endless"]
            who = name if "name" in row else f"{some:,} of the {played['replicas']:,} policies"
            who = "the learned policy" if who.endswith(" 1 policies") else who
            yield f"No total: under {who} an episode had not ended after {steps:,} steps."
        elif (drift := row["drift"]) and drift["of"] == "discounted reward":
            yield f"No interval for {name}: rewards grow as fast as the discount fades."
        elif drift:
            early, late = apart(drift["early"], drift["late"])
            yield (
                f"No interval for {name}: the {drift['of']} drifts, from {early} to {late}. The "
                "system is unstable, or its start has not died away."
            )
        elif row["doubt"] in _DOUBTS:
            yield f"No interval for {name}: {_DOUBTS[row['doubt']]}"


def lines(played: Facts, replicas: int) -> Lines:
    if "error" not in played["learned"]:
        yield heading(played, replicas)
        yield from (f"  {line}" for line in aligned(table(played), gap=3))
        yield from claims(played)
    yield from cautions(played)
