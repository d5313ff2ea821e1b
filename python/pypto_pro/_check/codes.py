"""The codes of findings, and what `pypto-pro explain` says about each.

Each code has a runnable script in `explained/`. Its docstring is the explanation, whose first line is
`severity: summary`, with the severity that the code usually has. A line that ends in `# wrong` is only in the
wrong example, and one that ends in `# cured` only in the cured one.
"""

from __future__ import annotations

import importlib.resources
from dataclasses import dataclass

_SCRIPTS = {
    script.name.removesuffix(".py.txt"): script.read_text(encoding="utf-8")
    for script in (importlib.resources.files(__package__) / "explained").iterdir()
}


@dataclass(frozen=True)
class Explanation:
    severity: str
    text: str
    wrong: str
    cured: str

    @property
    def summary(self) -> str:
        return self.text.splitlines()[0]


def _without(lines: list[str], marker: str) -> str:
    return "\n".join(line for line in lines if not line.endswith(marker)).strip() + "\n"


def explanation(code: str) -> Explanation:
    docstring, _, script = _SCRIPTS[code].partition('\n"""\n')
    uses_vf = ["from pypto_pro.language import Vf as vf"] if "vf." in script else []
    lines = ["import numpy as np", "import pypto_pro.language as pl", *uses_vf, "", *script.splitlines()]
    severity, _, text = docstring.removeprefix('"""').partition(": ")
    return Explanation(severity, text, _without(lines, "# cured"), _without(lines, "# wrong"))


CODES = {code: explanation(code).summary for code in sorted(_SCRIPTS)}
