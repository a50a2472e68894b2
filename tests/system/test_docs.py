"""The manual's examples run, and it leaves no command, parameter or view out."""

import inspect
import re
import shlex
from pathlib import Path

import pytest
import typer
from alcs_db.cli.main import app
from samples import ROOT, command_names

import alcs_db as alcs
from alcs_db.rules.parameters import Parameters
from alcs_db.store.schema import metadata

pytestmark = pytest.mark.core

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"(?:<!-- (not run|file): ([^\n]*) -->\n *)?```(\w+)\n(.*?)```", re.DOTALL)


def examples(page):
    blocks = BLOCK.findall(page.read_text(encoding="utf-8"))
    return [block for block in blocks if block[0] == "file" or (not block[0] and block[2] in ("sh", "python", "sql"))]


@pytest.mark.parametrize("page", list(filter(examples, PAGES)), ids=lambda page: page.name)
@pytest.mark.slow
@pytest.mark.usefixtures("brief_play")
def test_the_examples_run(page, cli):
    for note, name, language, text in examples(page):
        if note == "file":
            Path(name).write_text(text)
        elif language == "python":
            exec(text, {})
        elif language == "sql":
            assert cli("sql", text, "--format", "json").rows, text
        else:
            for command in re.split(r"\n| && ", text.replace("\\\n", "").strip()):
                program, *arguments = shlex.split(command, comments=True)
                if program not in ("pip", "pytest"):
                    result = cli(*arguments)
                    assert (program, result.code) == ("alcs", 0), f"{command}\n{result.err}"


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
