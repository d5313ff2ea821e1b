"""The manual's links lead somewhere, and it names all that is public."""

import re

import pytest

import pypto_pro
from pypto_pro._cli import main
from support.manual import PAGES, ROOT, name, prose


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
