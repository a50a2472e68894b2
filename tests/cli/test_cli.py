import csv
import io
import re
import signal
import subprocess
import sys
from functools import partial
from pathlib import Path

import psutil
import pyarrow.parquet as pq
import pytest
import typer
from alcs_db.cli.main import app
from samples import ALCS, command_names, population, rule, wait_for

import alcs_db as alcs


def test_the_first_command(cli):
    before, after = cli("train", "beacs", "Woods101", "--slip", 0.25, "--compact", "--seed", 1, "--format", "json").rows
    assert (before["population"], after["population"]) == ("beacs-Woods101:final", "beacs-Woods101:cracs")
    assert after["rules"] < before["rules"]
    assert after["knowledge"] == before["knowledge"] > 90
    assert cli("sql", "SELECT count(*) AS n FROM removals", "--format", "json").rows == [
        {"n": before["rules"] - after["rules"]}
    ]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["train", "becs", "Woods101"], "beacs"),
        (["train", "beacs", "Wood101"], "Woods101"),
        (["train", "beacs", "Woods101", "--set", "theta_rr=0.5"], "theta_r"),
        (["train", "acs2", "Woods101", "--set", "max_sequence=2"], "bacs"),
        (["train", "acs2", "Woods101", "--set", "beta"], "KEY=VALUE"),
        (["train", "acs2", "Woods101", "--slip", "nan"], "slip"),
        (["train", "acs2", "Woods101", "--seed", "-1"], "seed"),
        (["train", "acs2", "Woods101", "--name", "a:b"], "colon"),
        (["train", "--resume", "beacs"], "--from"),
        (["compact", "beac"], "beacs"),
        (["compact", "beacs", "--method", "best"], "cover"),
        (["compact"], "--all"),
        (["evaluate", "beacs:crcs"], "beacs:cracs"),
        (["evaluate", "tag=nobody"], "No run fits"),
        (["runs", "--param", "bta=1"], "beta"),
        (["show", "beacs", "--sort", "qality"], "quality"),
        (["sql", "FROM rulez"], "rulez"),
        (["sql", "-f", "missing.sql"], "missing.sql"),
        (["sql", "FROM runs", "-o", "alcs.duckdb"], "store"),
        (["import", "missing.json"], "missing.json"),
        (["export", "beacs", "-o", "nowhere/out.json"], "no folder"),
        (["delete", "beacs:final", "--yes"], "whole run"),
        (["serve", "--host", "0.0.0.0"], "token"),
        (["runs", "--store", "postgres://x"], "file or an http"),
    ],
    ids=str,
)
def test_a_mistake_gets_one_message_and_changes_nothing(trained, cli, arguments, words):
    before = trained.path.read_bytes()
    result = cli(*arguments)
    assert result.refused(words)
    assert (result.out, result.err.count("Error:")) == ("", 1)
    assert trained.path.read_bytes() == before


def test_only_writing_creates_a_store(cli, monkeypatch, tmp_path):
    assert cli("runs").refused("There is no store")
    assert cli("envs").code == 0
    assert not list(tmp_path.iterdir())
    monkeypatch.setenv("ALCS_STORE", "named.duckdb")
    for arguments in ([], ["--store", "chosen.duckdb"]):
        assert cli(*arguments, "train", "acs2", "MazeF1", "--trials", 1).code == 0
    assert {path.name for path in tmp_path.iterdir()} == {"named.duckdb", "chosen.duckdb"}


def test_sql_formats_and_files(trained, cli):
    Path("query.sql").write_bytes(b"\xef\xbb\xbf-- mine\r\nSELECT run, rules\r\nFROM populations ORDER BY ALL;\r\n")
    rows = cli("sql", "-f", "query.sql", "--format", "json").rows
    assert cli("sql", "-f", "query.sql", "-o", "out.parquet").code == 0
    assert pq.read_table("out.parquet").to_pylist() == rows
    assert [
        int(row["rules"]) for row in csv.DictReader(io.StringIO(cli("sql", "-f", "query.sql", "--format", "csv").out))
    ] == [row["rules"] for row in rows]


def test_delete_asks_first(trained, cli, monkeypatch):
    for answer, stays in (("n\n", True), ("y\n", False)):
        monkeypatch.setattr(sys, "stdin", io.StringIO(answer))
        cli("delete", "beacs")
        assert ("beacs" in trained.names()) == stays
    assert cli("delete", "tag=plain:cracs", "--yes").code == 0
    assert trained.runs(tags="plain")["populations"] == [["final"]] * 3
    assert not len(alcs.check(trained))


def test_users_text_stays_text(store, cli):
    alcs.save(store, "=[bold]x[/bold]", population([rule("0", 0, "1")]))
    assert cli("note", "=[bold]x[/bold]", "\x1b[31mred").code == cli("tag", "*", "@tag").code == 0
    table = cli("runs").out
    assert "=[bold]x[/bold]" in table
    assert "\x1b" not in table
    assert "\n'=[bold]" in cli("runs", "--format", "csv").out


@pytest.mark.parametrize(
    ("commands", "modules"),
    [
        ([["--help"]], ["duckdb", "numpy", "pyarrow", "numba"]),
        (
            [
                ["runs"],
                ["envs"],
                ["show", "beacs"],
                ["sql", "FROM runs"],
                ["compact", "beacs", "--method", "cover"],
                ["compare", "beacs", "bacs"],
                ["export", "beacs", "-o", "b.json"],
                ["import", "b.json"],
                ["predict", "beacs", "1,1"],
                ["evaluate", "beacs", "--trials", "0"],
                ["db", "check"],
            ],
            ["llvmlite"],
        ),
        ([["train", "beacs", "Woods101", "--compact", "--store", "new.duckdb"]], ["numba", "sqlalchemy", "scipy"]),
    ],
)
def test_commands_import_only_what_they_need(trained, commands, modules):
    code = (
        "import sys\nfrom alcs_db.cli.main import main\n"
        f"for command in {commands}:\n"
        "    try: main(command)\n"
        "    except SystemExit as end: assert not end.code, command\n"
        f"sys.exit(' '.join(set({modules}) & set(sys.modules)) or 0)"
    )
    result = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert result.returncode == 0, result.stderr


def test_help_shows_no_python_types(cli):
    for command in command_names(typer.main.get_command(app)):
        shown = cli(*command.split()[1:], "--help").out
        assert "--help" in shown
        assert not re.search(r"<bool>|list\[", shown), command


def test_a_list_that_is_cut_says_so(store, cli):
    alcs.save(store, "lake", population([rule("0", 0, "1")]), environment="FrozenLake8x8-v1")
    assert cli("predict", "lake", "99").refused("13, 14, ... 63 (64 in all)")


def test_ctrl_c_during_a_query_leaves_no_traceback(store):
    store.write([])
    endless = "SELECT count(*) FROM range(10000000000000) AS t(n) WHERE hash(n) = 1"
    heeding = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)  # a job in the background would ignore it
    with psutil.Popen([ALCS, "sql", endless], stderr=subprocess.PIPE, text=True, preexec_fn=heeding) as process:
        try:
            wait_for(lambda: str(store.path) in [file.path for file in process.open_files()], process)
            opened = process.cpu_times().user
            wait_for(lambda: process.cpu_times().user > opened + 0.5, process)  # only the query can take that long
            process.send_signal(signal.SIGINT)
            assert (process.communicate(timeout=60)[1], process.wait()) == ("", 130)
        finally:
            if process.poll() is None:
                process.kill()


def test_a_name_that_starts_with_a_tilde_but_names_no_user_is_a_plain_path(cli):
    assert cli("train", "acs2", "~$steps.xlsx").refused("~$steps.xlsx")
    assert cli("runs", "--store", "~$rules.duckdb").refused("There is no store")
