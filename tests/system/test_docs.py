"""The manual's examples run and print what it shows, and it leaves no command, parameter or view out.

Each page's `sh`, `python` and `sql` blocks run in order, in one empty folder. A `text` block straight after one of them
is its output, with messages and data together as on a terminal. One line `...` in it stands for lines that are left
out. A comment above a block changes its meaning: `<!-- file: NAME -->` writes it to that file, and
`<!-- not run: WHY -->` skips it.

When the product's output has changed, this writes the new output into the pages:

    ALCS_REFRESH_DOCS=1 pytest tests/system/test_docs.py

Then read the diff, and the sentences around it, which may quote a figure.
"""

import inspect
import io
import os
import re
import shlex
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest
import typer
from alcs_db.cli.main import app, main
from samples import ROOT, command_names

import alcs_db as alcs
from alcs_db.rules.parameters import Parameters
from alcs_db.store.schema import metadata

pytestmark = pytest.mark.core

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
REFRESHING = bool(os.environ.get("ALCS_REFRESH_DOCS"))
PAGES_THAT_SHOW_SIMULATED_PLAY = {"README.md", "tutorial.md", "policies.md"}

BLOCK = re.compile(
    r"(?:<!-- (?:not run: (?P<excuse>[^\n]*)|file: (?P<file_name>[^\n]*)) -->\n *)?"
    r"```(?P<language>\w+)\n(?P<code>.*?)```"
    r"(?:\n\n```text\n(?P<output>.*?)```)?",
    re.DOTALL,
)
LEFT_OUT = "..."
SECONDS = re.compile(r"\bin \d+(\.\d)? s\b")
# Whether these lines appear depends on the machine's speed, and on what was compiled before.
WAITING_NOTICE = re.compile(r"Compiling the learner|[^:]+: [\d,]+ of [\d,]+(, about .+ left)?$")


def is_run(block):
    return not (block["excuse"] or block["file_name"]) and block["language"] in ("sh", "python", "sql")


def blocks_of(page):
    return list(BLOCK.finditer(page.read_text(encoding="utf-8")))


def run_alcs(arguments):
    with pytest.raises(SystemExit) as stopped:
        main(arguments)
    assert stopped.value.code == 0, shlex.join(arguments)


def run_shell(code):
    for command in re.split(r"\n| && ", code.replace("\\\n", "").strip()):
        program, *arguments = shlex.split(command, comments=True)
        if program not in ("pip", "pytest"):
            assert program == "alcs", command
            run_alcs(arguments)


def printed_by(block, namespace):
    """Run an example, and give the lines that it printed. A page's Python examples share the `namespace`."""
    terminal = io.StringIO()
    try:
        with redirect_stdout(terminal), redirect_stderr(terminal):
            if block["language"] == "python":
                exec(block["code"], namespace)
            elif block["language"] == "sql":
                run_alcs(["sql", block["code"]])
            else:
                run_shell(block["code"])
    finally:
        print(terminal.getvalue())  # pytest shows this if the page fails
    # A store is named by its whole path, which is another in each test.
    text = terminal.getvalue().replace(f"{Path.cwd()}{os.sep}", "")
    return [line.rstrip() for line in text.splitlines() if not WAITING_NOTICE.match(line)]


def trimmed_like(shown, printed):
    """The `printed` lines, with as many of them before and after the gap as the page has `shown`."""
    if LEFT_OUT not in shown:
        return printed
    before = shown.index(LEFT_OUT)
    after = len(shown) - before - 1
    if len(printed) <= before + after:
        return printed
    return [*printed[:before], LEFT_OUT, *printed[len(printed) - after :]]


def without_timings(lines):
    return [SECONDS.sub("in some seconds", line) for line in lines]


def replace_outputs(page, new_outputs):
    """`new_outputs` pairs blocks, in the page's order, with the lines that are to be their output."""
    text = page.read_text(encoding="utf-8")
    for block, lines in reversed(new_outputs):
        start, end = block.span("output")
        text = text[:start] + "".join(f"{line}\n" for line in lines) + text[end:]
    page.write_text(text, encoding="utf-8", newline="\n")


def check_examples(page, refreshing):
    namespace, new_outputs = {}, []
    for block in blocks_of(page):
        if block["file_name"]:
            Path(block["file_name"]).write_text(block["code"], encoding="utf-8")
        if not is_run(block):
            continue
        printed = printed_by(block, namespace)
        if block["language"] == "sql":
            assert printed[1:], f"This query gives a header and no rows:\n{block['code']}"
        if block["output"] is None:
            continue
        shown = block["output"].splitlines()
        printed = trimmed_like(shown, printed)
        if not refreshing:
            assert without_timings(printed) == without_timings(shown), f"{block['code']}\nSee ALCS_REFRESH_DOCS."
        elif without_timings(printed) != without_timings(shown):
            new_outputs.append((block, printed))
    if new_outputs:
        replace_outputs(page, new_outputs)


@pytest.mark.parametrize(
    "page", [page for page in PAGES if any(map(is_run, blocks_of(page)))], ids=lambda page: page.name
)
@pytest.mark.slow
def test_the_examples_run_and_print_what_is_shown(page, monkeypatch, request):
    # Refreshing always plays in full, so a page whose output depends on this shortcut fails until it is listed.
    if not REFRESHING and page.name not in PAGES_THAT_SHOW_SIMULATED_PLAY:
        request.getfixturevalue("brief_play")
    # A grid then starts no processes unless it asks for --workers. Its results are the same.
    monkeypatch.setattr(os, "sched_getaffinity", lambda _process: {0}, raising=False)
    monkeypatch.syspath_prepend(Path.cwd())  # for the modules that the examples export
    check_examples(page, REFRESHING)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_no_output_stands_apart_from_an_example_that_runs(page):
    for block in blocks_of(page):
        assert block["language"] != "text" or block["file_name"], block["code"]
        assert block["output"] is None or is_run(block), block["code"]


def page_showing(output):
    page = Path("page.md")
    page.write_text(
        f"Before.\n\n```python\nprint('one in 0.2 s', 2, 3, 4, sep='\\n')\n```\n\n```text\n{output}```\nAfter.\n"
    )
    return page


@pytest.mark.parametrize("output", ["one in 31.5 s\n2\n3\n4\n", "one in 0.2 s\n...\n4\n", "...\n3\n4\n"])
def test_an_output_may_differ_in_its_timings_and_leave_marked_lines_out(output):
    check_examples(page_showing(output), refreshing=False)


@pytest.mark.parametrize(
    ("stale", "fresh"),
    [
        ("one in 0.2 s\n2\n4\n", "one in 0.2 s\n2\n3\n4\n"),
        ("two in 0.2 s\n...\n", "one in 0.2 s\n...\n"),
        ("...\n3\n5\n", "...\n3\n4\n"),
        ("one in 0.2 s\n2\n...\n3\n4\n", "one in 0.2 s\n2\n3\n4\n"),
    ],
)
def test_a_stale_output_fails_until_it_is_refreshed(stale, fresh):
    expected = page_showing(fresh).read_text()
    page = page_showing(stale)
    with pytest.raises(AssertionError, match="ALCS_REFRESH_DOCS"):
        check_examples(page, refreshing=False)
    check_examples(page, refreshing=True)
    assert page.read_text() == expected


def test_every_command_parameter_table_and_view_is_documented(store):
    def page(name):
        return (ROOT / "docs" / f"{name}.md").read_text(encoding="utf-8")

    store.write([])
    views = store.sql("SELECT view_name FROM duckdb_views() WHERE NOT internal")["view_name"]
    for names, text in (
        (command_names(typer.main.get_command(app)), page("commands")),
        (Parameters.model_fields, page("algorithms") + page("paired")),
        ([*metadata.tables, *views], page("schema")),
    ):
        assert [name for name in names if f"`{name}`" not in text] == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text(encoding="utf-8")):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", target.read_text(encoding="utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings]


def public_calls():
    for name in alcs.__all__:
        if inspect.isfunction(found := getattr(alcs, name)):
            yield found
        elif inspect.isclass(found):
            members = inspect.getmembers(found, lambda one: inspect.isfunction(one) or inspect.ismethod(one))
            for own, member in members:
                written = inspect.unwrap(member).__code__.co_filename.startswith(str(ROOT / "alcs_db"))
                if written and (own == "__init__" or not own.startswith("_")):
                    yield member


def test_every_public_call_documents_its_arguments():
    calls = list(public_calls())
    lacking = [
        f"{call.__qualname__}: {name}"
        for call in calls
        for name in inspect.signature(call).parameters
        if name != "self" and not re.search(rf"`{name}`|^ +{name}: ", call.__doc__ or "", re.MULTILINE)
    ]
    assert len(calls) > 100
    assert lacking == []


def test_a_path_in_place_of_a_store_is_told_how_to_open_it():
    for call in (
        alcs.Logbook,
        *(one for one in public_calls() if list(inspect.signature(one).parameters)[:1] == ["store"]),
    ):
        with pytest.raises(alcs.AlcsError, match=re.escape("open_store('my.duckdb')")):
            call("my.duckdb", "run")
