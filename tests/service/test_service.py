import io
import json
import mimetypes
import os
import pickle
import re
import socket
import sys
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import anyio
import httpx
import pyarrow as pa
import pytest
from samples import population, reference_path, rule, rules_of

import alcs_db as alcs
from alcs_db.errors import InputError, StoreError
from alcs_db.service import processes
from alcs_db.service.server import create_app
from alcs_db.service.settings import Settings
from alcs_db.store import remote
from alcs_db.store.bundle import bundle_bytes
from benchmarks.service import serving, under_load
from benchmarks.tools import Side

TOKEN = "a-token-for-these-tests"
ENDLESS = "SELECT count(*) FROM range(10000000000000) AS t(n) WHERE hash(n) = 1"
SMALL = population([rule("0", 0, "1")])


@pytest.fixture(scope="module")
def served(tmp_path_factory):
    path = tmp_path_factory.mktemp("served") / "store.duckdb"
    alcs.import_files(alcs.open_store(path), reference_path("beacs-MazeF4"), name="rules")
    # Its time is ample, so that a slow machine reaches the other limits first.
    limits = ("--max-seconds", 600, "--max-rows", 1000, "--max-upload-mb", 1, "--max-memory-mb", 400)
    with serving(path, *limits) as (url, _):
        yield url, path


@pytest.fixture
def url(served):
    return served[0]


def test_json_and_openapi_for_people_with_curl(url):
    answer = httpx.post(f"{url}/api/sql", json={"query": "SELECT run FROM runs WHERE run = ?", "parameters": ["rules"]})
    assert answer.json() == {"columns": ["run"], "rows": [{"run": "rules"}], "cut": None}
    document = httpx.get(f"{url}/api/export", params={"population": "rules"}).json()
    assert httpx.post(f"{url}/api/import?name=copy", content=json.dumps(document)).json() == {"added": 1}
    assert rules_of(alcs.open_store(url).population("copy")) == rules_of(alcs.open_store(url).population("rules"))
    assert {"/api/sql", "/api/write", "/api/runs"} <= set(httpx.get(f"{url}/openapi.json").json()["paths"])
    missing, malformed = httpx.get(f"{url}/api/run?name=rulez"), httpx.post(f"{url}/api/sql", json={})
    assert (missing.status_code, malformed.status_code) == (404, 400)
    assert "Did you mean rules" in missing.json()["error"]


def test_a_query_can_be_explained(url):
    for explain in ("EXPLAIN", "explain analyze", "EXPLAIN (FORMAT json)"):
        [plan] = alcs.open_store(url).sql(f"{explain} FROM range(3)")["explain_value"]
        assert "range" in plan.lower()


def test_scripts_are_served_as_scripts_whatever_the_system_calls_them(store):
    for ending in (".js", ".css"):
        mimetypes.add_type("text/plain", ending)  # as Windows's registry can
    client = httpx.AsyncClient(transport=httpx.ASGITransport(create_app(store, Settings())))
    for path, media_type in {"app.js": "javascript", "plotly/plotly.min.js": "javascript", "style.css": "css"}.items():
        assert (
            anyio.run(client.head, f"http://localhost/{path}").headers["Content-Type"].startswith(f"text/{media_type}")
        )


def test_local_commands_work_while_it_serves(served):
    url, path = served
    alcs.save(alcs.open_store(path), "local", SMALL)
    alcs.vacuum(alcs.open_store(path))
    assert "local" in alcs.open_store(url).names()


@pytest.mark.parametrize(
    "query",
    [
        "FROM read_text('{secret}')",
        "FROM '{secret}'",
        "FROM read_blob('{store}')",
        "FROM glob('{folder}/*')",
        "COPY runs TO '{folder}/out.csv'",
        "ATTACH '{folder}/new.duckdb'",
        "LOAD httpfs",
        "SET enable_external_access = true",
        "SELECT 1; SELECT 2",
        "CREATE TEMP TABLE t AS SELECT 1",
        "EXPLAIN ANALYZE COPY runs TO '{folder}/out.csv'",
        "EXPLAIN ANALYZE CREATE TEMP TABLE t AS SELECT 1",
        "FROM query('FROM read_text(''{secret}'')')",
    ],
)
def test_sql_cannot_reach_files_or_settings(served, tmp_path, query):
    url, path = served
    (secret := tmp_path / "secret.csv").write_text("a\n1\n")
    with pytest.raises(InputError):
        alcs.open_store(url).sql(query.format(secret=secret, store=path, folder=tmp_path))
    assert list(tmp_path.iterdir()) == [secret]


@pytest.mark.parametrize(
    ("query", "setting"),
    [
        ("SELECT length(repeat('x', 2000000000))", "--max-memory-mb"),
        ("SELECT len(list(n)) FROM range(1000000000) AS t(n)", "--max-memory-mb"),
        ("FROM range(1000000000000)", "--max-rows"),
    ],
)
def test_limits_hold_and_name_their_setting(url, query, setting):
    store = alcs.open_store(url)
    with pytest.raises(InputError, match=setting):
        store.sql(query)
    assert len(store.sql("FROM range(1000)")) == 1000


def test_the_limit_on_time_holds_even_where_duckdb_cannot_be_interrupted(store):
    with serving(store.path, "--max-seconds", 3) as (url, _):
        served_store = alcs.open_store(url)
        for query in (ENDLESS, "SELECT levenshtein(repeat('a', 300000), repeat('b', 300000))"):
            with pytest.raises(InputError, match="--max-seconds"):
                served_store.sql(query)
            assert len(served_store.sql("FROM range(1000)")) == 1000


@pytest.mark.skipif(sys.platform != "linux", reason="workers are forked only on Linux")
def test_a_file_in_the_working_folder_is_not_imported_in_place_of_a_package(store):
    Path("numpy.py").write_text("open('imported', 'w')")
    with serving(store.path) as (url, _):
        assert alcs.open_store(url).sql("SELECT 1 AS one")["one"] == [1]
    assert not Path("imported").exists()


def test_without_a_temporary_folder_each_worker_starts_from_nothing(monkeypatch):
    def fail():
        raise FileNotFoundError("No usable temporary directory")

    monkeypatch.setattr(processes, "_start_fork_server", fail)
    assert processes.process_context.__wrapped__().get_start_method() == "spawn"


def test_a_cut_result_says_so(url, cli):
    result = cli("sql", "FROM range(5000)", "--store", url, "--format", "json")
    assert len(result.rows) == 1000
    assert "cut at 1,000 rows" in result.err


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Origin": "http://other.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_other_sites_pages_are_refused(url, headers):
    assert httpx.get(f"{url}/api/runs", headers=headers).status_code == 403
    assert httpx.post(f"{url}/api/delete", json={"runs": ["rules"]}, headers=headers).status_code == 403
    assert httpx.get(f"{url}/api/run?name=rules", headers={"Origin": url}).status_code == 200


def test_with_a_token_every_route_needs_it_and_read_only_refuses_writes(trained, monkeypatch):
    before = trained.path.read_bytes()
    with serving(trained.path, "--token", TOKEN, "--read-only") as (url, _):
        paths = httpx.get(f"{url}/openapi.json", auth=("anyone", TOKEN)).json()["paths"]
        for path, methods in {**paths, "/": ["get"], "/app.js": ["get"], "/openapi.json": ["get"]}.items():
            for method in methods:
                assert httpx.request(method, url + path, headers={"Authorization": "Bearer wrong"}).status_code == 401
        with pytest.raises(StoreError, match="ALCS_TOKEN"):
            alcs.open_store(url).runs()
        monkeypatch.setenv("ALCS_TOKEN", TOKEN)
        store = alcs.open_store(url)
        assert alcs.compact(store, "beacs", method="cover", dry_run=True)["status"] == ["dry run"]
        for write in (
            lambda: store.delete("beacs"),
            lambda: store.annotate("beacs", note="x"),
            lambda: alcs.save(store, "new", SMALL),
            lambda: alcs.compact(store, "beacs", method="cover"),
        ):
            with pytest.raises(StoreError, match="read-only"):
                write()
        assert httpx.post(f"{url}/api/import?name=x", content=b"{}", auth=("", TOKEN)).status_code == 403
    assert trained.path.read_bytes() == before


def test_large_uploads_are_refused_before_they_are_read(url):
    with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as raw:
        raw.sendall(b"POST /api/write HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999999\r\n\r\n")
        assert b" 413 " in raw.recv(100)
    for route in ("write", "import?name=big"):
        assert httpx.post(f"{url}/api/{route}", content=iter([bytes(2**18)] * 8)).status_code == 413
    with pytest.raises(StoreError, match="--max-upload-mb"):
        alcs.import_files(alcs.open_store(url), reference_path("beacs-MiyazakiA"))


def test_uploads_are_never_unpickled_or_unpacked(url, tmp_path):
    class Trap:
        def __reduce__(self):
            return open, (str(tmp_path / "trace"), "w")

    sound = zipfile.ZipFile(io.BytesIO(bundle_bytes(alcs.open_store(url).read(["rules"]))))
    with zipfile.ZipFile(compressed := io.BytesIO(), "w") as bundle:
        for name in sound.namelist():
            content = sound.read(name)
            if name.startswith("rules"):
                table, sink = pa.ipc.open_stream(content).read_all(), io.BytesIO()
                with pa.ipc.new_stream(
                    sink, table.schema, options=pa.ipc.IpcWriteOptions(compression="zstd")
                ) as writer:
                    writer.write_table(table)
                content = sink.getvalue()
            bundle.writestr(name, content)
    assert "compressed" in httpx.post(f"{url}/api/write", content=compressed.getvalue()).json()["error"]
    for route in ("write", "import?name=trap"):
        assert httpx.post(f"{url}/api/{route}", content=pickle.dumps(Trap())).status_code == 400
    assert not (tmp_path / "trace").exists()


def test_a_write_whose_reply_is_lost_is_stored_once(url, monkeypatch):
    store, replies = alcs.open_store(url), []
    post = store._client.post

    def lose_every_other_reply(route, **request):
        reply = post(route, **request)
        replies.extend([reply] * (route == "write"))
        if route == "write" and len(replies) % 2:
            raise httpx.ReadError("lost")
        return reply

    monkeypatch.setattr(store._client, "post", lose_every_other_reply)
    alcs.train(store, "acs2", "MazeF1", name="retried", trials=100, seed=1)
    assert [reply.json()["added"] for reply in replies] == [0, 0, 1, 0]
    assert store.runs("retried*")["populations"] == [["final"]]
    assert not len(
        store.sql("SELECT trial FROM metrics WHERE run = 'retried' GROUP BY trial, name HAVING count(*) > 1")
    )


def test_a_learner_that_cannot_reach_the_server_keeps_its_run(cli, url, monkeypatch):
    monkeypatch.setattr(remote, "_PAUSES", ())
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        result = cli(
            "train", "acs2", "MazeF1", "--name", "stranded", "--store", f"http://127.0.0.1:{silent.getsockname()[1]}"
        )
    assert result.refused("Cannot reach", "safe in a file")
    path = Path(re.search(r"alcs import (\S+)", result.err)[1])
    assert cli("import", path, "--store", url).code == 0
    assert alcs.open_store(url).run("stranded").status == "finished"


def test_every_acknowledged_write_survives_a_killed_server(tmp_path, monkeypatch):
    monkeypatch.setattr(Side, "variables", os.environ)
    found = under_load(4, True, Side(tmp_path), writers=4, readers=2)
    assert min(found["writes_a_second"], found["queries_a_second"]) > 0
    assert (found["lost"], found["partial_reads"]) == (0, 0)


@pytest.fixture(scope="module")
def heavy(tmp_path_factory):
    """Rules that are all alike, so that comparing them takes minutes."""
    store = alcs.open_store(tmp_path_factory.mktemp("heavy") / "store.duckdb")
    for name, first in (("a", 0), ("b", 2**16)):
        conditions = (f"{n:017b}".replace("0", "#") for n in range(first, first + 30_000))
        alcs.save(store, name, population([rule(condition, 0, "#" * 17) for condition in conditions]))
    return store.path


def test_every_route_that_reads_is_held_to_the_limits(heavy):
    with serving(heavy, "--max-seconds", 0.001) as (url, _), httpx.Client(base_url=f"{url}/api/", timeout=60) as client:
        routes = "store runs run?name=a population?reference=a removals?reference=a&preview=1 compare?a=a&b=b"
        routes += " export?population=a about?reference=a prediction?reference=a rule?reference=a&number=1"
        routes += " trial?reference=a policies?reference=a effect?reference=a worth?reference=a&number=1"
        replies = [client.get(route) for route in routes.split()]
        replies += [client.post("read", json={"runs": ["a"]}), client.post("compact", json={"populations": ["a"]})]
        replies += [client.post("write", content=bundle_bytes(alcs.open_store(heavy).read(["a"])))]
        replies += [client.post("import?name=c", json=alcs.to_document(alcs.open_store(heavy).population("a")))]
    assert [reply.url.path for reply in replies if "--max-seconds" not in reply.text] == []


def test_work_stops_when_its_client_leaves(heavy):
    with serving(heavy, "--max-seconds", 600) as (url, _):
        with pytest.raises(httpx.ReadTimeout):
            httpx.get(f"{url}/api/compare?a=a&b=b", timeout=0.3)
        with pytest.raises(httpx.ReadTimeout):
            httpx.post(f"{url}/api/sql", json={"query": ENDLESS}, timeout=1)
        alcs.open_store(url).annotate("a", note="A writer gets the file.")
        assert alcs.open_store(url).run("a").note


def test_a_dropped_upload_and_a_distant_date_leave_no_traceback(store):
    with serving(store.path) as (url, process):
        for route in ("write", "import?name=x", "sql"):
            with socket.create_connection(("127.0.0.1", httpx.URL(url).port)) as raw:
                raw.sendall(f"POST /api/{route} HTTP/1.1\r\nHost: localhost\r\nContent-Length: 999\r\n\r\nabc".encode())
        for accept in ("application/json", "text/csv"):
            reply = httpx.post(
                f"{url}/api/sql", json={"query": "SELECT 'infinity'::timestamp AS t"}, headers={"Accept": accept}
            )
            assert "infinity" in reply.text
            assert reply.status_code == 200
        process.terminate()
        assert "Traceback" not in process.stderr.read()


@pytest.fixture
def proxy(monkeypatch):
    """Answers 502 to everything, and lists what it was asked."""
    asked = []

    class Refusing(BaseHTTPRequestHandler):
        def do_POST(self):
            asked.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_error(502)

    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)
    with HTTPServer(("127.0.0.1", 0), Refusing) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("http_proxy", f"http://127.0.0.1:{server.server_port}")
        yield asked
        server.shutdown()


def test_loopback_never_goes_through_a_proxy(url, proxy, monkeypatch):
    monkeypatch.setenv("ALL_PROXY", "socks5://127.0.0.1:1")
    for address in (url, url.replace("127.0.0.1", "localhost")):
        assert "rules" in alcs.open_store(address, token=TOKEN).names()
    assert proxy == []


def test_a_proxys_failure_is_tried_again_and_explained(proxy, monkeypatch, cli):
    monkeypatch.setattr(remote, "_PAUSES", (0, 0))
    assert cli("runs", "--store", "http://store.invalid").refused("502")
    assert len(proxy) == 3
    monkeypatch.setenv("ALL_PROXY", "gopher://127.0.0.1:1")
    assert cli("runs", "--store", "http://store.invalid").refused("proxy")


def test_a_server_compiles_what_it_lacks_to_play(trained, tmp_path, monkeypatch):
    monkeypatch.setenv("NUMBA_CACHE_DIR", str(tmp_path / "cache"))
    with serving(trained.path, "--max-seconds", 3) as (url, _):
        reply = httpx.get(f"{url}/api/trial?reference=acs2-1", timeout=300)
    assert reply.json()["summary"] == alcs.trace(trained, "acs2-1").summary
    assert list(tmp_path.rglob("step-*.o"))
