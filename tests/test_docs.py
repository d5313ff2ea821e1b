"""The manual's whole programs run, its links lead somewhere, and it names all that is public."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

import pypto_pro
from pypto_pro._cli import main

ROOT = Path(__file__).parents[1]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")])


def name(page):
    return str(page.relative_to(ROOT))


def programs(page):
    listings = re.findall(r"^```python\n(.*?)^```", page.read_text(), re.DOTALL | re.MULTILINE)
    return [listing for listing in listings if "import pypto_pro" in listing and "\nassert " in listing]


# The reference's generator runs its examples.
@pytest.mark.parametrize("page", [p for p in PAGES if p.parent.name != "reference" and programs(p)], ids=name)
def test_programs_run(page, tmp_path):
    for program in programs(page):
        (tmp_path / "program.py").write_text(program)
        done = subprocess.run([sys.executable, "program.py"], cwd=tmp_path, capture_output=True, text=True)
        assert done.returncode == 0, done.stderr


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


@pytest.mark.parametrize("page", PAGES, ids=name)
def test_links_lead_somewhere(page):
    for file, anchor in re.findall(
        r"\]\((?!https?:)([^)#]*)#?([^)]*)", re.sub(r"`[^`\n]*`", "code", prose(page))
    ):
        target = page.parent / file if file else page
        assert target.exists(), file
        assert not anchor or anchor in anchors(target), f"{file}#{anchor}"


def test_every_public_name_is_documented(capsys):
    names = {name for name in pypto_pro.__all__ if not name.startswith("DT_")}
    for kind in ("Report", "Finding", "Location", "Profile", "LaunchProfile"):
        cls = getattr(pypto_pro, kind)
        names |= {name for name in (*vars(cls), *cls.__dataclass_fields__) if not name.startswith("_")}
    with pytest.raises(SystemExit):
        main(["--help"])
    names |= set(re.findall(r"^    (\w+)", capsys.readouterr().out, re.MULTILINE))
    text = "".join(prose(ROOT / "docs/guides" / page) for page in ("interface.md", "profiling.md"))
    assert names <= set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]*)`", text))))
