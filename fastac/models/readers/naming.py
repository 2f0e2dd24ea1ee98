"""What a heading means: by itself, or as `--columns` says."""

import re
import shlex
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from fastac.errors import InputError, unknown
from fastac.models.mdp import quoted

HEADINGS = {
    "state": "state s idstatefrom from fromstate statefrom currentstate",
    "action": "action a idaction decision",
    "next_state": "nextstate s' idstateto to tostate stateto next snext statenext newstate sprime "
    "sp nexts",
    "probability": "probability p pr prob probabilities transitionprobability t",
    "reward": "reward r profit payoff immediatereward",
    "cost": "cost immediatecost",
    "terminal": "terminal terminated done isterminal",
    "time": "time duration",
    "reward_rate": "rewardrate",
    "cost_rate": "costrate",
    "note": "note comment description remark id index row unnamed0",
}
ROLES = {name: role for role, names in HEADINGS.items() for name in names.split()}
NAMES = ("state", "action", "next_state")
LUMPS = ("reward", "cost")
PAYMENTS = (*LUMPS, "reward_rate", "cost_rate")
NUMBERS = ("probability", "time", *PAYMENTS)
NEEDED = (*NAMES, "probability")
OPTIONS = ("start", "discount", "states", "actions", "layout", "s_indices", "a_indices")
"""What an archive may hold beside its columns."""
_SETTINGS = ("sheet", "unlisted")

Order = tuple[str, ...]


def key(title: str) -> str:
    # A unit in brackets is dropped, unless it makes the column a rate.
    title = re.sub(r"[(\[](?![^)\]]*(?:/|per))[^(\[]*[)\]]", "", title.casefold())
    return re.sub(r"[^\w']|_", "", title.replace("’", "'").replace("′", "'"))


def role_of(title: str) -> str:
    """A key of HEADINGS, or "unknown"."""
    word = key(title)
    return ROLES.get(word) or ROLES.get(word.removesuffix("s") if word != "ts" else "", "unknown")


def quantity(role: str) -> str:
    return role.replace("cost", "reward")


@dataclass(frozen=True)
class Naming:
    """What `--columns` says, and what is looked for in the file at hand."""

    orders: tuple[Order, ...] = ()
    pairs: tuple[tuple[str, str], ...] = ()
    """Each NAME, as a role, and its HEADING."""
    needs: Order = (*NEEDED, "reward")
    assumed: tuple[Order, ...] = ()
    """The orders that a file with no header may be taken to have."""
    used: set[Any] = field(default_factory=set)
    """The orders and pairs that some file has answered to."""

    @classmethod
    def of(cls, given: Any, has_rewards: bool = True) -> "Naming":
        """From "a,b,c/d,e,NAME=HEADING,...", a list of its parts, or {NAME: HEADING}."""
        if isinstance(given, Mapping):
            given = [f"{name}={heading}" for name, heading in given.items()]
        if isinstance(given, list | tuple) and all(isinstance(part, str) for part in given):
            given = ",".join(given)
        if not isinstance(given, str | None):
            raise InputError("columns must be names in order, or NAME=HEADING for some of them.")
        given = (given or "").strip()
        if "," not in given:  # spaces then stand for commas, but a heading may have its own
            given = re.sub(r"\s+(?=\w+=)" if "=" in given else r"\s+", ",", given)
        listed, *rest = re.split(r"(?:^|,)\s*([\w' -]+?)\s*=", given)
        orders = tuple(
            tuple(_role(name) if name.strip(" _-") else "note" for name in part.split(","))
            for part in listed.split("/")
            if part.strip()
        )
        pairs = tuple(
            (name if name in (*OPTIONS, *_SETTINGS) else _role(name, True), heading.strip())
            for name, heading in zip(rest[::2], rest[1::2], strict=True)
        )
        return cls(orders, pairs, (*NEEDED, "reward") if has_rewards else NEEDED)

    def for_rewards(self, assumed: Iterable[Order] = ()) -> "Naming":
        return replace(self, needs=("state", "reward"), assumed=tuple(assumed))

    @property
    def is_second(self) -> bool:
        """Whether the file at hand is that of `--rewards`."""
        return "probability" not in self.needs

    @property
    def order(self) -> Order | None:
        """The list of names that is meant for this file."""
        return next(filter(self._is_mine, self.orders), None)

    def _is_mine(self, order: Order) -> bool:
        if self.is_second:
            return "probability" not in order and any(role in order for role in LUMPS)
        return "probability" in order

    def setting(self, name: str) -> list[str]:
        return [value for role, value in self.pairs if role == name]

    def chosen(self, titles: Sequence[str]) -> dict[int, tuple[str, str]]:
        """The pairs that name some of these, by position. Letter case counts only if it must."""
        found: dict[int, tuple[str, str]] = {}
        for pair in self.pairs:
            heading = pair[1]
            alike = [i for i, title in enumerate(titles) if title.casefold() == heading.casefold()]
            if pair[0] not in _SETTINGS:
                found |= dict.fromkeys([i for i in alike if titles[i] == heading] or alike, pair)
        return found

    def roles(self, titles: Sequence[str]) -> list[str]:
        roles = [*map(role_of, titles)]
        if titles and not key(titles[0]):  # pandas and R write their row numbers under no heading
            roles[0] = "note"
        if roles.count("probability") > 1:  # then T is a time, or a target
            roles = ["unknown" if key(t) == "t" else r for t, r in zip(titles, roles, strict=True)]
        chosen = {i: role for i, (role, _) in self.chosen(titles).items() if role in HEADINGS}
        taken = {*map(quantity, chosen.values())}
        return [chosen.get(i, "note" if quantity(r) in taken else r) for i, r in enumerate(roles)]

    def lacking(self, roles: Iterable[str]) -> list[str]:
        has = {*roles}
        has |= {"reward"} if has & {*(LUMPS if self.is_second else PAYMENTS)} else set()
        has |= {"state"} if self.is_second and has & {*NAMES} else set()
        return [role for role in self.needs if role not in has]

    def option(self, pairs: Iterable[tuple[str, str]] = (), order: Order = ()) -> str:
        """`--columns` as it is to be typed, with these added."""
        orders = [o for o in self.orders if not (order and self._is_mine(o))] + [order]
        added = [*pairs]
        kept = [pair for pair in self.pairs if pair[1] not in [heading for _, heading in added]]
        parts = ["/".join(",".join(o) for o in orders if o), *map("=".join, kept + added)]
        text = "".join(c if c.isprintable() else " " for c in ",".join(filter(None, parts)))
        return f"--columns {shlex.quote(text[:1000])}"

    def refuse_unused(self, place: str) -> None:
        for role, heading in (pair for pair in self.pairs if pair not in self.used):
            raise InputError(
                f"{place}--columns gives {role} as {quoted(heading)}, which is not here."
            )
        for order in (order for order in self.orders if order not in self.used):
            raise InputError(f"{place}there is nothing for --columns {','.join(order)} to name.")


def _role(name: str, in_pair: bool = False) -> str:
    if (role := role_of(name)) == "unknown":
        names = [*HEADINGS, *((*OPTIONS, *_SETTINGS) if in_pair else ())]
        raise InputError(f"--columns: {unknown('name', name.strip(), names)}")
    return role
