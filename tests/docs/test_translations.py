import pytest

from support.manual import ROOT, name
from tools.translations import ORIGINALS, differences, renewed, texts


@pytest.mark.parametrize("page", ORIGINALS)
def test_a_translation_is_up_to_date(page):
    assert not list(differences(*texts(page))), (
        f"translate this, then run `python -m tools.translations {page}`"
    )


def test_every_chinese_page_has_an_original():
    assert set(map(name, ROOT.glob("docs/zh/*"))) <= set(ORIGINALS)


ENGLISH = "# Title\n\nCall `f`.\n\n```python\n# a.py\nf(1)  # once\n```\n\n## More\n\n- One\n"
CHINESE = "# 标题\n\n调用 `f`。\n\n```python\n# a.py\nf(1)  # 一次\n```\n\n## 更多\n\n- 一\n"


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("Call `f`", "Call\n`f`", []),
        ("Call", "Never call", ["'# Title' has changed"]),
        ("f(1)", "f(2)", ["the listings differ"]),
        ("- One", "- One\n- `two`", ["'## More' has changed", "'## More' lacks 2 rows and items, `two`"]),
        ("- One\n", "- One\n\n## Last\n", ["2 sections stand for 3"]),
    ],
)
def test_a_change_of_the_original_is_noticed(old, new, expected):
    translation = renewed("README.zh.md", ENGLISH, CHINESE)
    assert translation.endswith(CHINESE)
    assert list(differences(ENGLISH.replace(old, new), translation)) == expected
