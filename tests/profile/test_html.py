from pathlib import Path

import pytest

import pypto_pro
from pypto_pro._profile import html
from support import browser as browsers
from support.profiling import doubling, later_blocks_do_more, line_of, ones

MARKUP = '</script><img src=x onerror="document.title=1"><!--'


@pytest.fixture(scope="module")
def browser():
    if browsers.CHROMIUM is None:
        pytest.skip("needs Chromium")
    with browsers.browser() as opened:
        yield opened


@pytest.fixture
def profile():
    x = ones(256, 1024)
    with pypto_pro.profiling(cold_l2=True) as made:
        doubling(1)[None, 4](x, x)
        doubling(2)[None, 2](x, x)
    return made


def text_of(browser, selector):
    return browser.evaluate(f"document.querySelector({selector!r}).textContent")


def assert_quiet(browser):
    assert not browser.heard("Runtime.exceptionThrown") + browser.heard("Log.entryAdded")
    assert len(browser.heard("Network.requestWillBeSent")) == 1  # the file itself


def test_every_panel_shows_and_nothing_is_fetched(browser, profile):
    browser.open(html.page(profile))
    assert "Estimated" in text_of(browser, "#estimate")
    assert "pl.add(out, source, source)" in text_of(browser, "#source")
    assert "128 KiB of 248 KiB" in text_of(browser, "#buffers")
    assert browser.evaluate("document.querySelectorAll('#roofline circle').length") == 1
    assert "[object" not in text_of(browser, "main") and "NaN" not in text_of(browser, "main")
    browser.evaluate("let menu = document.querySelector('header select'); menu.selectedIndex = 1")
    browser.evaluate("menu.dispatchEvent(new Event('change'))")
    assert "has one slot" in text_of(browser, "#advice")
    assert_quiet(browser)


def test_the_timeline_zooms_and_leads_to_the_source(browser, profile):
    browser.open(html.page(profile))
    box = browser.evaluate("document.querySelector('canvas').getBoundingClientRect().toJSON()")
    x, y = box["x"] + box["width"] / 2, box["y"] + 45  # the second lane is MTE2's
    whole = text_of(browser, "#range")
    browser.mouse(x, y, "Moved", "Pressed", "Released", button="left", clickCount=1)
    assert str(line_of(doubling(), "pl.load")) in text_of(browser, ".source .chosen")
    browser.evaluate("document.querySelector('#zoom-in').click()")
    assert float(text_of(browser, "#range").split()[0]) == pytest.approx(
        float(whole.split()[0]) / 2, rel=0.01
    )
    browser.evaluate("document.querySelector('#zoom-fit').click()")
    assert text_of(browser, "#range") == whole
    assert_quiet(browser)


def test_it_opens_on_the_slowest_block_and_marks_the_critical_path(browser):
    with pypto_pro.profiling() as profile:
        later_blocks_do_more[None, 3](ones(64, 1024))
    browser.open(html.page(profile))
    assert browser.evaluate("document.querySelector('#timeline select').value") == "block 2 (slowest)"
    assert "MTE2" in text_of(browser, "#path")
    picture = "document.querySelector('canvas').toDataURL()"
    marked = browser.evaluate(picture)
    browser.evaluate("document.querySelector('#marks-path').click()")
    assert browser.evaluate(picture) != marked
    waits = "[...document.querySelectorAll('.source tr')].filter((row) => row.querySelector('.waits')?.textContent)"
    assert line_of(later_blocks_do_more, "hand_over(") in browser.evaluate(
        f"{waits}.map((row) => row.at.line)"
    )
    assert_quiet(browser)


def test_a_baseline_is_laid_over_the_report(browser):
    profiles = []
    for slots, rows in ((1, 256), (2, 128)):
        with pypto_pro.profiling() as made:
            doubling(slots)[None, 2](ones(rows, 1024), ones(rows, 1024))
        profiles.append(made)
    browser.open(html.page(profiles[1], profiles[0]))
    assert "less" in text_of(browser, "#baseline") and "shapes or dtypes differ" in text_of(
        browser, "#baseline"
    )
    assert float(text_of(browser, "#range").split()[0]) == pytest.approx(
        profiles[0].launches[0].device_time_us, rel=0.01
    )
    assert "\N{MINUS SIGN}" in text_of(browser, "#source") and "NaN" not in text_of(browser, "main")
    assert_quiet(browser)


def test_a_released_profile_shows(browser):
    browser.open(html.page(pypto_pro.Profile.load(Path(__file__).with_name("released") / "profile.json")))
    assert "3.5 µs" in text_of(browser, "#estimate") and "has one slot" in text_of(browser, "#advice")
    assert not any(word in text_of(browser, "main") for word in ("NaN", "null", "undefined", "saves"))
    assert_quiet(browser)


def test_source_and_names_stay_text(browser, profile):
    for lines in profile.sources.values():
        lines[:] = [f"{line}  # {MARKUP}" for line in lines]
    for launch in profile.launches:
        launch.name = MARKUP
    browser.open(html.page(profile))
    assert MARKUP in text_of(browser, "#source") and MARKUP in text_of(browser, "header")
    assert browser.evaluate("[document.images.length, document.title]") == [0, "PyPTO Pro profile"]
    assert_quiet(browser)


def test_a_notebook_gets_the_same_page_in_a_frame(browser, profile):
    browser.open(f"<!DOCTYPE html><meta charset=utf-8>{profile._repr_html_()}")
    assert browser.evaluate("document.querySelector('iframe').srcdoc") == html.page(profile)


def test_a_profile_without_launches(browser):
    with pypto_pro.profiling() as profile:
        pass
    browser.open(html.page(profile))
    assert "No kernel was launched" in text_of(browser, "header")
    assert_quiet(browser)
