"""A reader's way through the page in Firefox. Playwright drives only its own build of that, so Selenium does it."""

import shutil

import pytest
from selenium import webdriver
from selenium.webdriver import Keys
from selenium.webdriver.support.wait import WebDriverWait
from test_page import VIEWS

import alcs_db as alcs

FIREFOX, DRIVER = shutil.which("firefox-esr") or shutil.which("firefox"), shutil.which("geckodriver")
OFFLINE = {"network.captive-portal-service.enabled": False, "network.dns.disabled": True}
pytestmark = [
    pytest.mark.skipif(not (FIREFOX and DRIVER), reason="this needs Firefox and geckodriver"),
    pytest.mark.xdist_group("page"),
]


@pytest.fixture(scope="module")
def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = FIREFOX
    options.add_argument("-headless")
    for name, value in OFFLINE.items():
        options.set_preference(name, value)
    with webdriver.Firefox(options, webdriver.FirefoxService(DRIVER)) as driver:
        yield driver


def find(firefox, selector):
    """Once the page is at rest and has it."""
    return WebDriverWait(firefox, 30, 0.05).until(
        lambda _: firefox.find_element("css selector", f"main[aria-busy=false] {selector}")
    )


def visit(firefox, url, view):
    firefox.get(f"{url}/#/nowhere")
    find(firefox, "[role=alert]")
    firefox.get(f"{url}/#/{view}")
    find(firefox, ".card")


def test_every_view_is_drawn(firefox, site):
    firefox.set_window_size(500, 720)  # which is its narrowest
    for view in VIEWS:
        visit(firefox, site[0], view)
        if firefox.find_elements("css selector", ".chart"):
            find(firefox, ".chart .js-line")
        assert not firefox.find_elements("css selector", "[role=alert]"), view
        assert firefox.execute_script("return document.documentElement.scrollWidth <= innerWidth"), view


def test_by_keyboard_from_a_filter_to_a_rule_and_back(firefox, site):
    firefox.set_window_size(1280, 800)
    visit(firefox, site[0], "runs")
    find(firefox, "[aria-label=Environment]").send_keys("Woods101")
    assert find(firefox, ".pager").text == "1–3 of 3"  # noqa: RUF001

    visit(firefox, site[0], "population?reference=beacs")
    firefox.execute_script("arguments[0].focus()", find(firefox, "[data-cell='1,3']"))
    webdriver.ActionChains(firefox).send_keys(Keys.DOWN, Keys.ENTER).perform()
    choice = alcs.predict(site[1].population("beacs"), "2,3").choice
    assert find(firefox, ".verdict").text == f"At cell 2,3: go {choice.text}, by rule {choice.rule}."
    find(firefox, ".verdict a").send_keys(Keys.ENTER)
    assert find(firefox, "h1").text == f"Rule {choice.rule}"
    firefox.back()
    assert find(firefox, ".verdict a") == firefox.switch_to.active_element
