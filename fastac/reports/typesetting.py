"""A table as text, Markdown or LaTeX. Whatever a user named stays text in each."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

from fastac.reports.text import aligned, printable

_FITTED = r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%"


class Sheet(NamedTuple):
    title: str
    rows: Sequence[Sequence[str]]
    """The first is the header."""
    numeric: Collection[int]
    """The columns that hold only numbers and intervals of ours."""
    notes: Sequence[str] = ()

    def text(self) -> str:
        body = aligned([*map(printable, row)] for row in self.rows)
        return "\n".join([printable(self.title), "", *body, *map(printable, self.notes)])

    def markdown(self) -> str:
        header, *rows = self._cells(markdown, lambda cell: cell.replace("<", "&lt;"))
        rule = ["--:" if i in self.numeric else ":--" for i in range(len(header))]
        table = "\n".join(f"| {line} |" for line in _joined([header, rule, *rows], " | "))
        return "\n\n".join(
            [f"**{markdown(self.title.strip())}**", table, *map(markdown, self.notes)]
        )

    def latex(self) -> str:
        """A float that is never wider than the text, with the notes in its caption."""
        header, *rows = (f"{line} \\\\" for line in _joined(self._cells(latex, _maths), " & "))
        columns = "".join("r" if i in self.numeric else "l" for i in range(len(self.rows[0])))
        caption = latex(" ".join([f"{self.title}.", *self.notes]))
        lines = [r"\begin{table} % needs \usepackage{booktabs,graphicx}", r"\centering\small"]
        lines += [
            rf"\caption{{{caption}}}",
            _FITTED,
            rf"\begin{{tabular}}{{{columns}}}",
            r"\toprule",
        ]
        lines += [header, r"\midrule", *rows, r"\bottomrule", r"\end{tabular}}", r"\end{table}"]
        return "\n".join(lines)

    def _cells(self, text: Callable[[str], str], number: Callable[[str], str]) -> list[list[str]]:
        return [
            [(number if r and i in self.numeric else text)(cell) for i, cell in enumerate(row)]
            for r, row in enumerate(self.rows)
        ]


def _joined(rows: list[list[str]], gap: str) -> list[str]:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return [gap.join(map(str.ljust, row, widths)) for row in rows]


def markdown(text: str) -> str:
    """Nor does it become a link, an emoji or mathematics."""
    return re.sub(r"[\\`*_\[\]<>|#&~$@]|:(?=\S)|(?<=www)\.", r"\\\g<0>", printable(text))


_LATEX = {c: f"\\{c}" for c in "#$%&_{}"} | {c: f"{{{c}}}" for c in "[]*"}
_LATEX |= {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
_LATEX |= {"<": r"\textless{}", ">": r"\textgreater{}", "|": r"\textbar{}", '"': r'\texttt{"}'}
_LATEX |= {"`": r"\textasciigrave{}", "–": "--", "—": "---", "…": r"\dots{}"}
_LATEX |= {"−": "$-$", "×": r"$\times$", "·": r"$\cdot$", "∞": r"$\infty$"}
_GREEK = "alpha beta gamma delta varepsilon zeta eta theta iota kappa lambda mu nu xi pi rho sigma"
_GREEK += " tau upsilon varphi chi psi omega Gamma Delta Theta Lambda Xi Pi Sigma Phi Psi Omega"
_LATEX |= {
    letter: f"$\\{name}${{}}"
    for letter, name in zip("αβγδεζηθικλμνξπρστυφχψωΓΔΘΛΞΠΣΦΨΩ", _GREEK.split(), strict=True)
}
_ACCENTED = re.compile("[A-Za-z][\u0300-\u030c\u0327]|[ßøØæÆœŒłŁ]")


def latex(text: str) -> str:
    """A character that pdfLaTeX would stop at is given by its code, as U+4E2D."""

    def one(c: str) -> str:
        known = c.isascii() or (
            c < "\u0180" and _ACCENTED.fullmatch(unicodedata.normalize("NFD", c))
        )
        return _LATEX.get(c, c if known else f"(U+{ord(c):04X})")

    pieces = re.split(r"(?<=-)(?=-)|(?<=')(?=')", printable(text))  # or they would be ligatures
    return "{}".join("".join(map(one, piece)) for piece in pieces)


def _maths(cell: str) -> str:
    if cell in ("", "–"):
        return latex(cell)
    cell = re.sub(r"e\+?(-?)0*(\d+)", r"{\\times}10^{\1\2}", cell).replace("inf", r"\infty")
    cell = re.sub(r",(?=\d)", "{,}", cell).replace(" [", r"\;[").replace("–", r"\mbox{--}")
    return f"${cell}$"
