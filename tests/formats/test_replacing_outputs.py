"""An output replaces only a file that we wrote, and of the same kind."""

import json
import shutil
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from matplotlib.figure import Figure
from PIL import Image
from samples import population, rule

import alcs_db as alcs
from alcs_db.errors import ConflictError
from alcs_db.formats import outputs, receipts
from alcs_db.formats.file_kinds import SIGNATURE
from alcs_db.formats.row_files import rows_text, write_rows
from alcs_db.rows import Rows

RULES = [population([rule("0#", 0, "1#"), rule("00", action, "1#")]) for action in (1, 2)]
STEPS = [Rows(pa.table({"state": [0, 1], "action": [action, 0], "reward": [0.0, 1.0]})) for action in (1, 2)]


def export(name, version):
    alcs.write_population(RULES[version], name)


def write_steps(name, version):
    write_rows(STEPS[version], Path(name))


def figure(version):
    (drawn := Figure(figsize=(1, 1))).text(0, 0, str(version))
    return drawn


def draw(name, version):
    alcs.save_figure(figure(version), name)


def animate(name, version):
    with outputs.replacing(Path(name)) as scratch:
        Image.new("P", (1 + version, 1)).save(scratch, "GIF")


SIGNED = [
    *((export, f"out.{ending}") for ending in ("csv", "parquet", "json", "json.gz")),
    *((draw, f"out.{ending}") for ending in ("png", "svg", "pdf")),
]
UNSIGNED = [
    *((write_steps, f"out.{ending}") for ending in ("csv", "json", "parquet", "txt", "md", "tex")),
    (animate, "out.gif"),
]


def as_text(form):
    return lambda name: Path(name).write_text(rows_text(STEPS[0], form), encoding="utf-8")


USERS_FILES = {
    "log.csv": as_text("csv"),
    "log.json": as_text("json"),
    "log.parquet": lambda name: pq.write_table(STEPS[0].arrow, name),
    "table.txt": as_text("table"),
    "table.md": as_text("markdown"),
    "table.tex": as_text("latex"),
    "typed.json": lambda name: Path(name).write_text(json.dumps(alcs.to_document(RULES[0]), indent=1)),
    "typed.csv": lambda name: Path(name).write_text("condition,actions,effect\n0#,0,1#\n"),
    **{f"own.{ending}": lambda name: figure(0).savefig(name) for ending in ("png", "svg", "pdf")},
    "thesis.pdf": lambda name: Path(name).write_text(f"%PDF-1.5\n/PTEX.InfoDict << /Creator ({SIGNATURE}) >>"),
    "own.gif": lambda name: Image.new("P", (5, 5)).save(name),
}


def assert_left_alone(write, name, reason=""):
    before = Path(name).read_bytes()
    with pytest.raises(ConflictError, match=f"{name} exists and .*{reason}"):
        write(name, 1)
    assert Path(name).read_bytes() == before
    assert list(Path().iterdir()) == [Path(name)]


@pytest.mark.parametrize("name", USERS_FILES)
def test_a_users_own_file_stays_even_with_the_same_columns(name):
    USERS_FILES[name](name)
    writers = [write for write, output in SIGNED + UNSIGNED if Path(output).suffix == Path(name).suffix]
    assert writers
    for write in writers:
        assert_left_alone(write, name)


@pytest.mark.parametrize(("write", "name"), SIGNED + UNSIGNED)
def test_ours_is_replaced_until_the_user_edits_it(write, name):
    versions = []
    for version in (0, 1, 0):
        write(name, version)
        versions.append(Path(name).read_bytes())
    assert versions[0] != versions[1] != versions[2]
    Path(name).write_bytes(versions[2] + b"\n")
    assert_left_alone(write, name)


@pytest.mark.parametrize("name", ["out.csv", "out.json", "out.parquet"])
@pytest.mark.parametrize(("first", "second"), [(write_steps, export), (export, write_steps)])
def test_rows_and_rules_never_replace_each_other(first, second, name):
    first(name, 0)
    assert_left_alone(second, name)


@pytest.mark.parametrize(("write", "name"), SIGNED)
def test_a_file_that_says_it_is_ours_is_replaced_in_a_copy_of_the_project(write, name):
    write(name, 0)
    Path("copy").mkdir()
    copy = Path(shutil.copy(name, "copy"))
    write(copy, 1)
    assert copy.read_bytes() != Path(name).read_bytes()


def test_where_no_receipt_can_be_kept_outputs_are_written_and_nothing_is_lost(tmp_path_factory, monkeypatch):
    (blocked := tmp_path_factory.mktemp("home") / "a file").touch()
    monkeypatch.setattr(receipts, "user_state_path", lambda _: blocked)
    write_steps("out.csv", 0)
    write_steps("out.csv", 0)
    assert_left_alone(write_steps, "out.csv", "no record of writing")


def test_a_write_that_fails_at_the_last_moment_leaves_the_old_file_ours(monkeypatch):
    def refuse(*_):
        raise PermissionError(13, "Permission denied")

    write_steps("out.csv", 0)
    with monkeypatch.context() as patch, pytest.raises(alcs.AlcsError, match=r"Cannot write out\.csv"):
        patch.setattr(Path, "replace", refuse)
        write_steps("out.csv", 1)
    write_steps("out.csv", 1)
    assert Path("out.csv").read_text() == rows_text(STEPS[1], "csv")
