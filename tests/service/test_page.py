"""The page in Chromium, on a laptop's screen and on a phone's."""

import csv
import json
import re
import runpy
import shutil
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

import httpx
import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright
from samples import MARKUP

import alcs_db as alcs
from benchmarks.service import serving

CHROMIUM = shutil.which("chromium")
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 720}
VIEWS = (
    *("runs", "run?name=pole", "experiments", "experiment?name=sweep", "curves?runs=tag=plain", "sql?q=FROM runs"),
    *("population?reference=pole&symbols=true", "population?reference=beacs&at=2,3", "population?reference=paired"),
    *("rule?reference=beacs:cracs&number=8", "rule?reference=pole&number=3", "rule?reference=acs2-1:policy&number=1"),
    *(
        "trial?reference=beacs&seed=8",
        "trial?reference=pole",
        "policy?reference=acs2-2",
        "policy?reference=acs2-1:policy",
    ),
    *("compact?reference=beacs&preview=true", "compact?reference=paired:merge", "compare?a=mux-1&b=mux-2"),
)
pytestmark = [
    pytest.mark.skipif(CHROMIUM is None, reason="the page's tests need Chromium: apt-get install chromium"),
    pytest.mark.xdist_group("page"),
]
expect.set_options(timeout=180_000)  # The first trial that the server plays may have to compile its learner.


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


@pytest.fixture
def page(browser, site):
    """It fails the test on a script error, or a request to anywhere else."""
    tab, faults = browser.new_page(base_url=site[0], viewport=LAPTOP), []
    tab.on("pageerror", lambda error: faults.append(error))
    tab.on("console", lambda said: "Content Security Policy" not in said.text or faults.append(said.text))
    tab.on("request", lambda request: site[0] in request.url or faults.append(request.url))
    yield tab
    tab.close()
    assert not faults


@pytest.fixture(params=[LAPTOP, PHONE], ids=["laptop", "phone"])
def either(page, request):
    page.set_viewport_size(request.param)
    return page


@pytest.fixture
def stored(site):
    return site[1]


def settled(page):
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")


def visit(page, view):
    page.goto("/#/nowhere")
    page.goto(f"/#/{view}")
    expect(page.get_by_text("There is no such page")).to_have_count(0)
    settled(page)


def card(page, title):
    return page.locator("section", has=page.get_by_role("heading", name=title, level=2))


def column(page, table, title):
    settled(page)
    box = page.get_by_role("group", name=table, exact=True)
    position = box.locator("th").all_inner_texts().index(title) + 1
    return box.locator(f"tbody td:nth-child({position})").all_inner_texts()


def numbers(page, table="Rules"):
    return list(map(int, column(page, table, "rule")))


def fact(page, name):
    return page.locator("dl > div", has=page.locator("dt", has_text=re.compile(f"^{name}$"))).locator("dd").first


def downloaded(page, button, name=None):
    with page.expect_download() as download:
        page.get_by_role("button", name=button, exact=True).click()
    assert name in (None, download.value.suggested_filename)
    return Path(download.value.path())


@contextmanager
def held_back(page, pattern):
    """The requests that fit get no answer until the block ends, as on a slow link."""
    waiting = []
    page.route(pattern, lambda route: waiting.append(route))
    yield
    page.unroute(pattern)


def is_dimmed(element):
    return element.evaluate("""(element) => {
        for (; element; element = element.parentElement) if (getComputedStyle(element).opacity < 0.5) return true;
        return false;
    }""")


def test_every_view_is_accessible_and_cuts_nothing_off(either):
    hidden = """() => [document.documentElement, ...document.querySelectorAll("main :is(td, dd, p, .scroll)")]
        .filter((box) => box.matches(".scroll")
            ? box.scrollHeight > box.clientHeight + 1 || box.tabIndex
            : box.scrollWidth > box.clientWidth + 1)
        .map((box) => box.outerHTML.slice(0, 200))"""
    violations = """async () => (await axe.run({ resultTypes: ["violations"] })).violations
        .map((fault) => [fault.id, fault.nodes[0].html])"""
    visit(either, VIEWS[0])
    either.evaluate(Axe().axe_script)  # Once is enough, since the page is not loaded again between views.
    for view in VIEWS:
        visit(either, view)
        expect(either.locator(".chart:not(:has(svg)), [role=alert]")).to_have_count(0)
        assert either.evaluate(hidden) == [], view
        assert either.evaluate(violations) == [], view
        if view == "sql?q=FROM runs":
            assert max(row.bounding_box()["height"] for row in either.locator("tbody tr").all()) < 80
        if view in ("runs", "sql?q=FROM runs"):
            either.locator(".scroll").evaluate("(box) => box.scrollLeft = box.scrollWidth")
            name = either.get_by_role("cell", name="pole", exact=True)
            name.evaluate("(cell) => scrollBy(0, cell.getBoundingClientRect().top - 100)")
            expect(name).to_be_in_viewport(ratio=0.9)


def test_runs_can_be_searched_filtered_sorted_and_shared(page):
    visit(page, "runs")
    page.get_by_label("Tag", exact=True).select_option("plain")
    page.get_by_role("link", name="seed").click()
    page.get_by_role("link", name="seed").click()
    page.reload()
    assert column(page, "Runs", "run") == ["acs2-1", "acs2-2", "acs2-3"]
    page.get_by_label("Overlay acs2-2").check()
    page.get_by_label("Search").fill("nothing like this")
    page.get_by_role("link", name="Clear the search").click()
    expect(page.get_by_label("Search")).to_have_value("")
    expect(page.get_by_label("Overlay acs2-2")).to_be_checked()
    row = page.get_by_role("row", name="pole")
    row.get_by_text("8 at checkpoints").click()
    expect(row.locator(".chip:visible")).to_have_count(9)


def test_rules_read_as_the_command_reads_them_with_symbols_a_click_away(either, stored):
    visit(either, "population?reference=pole")
    fittest = alcs.list_rules(stored.population("pole"), words=True, limit=50)
    assert numbers(either) == fittest["rule_no"]
    said = [re.sub(r"^if\s+|\s+do\s+|\s+(?=then)", "; ", text) for text in column(either, "Rules", "what it says")]
    assert [" ".join(text[2:].split()) for text in said] == fittest["rule"]
    assert "angular velocity is" in said[0]
    either.get_by_label("Symbols", exact=True).check()
    assert alcs.list_rules(stored.population("pole"))[0]["condition"] in column(either, "Rules", "what it says")[0]
    expect(either.locator(".key")).to_contain_text("<-0.03 below -0.03")


def test_outcomes_go_by_likelihood_in_words_and_in_symbols(site):
    def rules(reference):
        return [
            row["rule"]
            for row in httpx.get(f"{site[0]}/api/population", params={"reference": reference}).json()["rules"]["rows"]
        ]

    lists = [
        [float(line.rpartition(":")[2]) for line in rule["symbols"][2]]
        for rule in rules("beacs")
        if rule["symbols"][2][1:]
    ]
    lists += [list(map(float, re.findall(r":([\d.]+)", rule["symbols"][2][0]))) for rule in rules("lake")]
    lists += [
        list(map(int, re.findall(r"(\d+)%", " ".join(rule["words"][2])))) for rule in rules("beacs") + rules("lake")
    ]
    assert sum(len(set(own)) > 2 for own in lists) > 20
    assert all(own == sorted(own, reverse=True) for own in lists)


def test_a_number_is_found_and_leads_to_the_rule_its_subsumer_and_its_parents(either, stored):
    [gone] = stored.sql(
        "FROM removals WHERE run = 'beacs' AND label = 'cracs' AND reason = 'subsumed' ORDER BY rule_no LIMIT 1"
    )
    visit(either, "population?reference=beacs")
    either.get_by_label("Search").fill(str(gone["rule_no"]))
    assert numbers(either)[0] == gone["rule_no"]
    either.get_by_role("link", name=str(gone["rule_no"]), exact=True).click()
    expect(either.locator("h1")).to_have_text(f"Rule {gone['rule_no']}")
    expect(either.locator("h1")).to_be_focused()
    expect(card(either, "In compactions")).to_contain_text("cracs removed it (subsumed)")
    history = alcs.history(stored, "beacs", gone["rule_no"])
    expect(card(either, "History")).to_contain_text(history.summary)
    assert column(either, "Descent", "made by") == history.descent["operator"][:10]

    cells = [
        f"{row},{col}"
        for row in range(1, 4)
        for col in range(1, 6)
        if (row, col) not in ((2, 2), (2, 4), (3, 2), (3, 3), (3, 4))
    ]
    matching = [
        cell for cell in cells if gone["rule_no"] in alcs.predict(stored.population("beacs"), cell).rules["rule_no"]
    ]
    assert either.locator("[data-cell]").evaluate_all("(all) => all.map((one) => one.dataset.cell)") == matching != []
    card(either, "In compactions").get_by_role("link", name=f"rule {gone['subsumer']}").first.click()
    expect(either.locator("h1")).to_have_text(f"Rule {gone['subsumer']}")
    assert gone["rule_no"] in numbers(either, "Absorbed rules")


def test_at_a_cell_an_action_keeps_the_sequences_that_begin_with_it(either, stored):
    visit(either, "population?reference=beacs")
    either.get_by_text("How to read a rule").click()
    expect(either.get_by_text("Fitness is quality times the higher of the two")).to_be_visible()
    figures = [map(float, column(either, "Rules", name)) for name in ("quality", "reward", "second reward", "fitness")]
    assert all(fitness <= 1.002 * quality * max(a, b) for quality, a, b, fitness in zip(*figures, strict=True))

    either.get_by_label("Cell 1,1").focus()
    either.keyboard.press("ArrowRight")
    either.keyboard.press("Enter")
    prediction = alcs.predict(stored.population("beacs"), "1,2")
    [first] = prediction.choice.chances
    assert prediction.choice.further
    expect(card(either, "Prediction")).to_contain_text(
        f"At cell 1,2: go {prediction.choice.text}, by rule {prediction.choice.rule}."
    )
    expect(either.get_by_label("Cell 1,2")).to_be_focused()
    either.get_by_label("First action").select_option(str(first))
    assert numbers(either) == [row["rule_no"] for row in prediction.rules if row["actions"].startswith(str(first))]
    either.get_by_label("Condition tests").select_option("south")
    either.get_by_label("For the value").select_option(label="wall")
    south = stored.population("beacs").attribute_names.index("south")
    assert numbers(either) == [
        row["rule_no"]
        for row in prediction.rules
        if row["actions"].startswith(str(first)) and row["condition"][south] == prediction.perception[south]
    ]

    verdict, rules = either.locator(".verdict"), either.get_by_role("group", name="Rules", exact=True)
    with held_back(either, "**/api/p*"):
        either.get_by_label("Cell 1,5").click()
        expect(verdict).to_contain_text("At cell 1,2")
        assert is_dimmed(verdict)
        assert is_dimmed(rules)
        assert not is_dimmed(either.get_by_label("Search"))
    expect(verdict).to_contain_text("At cell 1,5")
    assert not is_dimmed(verdict)

    either.get_by_text("Choose by attribute").click()
    either.get_by_role("button", name="Show another example").click()
    settled(either)
    marked = either.locator("[data-cell]:has(.chosen)").evaluate_all("(all) => all.map((one) => one.dataset.cell)")
    example, steps = list(stored.perceptions("beacs").items())[1]
    assert {alcs.predict(stored.population("beacs"), cell).perception for cell in marked} == {example}
    expect(card(either, "Prediction")).to_contain_text(f"the whole run, to its last trial, training acted {steps:,}")
    either.get_by_role("button", name="List the rules that match here").click()
    expect(either.get_by_role("heading", name="Rules that match")).to_be_in_viewport()


@pytest.mark.parametrize("reference", ["pole", "lake", "mux-1", "paired", "acs2-1:policy"])
def test_a_perception_is_chosen_by_name_from_a_real_one(page, stored, reference):
    rules = stored.population(reference)
    visit(page, f"population?reference={reference}&example=0")
    for closed in page.get_by_text("Choose by attribute").all():
        closed.click()
    seen = dict(zip(rules.attribute_names, next(iter(stored.perceptions(reference.partition(":")[0]))), strict=True))
    name = rules.attribute_names[-1 if reference == "pole" else 0]
    field = page.get_by_label(name, exact=True)
    expect(field).to_have_value(seen[name])
    [seen[name]] = field.select_option(index=int(field.evaluate("(select) => select.selectedIndex") == 0))
    assert numbers(page) == alcs.predict(rules, seen).rules["rule_no"][:50]


def test_a_trial_is_played_step_by_step(either, stored):
    trace = alcs.trace(stored, "beacs", seed=8)
    rows = trace.rows(words=True)
    visit(either, "trial?reference=beacs")
    either.get_by_label("Seed").fill("8")
    expect(card(either, "The trial")).to_contain_text(trace.summary)
    either.get_by_role("button", name="Next step").focus()
    for row in rows:
        expect(fact(either, "Sees")).to_have_text(row["perception"])
        expect(fact(either, "Because of").get_by_role("link")).to_have_text(f"rule {row['rule_no']}")
        if row["probability"] and 0.01 < row["probability"] < 0.99:
            expect(fact(either, "Happens.*")).to_contain_text(f"a chance of {row['probability']:.0%}")
        either.keyboard.press("Enter")
    assert column(either, "Steps", "surprise") == [surprise or "" for surprise in rows["surprise"]]
    assert any(rows["surprise"])
    card(either, "Every step").locator("tbody tr").last.scroll_into_view_if_needed()
    card(either, "Every step").locator("tbody tr").last.get_by_role("link").first.click()
    expect(fact(either, "Sees")).to_be_in_viewport()
    either.get_by_label("Cell 3,1").click()
    assert column(either, "Steps", "perception")[0] == "cell 3,1"


@pytest.mark.parametrize("view", ["population?reference=visits:policy", "policy?reference=visits"])
def test_a_logs_policy_has_its_estimate_and_each_rules_support(page, stored, view):
    visit(page, view)
    row = stored.one("visits:policy")
    expect(page.locator("main")).to_contain_text(f"{row['estimated_low']:.4g} to {row['estimated_high']:.4g}")
    supports = stored.population("visits:policy").rules["support"].to_pylist()
    title = "The policy's rules" if view.startswith("policy") else "Rules"
    assert column(page, title, "support") == list(map(str, supports))


def test_a_policy_is_built_sized_downloaded_and_stored(page, stored):
    visit(page, "policy?reference=acs2-3")
    [made] = alcs.policy(stored, "acs2-3", label="by-command")
    assert json.loads(downloaded(page, "JSON").read_text()) == alcs.to_document(stored.population(made["population"]))
    expect(card(page, "A policy of")).to_contain_text(f"{made['play_trials']:,} trials of play")
    play = zip(*(column(page, "Play at each size", f"frozen {name}")[:-3] for name in ("reward", "steps")), strict=True)
    shorter = [(float(reward.split()[0]), -float(steps.split()[0])) for reward, steps in play]
    assert shorter == sorted(shorter) != []
    page.get_by_role("slider", name="Size").focus()
    page.keyboard.press("ArrowLeft")
    size = len(column(page, "The policy's rules", "what it says"))
    assert size < made["rules"]
    decide = runpy.run_path(str(downloaded(page, "Python")))["decide"]
    page.get_by_label("Label").fill("cracs")
    expect(page.get_by_text("This run has cracs already")).to_be_visible()
    expect(page.get_by_role("button", name="Store as")).to_be_disabled()
    assert "acs2-3:cracs" in downloaded(page, "Python", name="acs2_3_cracs.py").read_text()
    assert "SQLite" in downloaded(page, "SQLite SQL", name="acs2_3_cracs_sqlite.sql").read_text()
    page.get_by_label("Label").fill("")
    expect(page.get_by_role("button", name=f"Store as policy-{size}")).to_be_enabled()
    with held_back(page, "**/api/policies*label*"):
        page.get_by_label("Label").press("Enter")
        page.get_by_role("link", name="SQL").click()
        page.get_by_label("Query").fill("FROM runs")
    stored_link = page.locator(".news").get_by_role("link", name=f"acs2-3:policy-{size}")
    expect(stored_link).to_be_visible()
    expect(page.get_by_label("Query")).to_have_value("FROM runs")
    stored_link.click()
    expect(page.locator("h1")).to_have_text(f"acs2-3:policy-{size}")
    policy = stored.population(f"acs2-3:policy-{size}")
    assert (len(policy), stored.one(f"acs2-3:policy-{size}")["source"]) == (size, "final")
    for seen in stored.perceptions("acs2-3"):
        assert decide(list(map(int, seen))) == tuple(alcs.predict(policy, seen).choice.chances)
    with pytest.raises(alcs.AlcsError, match="effort"):
        alcs.policy(stored, "acs2-3", max_rules=size)


def test_what_is_stored_is_what_the_fields_say(either, stored):
    label = f"mine-{either.viewport_size['width']}"
    visit(either, "compact?reference=bacs&preview=true")
    expect(either.get_by_text("This compaction is stored already")).to_be_visible()
    either.get_by_label("theta_exp").fill("100")
    expect(either.get_by_text("The label cracs is taken")).to_be_visible()
    expect(either.get_by_role("button", name="Store")).to_be_disabled()
    either.route("**/api/removals*preview*", lambda _: None)  # no further preview comes
    either.get_by_label("theta_exp").fill("150")
    either.get_by_label("Label").fill(label)
    either.get_by_role("button", name="Store").click()
    expect(either.locator("h1")).to_have_text(f"bacs:{label}")
    expect(fact(either, "theta_exp")).to_have_text("150")
    assert json.loads(stored.one(f"bacs:{label}")["settings"])["theta_exp"] == 150
    [figures] = alcs.evaluate(stored, f"bacs:{label}")
    for name in ("knowledge", "specificity", "frozen_steps", "frozen_reward"):
        assert stored.one(f"bacs:{label}")[name] == figures[name]
    after = dict(zip(*(column(either, "Before and after", name) for name in ("figure", "after")), strict=True))
    assert (after["rules"], after["frozen trials"]) == (str(figures["rules"]), str(figures["frozen_trials"]))
    assert after["frozen steps"] == f"{figures['frozen_steps']:.4g} ± {figures['frozen_steps_error']:.2g}"


def test_a_preview_says_what_it_costs_and_what_cannot_be_done(page):
    visit(page, "compact?reference=beacs&preview=true&theta_r=1&drop_unreliable=true")
    expect(page.get_by_text(re.compile(r"With these settings, knowledge falls from \S+% to 0%"))).to_be_visible()
    expect(page.get_by_label("Drop unreliable")).to_have_accessible_name(re.compile("Also remove every rule whose"))
    with held_back(page, "**/api/removals*"):
        page.get_by_label("theta_r)").fill("0.9")
        expect(page.get_by_role("group", name="Before and after")).to_be_visible()
        expect(page.get_by_text("With these settings, knowledge")).to_be_hidden()
    page.get_by_label("theta_exp").fill("many")
    expect(page.get_by_role("alert")).to_contain_text("a whole number of steps")
    expect(page.get_by_role("button", name="Store")).to_be_disabled()
    visit(page, "compact?reference=pole&preview=true&theta_r=0,5")
    assert "knowledge (%)" in column(page, "Before and after", "figure")
    visit(page, f"compact?reference={quote(MARKUP)}&preview=true")
    expect(page.get_by_role("option", name="Cover (needs an environment)")).to_be_disabled()
    page.get_by_role("link", name="Trial").click()
    expect(page.locator("main")).to_contain_text("stored without an environment, so no trial")
    visit(page, "compare?a=pole")
    assert {
        one.partition(":")[0]
        for one in page.locator("#offers-b option").evaluate_all("(all) => all.map((one) => one.value)")
    } == {"pole"}
    page.get_by_label("B", exact=True).fill("beacs")
    expect(page.get_by_role("alert")).to_contain_text("These cannot be compared")


def test_a_filter_is_dropped_or_shown(page):
    visit(page, "compact?reference=beacs&preview=true")
    page.get_by_label("Reason", exact=True).select_option("subsumed")
    assert set(column(page, "Removed rules", "reason")) == {"subsumed"}
    page.get_by_label("Method").select_option("cover")
    assert "not needed" in column(page, "Removed rules", "reason")
    visit(page, "compare?a=beacs&b=pepacs")
    page.get_by_label("Relation").select_option("only in B")
    assert set(column(page, "Rules", "relation")) == {"only in B"}
    page.get_by_label("B", exact=True).fill("beacs:cracs")
    assert "in both" in column(page, "Rules", "relation")
    visit(page, "runs?tag=gone")
    expect(page.get_by_label("Tag", exact=True).locator(":checked")).to_have_text("gone (not here)")


def test_a_comparison_has_every_difference(page, stored):
    differences = alcs.compare(stored, "mux-1", "mux-2", play=False).policy["perception"]
    assert len(differences) > 220
    visit(page, "compare?a=mux-1&b=mux-2&symbols=true&policy=180")
    card(page, "Where their policies differ").get_by_role("button", name="Next").dblclick()
    assert column(page, "Where their policies differ", "perception") == differences[220:240]
    expect(card(page, "Where their policies differ")).to_contain_text(f"of {len(differences):,}")
    card(page, "Rules").get_by_role("button", name="Next").last.click()
    expect(page.locator(":focus")).to_have_text("Next")
    expect(page.locator(":focus")).to_be_in_viewport()
    visit(page, "compare?a=beacs:cracs&b=beacs:strict")
    expect(page.get_by_role("row", name="compaction.theta_exp 20 100")).to_be_visible()


def test_a_run_shows_its_environment_and_parameters_as_they_are(page, stored):
    visit(page, "run?name=pole")
    expect(fact(page, "gamma")).to_have_text("0.99999")
    expect(fact(page, "angle")).to_have_text("-0.03, 0, 0.03")
    row = stored.one("pole")
    expect(fact(page, "frozen reward")).to_have_text(f"{row['frozen_reward']:.4g} ± {row['frozen_reward_error']:.2g}")
    expect(fact(page, "trials played")).to_have_text(f"{row['frozen_trials']:,}")
    expect(page.get_by_role("img", name="Steps per exploring trial")).to_be_visible()
    visit(page, "run?name=lake")
    expect(fact(page, "is_slippery")).to_have_text("true")
    expect(fact(page, "slip")).to_have_count(0)
    visit(page, "run?name=once")
    expect(page.locator(".chart").first.locator(".point")).to_be_visible()


def test_curves_overlay_and_their_values_can_be_read_off(either, stored):
    visit(either, "runs")
    for name in ("acs2-1", "acs2-2"):
        either.get_by_label(f"Overlay {name}").check()
    either.get_by_role("link", name="Overlay the curves of 2 runs").click()
    either.get_by_label("A run, or a group").fill("nope")
    either.keyboard.press("Enter")
    expect(either.get_by_role("alert")).to_contain_text("no run 'nope'")
    either.get_by_role("slider").focus()
    either.keyboard.press("Home")
    either.keyboard.press("ArrowRight")
    rules = stored.sql("SELECT rules FROM curves WHERE run IN ('acs2-1', 'acs2-2') AND trial = 30 ORDER BY run")[
        "rules"
    ]
    figure = either.locator("figure", has=either.get_by_role("img", name="Rules, by trial", exact=True))
    expect(figure.locator(".legend b")).to_have_text([f"{count:g}" for count in rules])
    expect(figure.locator(".js-line")).to_have_count(2)
    expect(either).to_have_url(re.compile("point=30$"))
    either.go_back()
    either.go_forward()
    expect(either.get_by_role("slider")).to_have_attribute("aria-valuetext", "30")
    figure.locator(".chart").hover()
    expect(either.get_by_role("slider")).not_to_have_attribute("aria-valuetext", "30")
    ticks, box = either.locator(".chart").last.locator(".ytick text"), either.locator(".chart").last.bounding_box()
    assert max(map(len, ticks.all_text_contents())) > 5
    assert all(tick.bounding_box()["x"] >= box["x"] for tick in ticks.all())


def test_an_experiment_has_its_means_and_curves(page, stored):
    visit(page, "experiments")
    page.get_by_role("link", name="sweep").click()
    means = stored.sql(
        "SELECT avg(rules) AS rules FROM populations WHERE experiment = 'sweep' AND label = 'final' "
        "GROUP BY learner ORDER BY learner"
    )
    assert column(page, "Means", "rules")[::2] == [f"{rules:.4g}" for rules in means["rules"]]
    with held_back(page, "**/api/curves"):
        page.get_by_label("Environment", exact=True).select_option("Woods100")
        assert is_dimmed(page.locator("figure").first)
    settled(page)
    expect(page.locator(".legend").first.locator("span")).to_have_text(["acs2 (2 runs)", "bacs (2 runs)"])


def test_sql_gives_values_whole_and_sorts_them(page):
    visit(page, "sql")
    for example in card(page, "Examples").get_by_role("link").all():
        example.click()
        expect(page.get_by_role("heading", name=re.compile(r"^\D*[1-9]\d* rows?"))).to_be_visible()
    values = {
        "INTERVAL '1 day 1.5 seconds'": "1 day 00:00:01.5",
        "'nan'::DOUBLE": "NaN",
        "9007199254740993": "9007199254740993",
        "MAP {'a': [MAP {1: 2}]}": '{"a": [{"1": 2}]}',
        "[1.23456789::DOUBLE, NULL]": "[1.23456789, null]",
        "0.12345678901234567890123": "0.12345678901234567890123",
    }
    page.get_by_label("Query").fill(f"SELECT {', '.join(values)}")
    page.keyboard.press("Control+Enter")
    expect(page.locator("td")).to_have_text(list(values.values()))
    assert list(csv.reader(downloaded(page, "Download CSV").read_text().splitlines()))[1] == list(values.values())

    page.get_by_label("Query").fill("FROM range(600)")
    page.get_by_role("button", name="Run").click()
    page.get_by_role("link", name="range").click()
    assert column(page, "Result", "range")[:2] == ["599", "598"]
    expect(page.locator("main")).to_contain_text("cut here")
    assert downloaded(page, "Download CSV").read_text().split() == ["range", *map(str, range(599, -1, -1))]
    page.get_by_label("Query").fill("EXPLAIN FROM run")
    page.get_by_role("button", name="Run").click()
    expect(page.locator("td .lines")).to_contain_text(re.compile("seq.scan", re.IGNORECASE))
    expect(page.locator("td .lines")).to_be_visible()
    page.get_by_label("Query").fill("DELETE FROM rule")
    page.get_by_role("button", name="Run").click()
    expect(page.get_by_role("alert")).to_contain_text("read-only")


def test_typed_text_stays(page):
    visit(page, "sql")
    waiting = []
    page.route("**/api/sql", waiting.append)
    page.get_by_label("Query").fill("SELECT 1 AS one")
    with page.expect_request("**/api/sql"):
        page.keyboard.press("Control+Enter")
    page.keyboard.type(", 2")
    page.unroute("**/api/sql")
    assert column(page, "Result", "one") == ["1"]
    page.get_by_role("link", name="one").click()
    expect(page.get_by_label("Query")).to_have_value("SELECT 1 AS one, 2")
    visit(page, "population?reference=beacs")
    page.get_by_label("Search").press_sequentially("exit to the south")
    page.get_by_role("link", name="quality").click()
    assert numbers(page)
    assert all("exit" in text for text in card(page, "Rules").locator("tbody tr").all_text_contents())
    expect(page.get_by_label("Search")).to_have_value("exit to the south")


def test_scroll_focus_and_choice_stay(page):
    def spot():
        settled(page)
        return page.evaluate(
            "[scrollY, document.querySelector('[aria-label=Rules]').scrollLeft, document.activeElement.textContent]"
        )

    page.set_viewport_size(PHONE)
    visit(page, "population?reference=beacs")
    page.get_by_role("link", name="numerosity").focus()
    before = spot()
    assert min(before[:2]) > 0
    page.keyboard.press("Enter")
    expect(page.get_by_role("columnheader", name="numerosity")).to_have_attribute("aria-sort", "descending")
    assert spot() == pytest.approx(before, abs=20)
    page.locator("tbody tr").nth(20).get_by_role("link").focus()
    before = spot()
    page.keyboard.press("Enter")
    expect(card(page, "History")).to_be_visible()
    page.go_back()
    expect(page.locator("h1")).to_have_text("beacs:final")
    assert spot() == before

    visit(page, "runs")
    page.get_by_label("Environment", exact=True).press_sequentially("Woods101", delay=60)
    assert set(column(page, "Runs", "environment")) == {"Woods101, slip 0.25"}
    page.go_back()
    expect(page.get_by_label("Environment", exact=True)).to_have_value("")


def test_a_failed_request_is_sent_again_and_then_said(page):
    visit(page, "population?reference=beacs")
    page.route("**/api/prediction*", lambda route: route.abort(), times=1)
    page.get_by_label("Cell 1,2").click()
    expect(page.locator(".verdict")).to_contain_text("At cell 1,2")

    page.route("**/api/prediction*", lambda route: route.fulfill(status=500, json={"error": "It broke."}), times=1)
    page.get_by_label("Cell 1,3").click()
    expect(page.get_by_role("alert")).to_have_text("It broke.")
    page.get_by_label("Cell 1,2").click()
    page.get_by_label("Cell 1,3").click()
    expect(page.locator(".verdict")).to_contain_text("At cell 1,3")

    page.route("**/plotly.min.js", lambda route: route.abort())
    visit(page, "run?name=once")
    expect(page.get_by_role("alert")).to_contain_text("The charts cannot be drawn")
    page.unroute("**/plotly.min.js")
    page.get_by_role("button", name="Try again").click()
    expect(page.locator(".chart").first.locator(".point")).to_be_visible()

    for view, route in (("compare", "offers"), ("curves", "runs"), ("compact?reference=once&preview=true", "store")):
        page.route(f"**/api/{route}?*", lambda route: route.fulfill(status=500, json={"error": "It broke."}))
        visit(page, view)
        expect(page.get_by_role("alert")).to_have_text("It broke.")


def test_names_tags_and_symbols_stay_text(page):
    visit(page, "runs")
    page.get_by_role("link", name=MARKUP).first.click()
    expect(page.locator("h1")).to_have_text(MARKUP)
    page.get_by_role("link", name="final").click()
    expect(page.get_by_label(MARKUP, exact=True)).to_have_value(MARKUP)
    expect(card(page, "Prediction")).to_contain_text("put together from the rules")
    page.get_by_role("button", name="List the rules that match here").click()
    assert column(page, "Rules", "what it says")[0].endswith("<b>")
    expect(page.locator("main img")).to_have_count(0)


def test_empty_and_error_states_say_what_to_do(page, browser, tmp_path):
    visit(page, "population?reference=beacz")
    expect(page.get_by_role("alert")).to_contain_text("Did you mean beacs")
    tab = browser.new_page()
    with serving(tmp_path / "empty.duckdb") as (url, _):
        tab.goto(url)
        expect(tab.locator("main")).to_contain_text(f"ALCS_STORE={url} alcs train")
    with serving(tmp_path / "empty.duckdb", "--read-only") as (url, _):
        tab.goto(url)
        expect(tab.locator(".notice")).to_have_text("This store has no runs, and it is published read-only.")
        assert httpx.post(f"{url}/api/policies?reference=a&label=b", content=b"{}").status_code == 403
    tab.get_by_role("link", name="Experiments").click()
    expect(tab.get_by_role("alert")).to_contain_text("still running")
