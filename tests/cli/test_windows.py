"""Where Windows differs. These run everywhere, with its behaviour put in by hand where the system lacks it."""

import errno
import io
import os
import subprocess
import sys
from pathlib import Path

import duckdb
import psutil
import pytest
from alcs_db.cli import main, windows
from samples import population, rule

import alcs_db as alcs
from alcs_db import scratch
from alcs_db.errors import InputError, StoreError
from alcs_db.formats import outputs
from alcs_db.learners.engine.compiler import code_cache
from alcs_db.plugins import loading

pytestmark = pytest.mark.core

RULES = population([rule("0#", 0, "1#")])


def test_machine_code_is_closed_before_it_is_renamed(tmp_path, monkeypatch):
    def replace_unless_open(source, target):
        if sys.platform != "win32" and str(source) in [file.path for file in psutil.Process().open_files()]:
            raise PermissionError(errno.EACCES, "The file is being used by another process")
        os.replace(source, target)  # noqa: PTH105

    monkeypatch.setattr(Path, "replace", replace_unless_open)
    monkeypatch.setattr(code_cache, "folders", lambda: [tmp_path])
    code_cache.keep(tmp_path / "step.o", b"code")
    assert code_cache.find("step.o") == b"code"


def test_patterns_of_files_are_expanded_and_those_of_runs_are_not(store, monkeypatch, capsys):
    monkeypatch.setattr(windows, "ON_WINDOWS", True)
    Path("sweep").mkdir()
    for number in (1, 2):
        alcs.write_population(RULES, f"sweep/file-{number}.json")
    alcs.save(store, "sweep/run", RULES)
    for command in (["import", "sweep/*.json"], ["archive", "sweep/*", "-o", "sweep.alcs"]):
        monkeypatch.setattr(sys, "argv", ["alcs", *command])
        with pytest.raises(SystemExit) as stopped:
            main.main()
        assert stopped.value.code == 0, capsys.readouterr().err
    assert store.names() == {"sweep/run", "file-1", "file-2"}
    assert "Wrote 1 run " in capsys.readouterr().err


@pytest.mark.parametrize(("query", "stream"), [("SELECT 'a → é' AS x", "stdout"), ('FROM "a → é"', "stderr")])
def test_redirected_output_is_utf8(store, monkeypatch, query, stream):
    store.write([])
    monkeypatch.setattr(sys, stream, redirected := io.TextIOWrapper(io.BytesIO(), "cp1252", newline="\r\n"))
    with pytest.raises(SystemExit):
        main.main(["sql", query, "--format", "csv"])
    redirected.flush()
    assert "a → é" in (written := redirected.buffer.getvalue().decode())
    assert "\r" not in written


def refusing_to_open(monkeypatch, reasons):
    connect = duckdb.connect

    def refuse_first(*arguments, **options):
        if reasons:
            raise duckdb.IOException(f'IO Error: Cannot open file "alcs.duckdb": {reasons.pop()}\r\n')
        return connect(*arguments, **options)

    monkeypatch.setattr(duckdb, "connect", refuse_first)


def test_a_busy_store_is_waited_for_in_any_language(store, monkeypatch):
    alcs.save(store, "run", RULES)
    refusing_to_open(monkeypatch, reasons := ["Sharing violation.", "Der Prozess kann nicht auf die Datei zugreifen."])
    assert store.names() == {"run"}
    assert reasons == []


def test_a_store_that_is_forbidden_is_not_waited_for(store, monkeypatch):
    store.write([])
    refusing_to_open(monkeypatch, [os.strerror(errno.EACCES)])
    with pytest.raises(StoreError, match="No permission"):
        store.names()


def test_a_store_that_another_process_holds_is_said_to_be_held(store, monkeypatch):
    store.write([])
    monkeypatch.setenv("ALCS_WAIT", "0")
    holding = "import duckdb; held = duckdb.connect('alcs.duckdb'); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", holding], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with pytest.raises(StoreError, match="is held by"):
            store.names()
        holder.communicate(b"\n")
    assert store.names() == set()


def test_a_folder_that_only_seems_writable_is_tried_once(store, tmp_path, monkeypatch):
    store.write([])
    attempts = []

    def deny(path, *_, **__):
        attempts.append(path)
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(code_cache, "folders", lambda: [tmp_path])
    with monkeypatch.context() as patch:
        patch.setattr(os, "open", deny)
        assert not scratch.is_writable(tmp_path)
        assert code_cache.writable_folder() is None
        with pytest.raises(StoreError, match="No permission"):
            alcs.vacuum(store)
    assert len(attempts) == 3


@pytest.mark.parametrize("name", ["run:policy.csv", "what?.csv", "NUL.csv", "com1.json"])
def test_a_name_that_windows_forbids_is_refused(monkeypatch, name):
    monkeypatch.setattr(outputs, "_ON_WINDOWS", True)
    with pytest.raises(InputError, match="Windows allows no file named"):
        alcs.write_population(RULES, name)
    with pytest.raises(InputError, match="Windows allows no file named"):
        alcs.open_store("a|b.duckdb").write([])
    alcs.write_population(RULES, "console.csv")
    assert list(Path().iterdir()) == [Path("console.csv")]


def test_the_colon_of_a_drive_names_no_code():
    assert not any(map(loading.names_code, (r"C:\logs\maze", "C:/maze")))
    assert all(map(loading.names_code, (r"C:\a.py:Mine", "m:Mine")))
    assert loading.split_code(r"C:\my code\a.py:Mine") == (r"C:\my code\a.py", "Mine")
