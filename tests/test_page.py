import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright
from samples import population

import alcs_db as alcs
from benchmarks.service import serving

CHROMIUM = shutil.which("chromium")
MARKUP = "<img src=x onerror=alert(1)>&#?"
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="the page's tests need Chromium: apt-get install chromium"),
    pytest.mark.xdist_group("page"),
]
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    quiet = [
        "--disable-background-networking",
        "--disable-component-update",
        "--disable-sync",
        "--disable-quic",
        "--no-first-run",
    ]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=quiet)


@pytest.fixture(scope="module")
def site(trained_file, tmp_path_factory):
    store = alcs.open_store(shutil.copy(trained_file, tmp_path_factory.mktemp("page")))
    marked = population(
        [{"condition": [MARKUP], "actions": [0], "effects": [{"symbols": ["<b>"]}]}], action_names=[MARKUP]
    )
    alcs.save(store, MARKUP, marked)
    store.annotate(MARKUP, add_tags=[MARKUP], note=MARKUP)
    with serving(store.path) as (url, _):
        yield url, store


@pytest.fixture
def page(browser, site):
    """It fails the test on a script error, or a request to anywhere else."""
    tab, faults = browser.new_page(base_url=site[0]), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("request", lambda request: site[0] in request.url or faults.append(request.url))
    yield tab
    tab.close()
    assert not faults


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title))


def test_runs_can_be_searched_filtered_sorted_and_shared(page):
    page.goto("/")
    names = page.locator("tbody td:first-child")
    expect(names).to_have_count(8)
    page.get_by_label("Any tag").select_option("plain")
    expect(names).to_have_count(3)
    page.get_by_role("link", name="seed").click()
    page.get_by_role("link", name="seed ↓").click()
    page.reload()
    expect(names).to_have_text(["acs2-1", "acs2-2", "acs2-3"])
    page.get_by_label("Search").fill("nothing like this")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="Clear the search").click()
    expect(names).to_have_count(8)


def test_from_a_run_to_the_rules_at_a_cell(page, site):
    page.goto("/#/run?name=beacs")
    expect(card(page, "Parameters")).to_contain_text("theta_bseq")
    expect(page.get_by_role("img", name="knowledge by trial")).to_be_visible()
    page.get_by_role("link", name="final", exact=True).click()
    page.get_by_role("link", name="Next").click()
    expect(page.locator(".pager")).to_contain_text("51")
    page.get_by_label("Cell 2,3").click()
    prediction = alcs.predict(site[1].population("beacs"), "2,3")
    expect(card(page, "Prediction")).to_contain_text(prediction.summary)
    expect(page.locator(".pager")).to_contain_text(f"of {len(prediction.rules)}")
    page.get_by_label("Any action").select_option(label="south")
    expect(page.locator(".pager")).to_contain_text(f"of {prediction.rules['actions'].count('4')}")


def test_compacting_shows_a_preview_first(page, site):
    store = site[1]
    page.goto("/#/population?reference=bacs")
    page.get_by_role("link", name="Compact…").click()
    page.get_by_label("Drop unreliable").check()
    [expected] = alcs.compact(store, "bacs", drop_unreliable=True, label="lean", dry_run=True)
    expect(page.locator("h2")).to_have_text(f"{expected['before'] - expected['after']:,} rules would be removed")
    page.get_by_role("button", name="Store as cracs").click()
    expect(page.get_by_role("alert")).to_contain_text("another label")
    page.get_by_label("Label").fill("lean")
    page.get_by_role("button", name="Preview").click()
    assert "lean" not in store.runs("bacs")[0]["populations"]
    page.get_by_role("button", name="Store as lean").click()
    expect(page.locator("h1")).to_have_text("Removed rules")
    assert len(store.population("bacs:lean")) == expected["after"]
    page.get_by_label("Any reason").select_option("subsumed")
    first = store.sql("FROM removals WHERE label = 'lean' AND reason = 'subsumed' ORDER BY rule_no")[0]
    cells = page.locator("tbody tr").first.locator("td")
    for position, name in enumerate(("rule_no", "reason", "condition", "subsumer")):
        expect(cells.nth(position)).to_have_text(str(first[name]))


def test_two_populations_compared(page):
    page.goto("/#/compare?a=beacs")
    expect(page.locator("main")).to_contain_text("Name two populations")
    page.locator("input[name=b]").fill("pepacs:cracs")
    page.get_by_role("button", name="Compare").click()
    expect(card(page, "Overview")).to_contain_text("beta_pep")
    page.get_by_label("Any relation").select_option("only in B")
    expect(card(page, "Rules").locator("tbody td").first).to_have_text("only in B")


def test_the_sql_console(page):
    page.goto("/#/sql")
    expect(card(page, "Views")).to_contain_text("subsumer")
    for example in card(page, "Examples").get_by_role("link").all_inner_texts():
        page.goto("/#/sql")
        expect(page.locator("table")).to_have_count(0)
        page.get_by_role("link", name=example).click()
        expect(page.locator("tbody tr").first).to_be_visible()
    page.get_by_label("Query").fill("FROM range(600)")
    page.keyboard.press("Control+Enter")
    expect(page.locator("main")).to_contain_text("cut here")
    with page.expect_download() as download:
        page.get_by_role("button", name="Download CSV").click()
    assert Path(download.value.path()).read_text().split() == ["range", *map(str, range(600))]
    page.get_by_label("Query").fill("DELETE FROM rule")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("read-only")


def test_names_tags_and_symbols_stay_text(page):
    page.goto("/")
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_role("link", name="final").click()
    expect(page.locator("tbody")).to_contain_text("<b>")
    expect(page.locator("main img, main b")).to_have_count(0)


def test_empty_and_error_states_say_what_to_do(page, browser, tmp_path):
    page.goto("/#/population?reference=beacz")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean beacs")
    with serving(tmp_path / "empty.duckdb") as (url, _):
        tab = browser.new_page()
        tab.goto(url)
        expect(tab.locator("main")).to_contain_text(f"ALCS_STORE={url} alcs train")
    tab.get_by_role("link", name="SQL").click()
    expect(tab.get_by_role("alert")).to_contain_text("still running")


def test_frozen_figures_and_a_loss_of_knowledge_are_shown(page, site):
    page.goto("/#/population?reference=beacs")
    expect(page.locator("dl div", has_text="frozen steps")).to_contain_text(
        f"{site[1].one('beacs')['frozen_steps']:.4g}"
    )
    expect(page.get_by_text("exactly as stored")).to_be_visible()
    page.goto("/#/compact?reference=beacs&preview=true&theta_r=1&drop_unreliable=true")
    expect(page.get_by_text(re.compile(r"With these settings, knowledge falls from \S+ to 0"))).to_be_visible()


def test_a_policy_reads_in_words(page, site):
    alcs.policy(site[1], "acs2-1")
    page.goto("/#/run?name=acs2-1")
    page.get_by_role("link", name="policy", exact=True).click()
    expect(card(page, "Rules").get_by_text("otherwise, go")).to_be_visible()
    expect(page.get_by_role("link", name="Compact…")).to_have_count(0)
    page.get_by_label("Cell 1,1").click()
    expect(card(page, "Prediction")).to_contain_text("the greedy choice is east")
    site[1].delete("acs2-1:policy")
