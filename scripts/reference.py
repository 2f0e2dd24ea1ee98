"""Write the manual's two generated pages: from the docstrings, and from the commands' help.

    python scripts/reference.py

A member is left out if it has no docstring, or one that begins with "Internal".
"""

import inspect
import pkgutil
import re
import textwrap
from collections.abc import Iterator
from pathlib import Path

import click
import griffe

import fastac
from fastac.cli import cli
from fastac.language.parameters import Parameters, meanings

ROOT = Path(__file__).parents[1]
WIDTH = 100
NOTICE = "<!-- Written by scripts/reference.py. Change the source, and run it again. -->"
SECTIONS = {
    "Running": ("engine", "trace"),
    "Reading a run": ("reports", "analysis"),
    "Policies, simulations and studies": ("studies", "papers"),
    "Models": ("models",),
    "Learners": ("learners",),
    "Parts of a model or a learner": ("language",),
    "Arithmetic for compiled code": ("kernels",),
    "Errors and warnings": ("errors",),
}
"""The packages whose exports each section holds."""

Documented = griffe.Object | griffe.Alias


def python_page() -> Iterator[str]:
    package = griffe.load("fastac", search_paths=[ROOT], allow_inspection=False)
    names = sorted(fastac.__all__, key=lambda name: (name[0].isupper(), name))
    exported = [package[name].final_target for name in names]
    sections = {
        title: [each for each in exported if each.path.split(".")[1] in rooms]
        for title, rooms in SECTIONS.items()
    }
    yield from ("# The Python interface", NOTICE, inspect.cleandoc(fastac.__doc__ or ""))
    yield "| for | see |\n| --- | --- |\n" + "\n".join(
        f"| {title} | {_links(found)} |" for title, found in sections.items()
    )
    returned = _returned(exported)
    for title, found in (*sections.items(), ("What the functions return", returned)):
        yield f"## {title}"
        for each in found:
            yield from _entry(each, [*exported, *returned])


def _links(found: list[Documented], between: str = ", ") -> str:
    return between.join(f"[`{each.name}`](#{_anchor(each)})" for each in found)


def _anchor(found: Documented) -> str:
    """Headings that differ only in case, as `rule` and `Rule`, would share one."""
    return _heading(found).lower().replace(".", "").replace(" ", "-")


def _heading(found: Documented) -> str:
    name = "fastac." * (found.name in fastac.__all__) + found.name
    return f"class {name}" if found.is_class else name


def _classes(found: Documented) -> list[griffe.Object]:
    """Those of ours in the type of an attribute, or in what a function returns."""
    kind = getattr(found, "annotation", None) if not found.is_class else None
    parts = kind.iterate(flat=True) if isinstance(kind, griffe.Expr) else ()
    paths = [part.canonical_path for part in parts if isinstance(part, griffe.ExprName)]
    ours = [found.modules_collection[path] for path in paths if path.startswith("fastac.")]
    return [each for each in ours if each.is_class and each.docstring]


def _returned(exported: list[griffe.Object]) -> list[griffe.Object]:
    """The classes that the functions return, and those that their members give."""
    first = [given for each in exported if each.is_function for given in _classes(each)]
    second = [given for each in first for member in _members(each) for given in _classes(member)]
    found = {each.name: each for each in first + second if each.name not in fastac.__all__}
    return [found[name] for name in sorted(found)]


def _members(owner: griffe.Object) -> list[Documented]:
    """With those that it inherits from classes that have no entry of their own."""
    shown = [base for base in owner.mro() if base.name in fastac.__all__]
    return [
        member
        for name, member in (owner.members | owner.inherited_members).items()
        if not name.startswith("_")
        and member.docstring
        and not member.docstring.value.startswith("Internal")
        and not (member.inherited and any(name in base.all_members for base in shown))
    ]


def _entry(found: griffe.Object, listed: list[griffe.Object]) -> Iterator[str]:
    def giving(each: Documented) -> str:
        # A method that gives its own class gives only something to be yielded, or a like object.
        names = {other.name for other in listed} - {found.name}
        known = [given for given in _classes(each) if given.name in names]
        return _links(known, " or ")

    real = pkgutil.resolve_name(found.path)
    has_parameters = isinstance(real, type) and issubclass(real, Parameters)
    yield f"### {_heading(found)}"
    if found.is_function or (not has_parameters and _is_made_by_users(found)):
        call = f"fastac.{found.name}{_signature(real)}"
        yield f"```text\n{textwrap.fill(call, WIDTH, subsequent_indent='    ')}\n```"
    yield found.docstring.value if found.docstring else ""
    if given := giving(found):
        yield f"It returns {given}."
    if not found.is_class:
        return
    if bases := [base for base in found.mro() if base.name in fastac.__all__]:
        yield f"It has all that {_links(bases[:1])} has."
    inherited = dir(getattr(fastac, bases[0].name)) if bases else ()
    lines = [
        f"- `{name}`, a parameter: {meaning}"
        for name, meaning in (meanings(real) if has_parameters else {}).items()
        if name not in inherited
    ]
    for member in _members(found):
        method = getattr(real, member.name, None)
        call = _signature(method) if inspect.isroutine(method) and member.is_function else ""
        text = textwrap.indent(member.docstring.value, "  ").lstrip()
        kind = f" → {given}" if (given := giving(member)) else ""
        lines.append(f"- `.{member.name}{call}`{kind}: {text}")
    yield "\n".join(lines)


def _is_made_by_users(found: griffe.Object) -> bool:
    """Whether it is a public class whose docstring tells of an argument, or shows a call."""
    if not (found.is_class and found.name in fastac.__all__ and found.docstring):
        return False
    signs = [sign for p in found.parameters for sign in (f"`{p.name}`", f"fastac.{found.name}(")]
    return any(sign in found.docstring.value for sign in signs)


def _signature(function: object) -> str:
    """As a call would give it: with defaults, and with no types and no `self`."""
    own = inspect.signature(function).parameters.values()
    bare = [each.replace(annotation=each.empty) for each in own if each.name != "self"]
    return re.sub(r"<class '(\w+)'>|<.*?>", lambda m: m[1] or "...", str(inspect.Signature(bare)))


def commands_page() -> Iterator[str]:
    top = click.Context(cli, info_name="fastac", terminal_width=WIDTH, **cli.context_settings)
    yield from ("# The commands", NOTICE)
    yield (
        "This is what `fastac COMMAND --help` prints. Each command is also a\n"
        "[Python function](python.md) of the same name. Counts may be typed as `1e6`. The exit\n"
        "status is 0 on success, 1 if the work failed, 2 for bad input and 130 if interrupted."
    )
    yield "| command | what it does |\n| --- | --- |\n" + "\n".join(
        f"| [`{name}`](#fastac-{name}) | {command.get_short_help_str(WIDTH)} |"
        for name, command in cli.commands.items()
    )
    for name, command in cli.commands.items():
        yield f"## fastac {name}"
        yield f"```text\n{click.Context(command, top, name).get_help()}\n```"


def pages() -> dict[Path, str]:
    return {
        ROOT / "docs/reference" / name: "\n\n".join(filter(None, parts)) + "\n"
        for name, parts in {"python.md": python_page(), "commands.md": commands_page()}.items()
    }


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, "utf-8")
