import pytest

import pypto_pro
from pypto_pro._profile import html
from support import browser as browsers
from support.profiling import doubling, line_of, ones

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
    with pypto_pro.profiling() as made:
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
