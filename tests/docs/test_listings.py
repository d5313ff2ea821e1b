"""Follows each page as a reader would, in an empty folder. docs/contributing/manual.md has the conventions."""

import importlib.util
import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

from support.manual import PAGES, ROOT, listings, name

FRAMES = Path(__file__).with_name("frames")
TUTORIAL = ROOT / "docs/tutorial.md"
# The reference's generator runs its examples, and a translation has the listings of its original.
USERS_PAGES = [ROOT / "README.md", TUTORIAL, *sorted(ROOT.glob("docs/guides/*.md"))]
# CI runs these itself: `make wheel-check` installs, and the tests run every example.
BUILDS = ("pip ", "make ")
SCRIPT = """
import numpy as np
import pypto_pro.language as pl

@pl.jit
def kernel(out: pl.Tensor[[1], pl.DT_INT32]):
    with pl.section_vector():
        out[0] = 1

def test_kernel():
    kernel(np.zeros(1, np.int32))

test_kernel()
"""


def matches(expected, printed):
    """Blanks do not count, and `...` stands for any text."""
    pieces = (re.escape("".join(piece.split())) for piece in expected.split("..."))
    return re.fullmatch(".*?".join(pieces), "".join(printed.split())) is not None


class Reader:
    def __init__(self, folder, frame):
        self.folder, self.frame, self.program = folder, frame, None
        self.unrun = []
        (folder / "tests").mkdir()
        for file in ("script.py", "tests/test_script.py"):
            (folder / file).write_text(SCRIPT)

    def run(self, command, typed="continue\n"):
        self.unrun = [file for file in self.unrun if file not in command.split()]
        path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
        return subprocess.run(
            command,
            shell=True,
            cwd=self.folder,
            env={**os.environ, "PATH": path, "COLUMNS": "200", "PYTHONUNBUFFERED": "1"},
            input=typed,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            timeout=300,
        )

    def succeed(self, command):
        done = self.run(command)
        assert done.returncode == 0, f"{command}\n{done.stdout}"

    def save(self, file, text):
        (self.folder / file).write_text(text, encoding="utf-8")
        self.unrun = [*(other for other in self.unrun if other != file), file]

    def python(self, text):
        place = re.search(rf"^( *)# listing: {re.escape(text.splitlines()[0].strip())}\n", self.frame, re.M)
        if place:
            self.frame = self.frame.replace(place[0], textwrap.indent(textwrap.dedent(text), place[1]))
        elif re.search(r"^import ", text, re.M):
            named = re.match(r"# (\w+\.py)\n", text)
            self.program = named[1] if named else f"program{len(os.listdir(self.folder))}.py"
            self.save(self.program, text)
        else:
            assert self.program, f"no frame has a place for\n{text}"
            self.save(self.program, f"{(self.folder / self.program).read_text('utf-8')}\n{text}")

    def diff(self, text):
        source, target, rest = re.fullmatch(r"--- (\S+)\n\+\+\+ (\S+)\n(.*)", text, re.S).groups()
        program = (self.folder / source).read_text("utf-8")
        for hunk in re.split(r"^@@.*\n", rest, flags=re.M)[1:]:
            old, new = (
                re.sub(r"^[-+ ]", "", re.sub(rf"^\{other}.*\n", "", hunk, flags=re.M), flags=re.M)
                for other in "+-"
            )
            assert program.count(old) == 1, old
            program = program.replace(old, new)
        self.save(target, program)

    def sh(self, text):
        for command in text.splitlines():
            if command and not command.startswith(BUILDS):
                self.succeed(command.replace("[ARGS]", ""))

    def console(self, text):
        for command, shown in re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", text, re.M):
            typed = re.findall(r"^\(pypto\) (.*\n)", shown, re.M)
            done = self.run(command, "".join(typed) + "continue\n")
            expected = re.sub(r"^\(pypto\) .*\n", "", shown, flags=re.M) + "..." * bool(typed)
            printed = done.stdout.replace("(pypto) ", "").replace(f"{self.folder}{os.sep}", "")
            assert matches(expected, printed), f"$ {command}\n{printed}"
            assert done.returncode == 0 or re.search(r"error\[|Error|Counterexample", shown), (
                f"$ {command}\n{printed}"
            )

    def json(self, text):
        self.save("part.json", text)
        self.succeed("pypto-pro profile --part part.json script.py")

    def text(self, text):
        """A picture."""

    def finish(self):
        assert "# listing:" not in self.frame, "the frame has a place for a listing that the page lacks"
        if self.frame:
            self.save("frame.py", self.frame)
            self.succeed("pypto-pro check --strict frame.py")
        for file in self.unrun:
            self.succeed(f"python {file}")


@pytest.mark.parametrize("page", list(filter(listings, USERS_PAGES)), ids=name)
def test_the_listings_run_and_print_what_is_shown(page, tmp_path):
    frame = FRAMES / f"{page.stem}.py.txt"
    reader = Reader(tmp_path, frame.read_text() if frame.exists() else "")
    if page.name == "README.md":  # it shows what the tutorial's programs print
        for language, text in listings(TUTORIAL):
            if language in ("python", "diff"):
                getattr(reader, language)(text)
        reader.unrun.clear()
    for language, text in listings(page):
        getattr(reader, language)(text)
    reader.finish()


def test_commands_for_developers_name_targets_and_modules_that_exist():
    text = "".join(page.read_text("utf-8") for page in PAGES)
    targets = set(re.findall(r"^([\w-]+):", (ROOT / "Makefile").read_text(), re.M))
    assert set(re.findall(r"(?:^|`|do )make ([\w-]+)(?=`| ARGS|  |$)", text, re.M)) <= targets
    modules = set(re.findall(r"python -m ([\w.]+)", text))
    assert modules and not [module for module in modules if importlib.util.find_spec(module) is None]
