"""The viewer's server and the HTML export, without a browser. web/tests has the page's tests."""

import base64
import concurrent.futures
import contextlib
import itertools
import json
import os
import re
import shutil
import signal
import socket
import time
import zlib
from pathlib import Path
from urllib.parse import urlencode, urlsplit

import pytest
from faults import LEDGER, allow_another_fault, fault_count, last_place
from foreign import FOLDED, event, span, torch_trace, trace, write
from harness import (
    BUILD,
    KYMOPROF,
    REPORT,
    SOURCE,
    cpu_seconds_of,
    kymoprof,
    let_compute,
    let_timers_fire,
    needs_nvtx,
    program,
    recording,
    run,
    started,
    stats,
    tuples,
    value,
    wait_until,
)
from served import Viewer, viewing

pytestmark = [pytest.mark.unhurried, pytest.mark.threaded]

ENDLESS = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
EVERYTHING = {"from": -(10**12), "to": 2 * 10**18}
SPAN_TABLES = ("thread_states", "ranges", "calls", "kernels", "transfers", "iterations")


def training_report(name, events, rank=0, ending="complete"):
    run(BUILD / "bench/training_report", name, str(events), str(rank), ending)
    return name


def sums_by_table(lanes, cells):
    """The number of events and their time, from what the timeline would draw."""
    sums = {}
    for packed in cells["lanes"]:
        table, numbers = lanes[packed["lane"]]["table"], packed["cells"]
        count, total = sums.get(table, (0, 0))
        for _, length, events, rest, offset, tail, _ in zip(*[iter(numbers)] * 7, strict=True):
            count += events
            total += 0 if table == "counters" else rest + length - offset - tail
        sums[table] = (count, total)
    return sums


def true_sums(report):
    times = dict.fromkeys(SPAN_TABLES, "duration_ns") | {"samples": "weight_ns", "counters": "0"}
    parts = (
        f"SELECT '{table}', count(*), coalesce(sum({times[table]}), 0) FROM {table}"
        for table in times
    )
    return {table: (n, total) for table, n, total in tuples(" UNION ".join(parts), report) if n}


def exported(page):
    [data] = re.findall(r'id="data">([^<]*)<', page)
    return json.loads(zlib.decompress(base64.b64decode(data, validate=True)))


def test_only_the_printed_address_is_served():
    with viewing(torch_trace()) as viewer, viewing(torch_trace()) as other:
        token = viewer.url.path
        assert re.fullmatch(r"/[0-9a-f]{32}/", token) and token != other.url.path
        status, page, headers = viewer.get(token)
        assert status == 200 and "<title>kymoprof" in page and headers["X-Frame-Options"] == "DENY"
        assert viewer.get(token[:-1])[2]["Location"] == token
        wrong = ["/", "/api/report", other.url.path, token[:-2] + "/", token[:-1] + "0/api/report"]
        for path in [*wrong, f"/api/report?token={token[1:-1]}"]:
            status, text, _ = viewer.get(path)
            assert (status, text.split(" `")[0]) == (403, "Open the whole address that"), path
        assert viewer.get(token + "torch.json")[0] == 404


def test_a_foreign_host_is_refused():
    with viewing(torch_trace()) as viewer:
        port = viewer.url.port
        for host in ("localhost", f"LOCALHOST:{port}", "127.0.0.1:9", "[::1]:8600"):
            assert viewer.get(viewer.url.path, Host=host)[0] == 200, host
        for host in (
            "a.example",
            f"a.example:{port}",
            "localhost.example",
            "127.0.0.1:1@a.example",
            "",
        ):
            for route in ("", "api/report"):
                assert viewer.get(viewer.url.path + route, Host=host)[0] == 403, host


def test_it_listens_on_loopback_only():
    with viewing(torch_trace()) as viewer:
        lines = [line.split() for line in Path("/proc/net/tcp").read_text().splitlines()]
        listening = [cells[1] for cells in lines if cells[3] == "0A"]
        assert [each for each in listening if each.endswith(f":{viewer.url.port:04X}")] == [
            f"0100007F:{viewer.url.port:04X}"
        ]


def test_a_port_can_be_chosen_unless_it_is_taken():
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        result = kymoprof("view", "--port", str(port), torch_trace(), check=False)
        assert (result.returncode, result.stdout) == (1, "")
        assert f"{port}: Address already in use; choose another --port" in result.stderr
    with viewing(torch_trace(), "--port", str(port)) as viewer:
        assert viewer.url.port == port


def test_what_cannot_be_read_starts_no_server():
    result = kymoprof("view", "absent.kymo", check=False)
    assert (result.returncode, result.stdout) == (1, "") and "absent.kymo" in result.stderr
    assert kymoprof("view", "--port", "70000", torch_trace(), check=False).returncode == 2


def test_the_browser_gets_an_address_that_works_once():
    browser = Path(write("my browser", '#!/bin/sh\necho "$1" > opened.new; mv opened.new opened\n'))
    browser.chmod(0o700)
    with viewing(torch_trace(), "--no-browser", BROWSER=str(browser.resolve())) as viewer:
        viewer.ask("report")
    assert not Path("opened").exists()
    with viewing(torch_trace(), BROWSER=str(browser.resolve())) as viewer:
        wait_until(Path("opened").exists)
        path = urlsplit(Path("opened").read_text().strip()).path
        assert path not in viewer.url.path
        assert viewer.get(path)[2]["Location"] == viewer.url.path
        assert viewer.get(path)[0] == 403
    with viewing(torch_trace(), BROWSER="no-such-browser") as viewer:
        pass
    assert "cannot start no-such-browser" in viewer.messages


def test_over_ssh_it_prints_the_tunnel():
    login = {"SSH_CONNECTION": "192.0.2.1 50000 192.0.2.2 2222", "DISPLAY": "localhost:10"}
    with viewing(torch_trace(), PATH="/nowhere", **login) as viewer:
        port = viewer.url.port
    assert re.search(
        rf"ssh -N -L {port}:127.0.0.1:{port} -p 2222 \S*{socket.gethostname()}\n", viewer.messages
    )
    assert "xdg-open" not in viewer.messages


@pytest.mark.lengthy
def test_every_report_equals_stats():
    training_report(REPORT, 30_000)
    choice = {"from": 20_000_000, "to": 70_000_000, "tid": 101}
    words = ("--from", "20ms", "--to", "70ms", "--tid", "101")
    with viewing(REPORT) as viewer:
        for name in (report["name"] for report in viewer.ask("report")["reports"]):
            assert viewer.records("stats", report=name, limit=10**6) == stats(name), name
            assert viewer.records("stats", report=name, limit=10**6, **choice) == stats(
                name, *words
            )
        assert viewer.ask("stats", report="top-down", limit=5)["has_more"]


@pytest.mark.parametrize("form", ["complete", "killed", "merged", "format 1.4", "format 1.5"])
def test_the_timeline_holds_every_event_at_any_zoom(form):
    if form == "merged":
        ranks = [training_report(f"{rank}.kymo", 100_000, rank, "killed") for rank in range(2)]
        kymoprof("merge", "-o", REPORT, *ranks, torch_trace())
    elif form.startswith("format"):
        shutil.copy(SOURCE / f"tests/golden/{form.replace(' ', '-')}.kymo", REPORT)
    else:
        training_report(REPORT, 500_000, ending=form)
    with viewing(REPORT) as viewer:
        lanes, truth = viewer.ask("report")["lanes"], true_sums(REPORT)
        # A cell's total is not corrected for clock drift.
        if form.startswith("format"):
            truth = {name: (n, pytest.approx(ns, rel=1e-4)) for name, (n, ns) in truth.items()}
        for bucket in (10**5, 10**7, 10**12):
            cells = viewer.ask("cells", bucket=bucket, exact=1, **EVERYTHING)
            assert sums_by_table(lanes, cells) == truth


def test_a_view_that_would_be_slow_is_coarser_unless_it_must_be_exact():
    with viewing(training_report(REPORT, 1_500_000)) as viewer:
        rough, exact = (
            viewer.ask("cells", bucket=10**6 // 8, **EVERYTHING, **form)
            for form in ({}, {"exact": 1})
        )
    assert rough["is_coarser"] and not exact["is_coarser"]
    assert exact["lanes"][0]["bucket_ns"] <= 10**6 // 8 < rough["lanes"][0]["bucket_ns"]


def test_search_visits_each_match_in_either_direction():
    events = [span("Needle one", 5, 1), span("hay", 1, 9), span("a needle", 5, 2, tid=2)]
    events.append(span("needle", 9 * 10**8, 1))
    with viewing(trace("needles.json", events)) as viewer:
        orders = []
        for form in ({"from": 0}, {"from": 10**12, "backwards": 1}):
            orders.append([])
            while match := viewer.ask("search", text="NEEDLE", **form):
                orders[-1].append((match["tid"], match["start_ns"]))
                form |= {"from": match["start_ns"], "place": match["place"]}
        assert orders[0] == orders[1][::-1]
        assert sorted(orders[0]) == [(1, 4000), (1, 9 * 10**11 - 1000), (2, 4000)]


def test_all_that_never_ended_shows_in_a_later_view():
    begun = [event("b", f"job {i}", 10 * i, id=i, cat="jobs") for i in range(3)]
    with viewing(trace("hung.json", [*begun, span("late", 10**6, 1)])) as viewer:
        cells = viewer.ask("cells", bucket=10**5, to=6 * 10**8, **{"from": 5 * 10**8})
    assert cells["names"] == ["job 0", "job 1", "job 2"]


@pytest.mark.measures
def test_a_join_keeps_to_the_memory_limit():
    query = (
        "SELECT count(*) FROM kernels AS a JOIN (SELECT * FROM kernels) AS b USING (correlation)"
    )
    columns = ["start_ns", "duration_ns", "stream", "device", "graph_node"]
    columns += ["grid_x", "grid_y", "block_x", "block_y"]
    query += " WHERE " + " OR ".join(f"a.{name} = b.{name}" for name in columns)
    with viewing(training_report(REPORT, 5_000_000)) as viewer:
        assert "select a shorter span" in viewer.ask("sql", query=query)["error"]
        assert viewer.ask("sql", query=query, to=10**8, **{"from": 0})["rows"][0][0] > 1000


def test_sql_only_reads_and_keeps_to_a_span():
    with viewing(torch_trace()) as viewer:
        for query in (
            "DELETE FROM kernels",
            "ATTACH 'x.db' AS x",
            "VACUUM INTO 'x.db'",
            "SELECT 1; SELECT 2",
        ):
            assert "error" in viewer.ask("sql", query=query), query
        assert not Path("x.db").exists()
        assert "not authorized" in viewer.ask("sql", query="PRAGMA hard_heap_limit=1000")["error"]
        joined = "SELECT count(*) FROM calls JOIN kernels USING (correlation), sources"
        assert viewer.ask("sql", query=joined)["rows"] == [[3]]
        assert viewer.ask("sql", query=joined, **{"from": 30_000, "to": 80_000})["rows"] == [[1]]
        assert viewer.ask("sql", query="SELECT 1 << 60, 1e999")["rows"] == [[str(1 << 60), None]]
        endless = viewer.ask("sql", query=ENDLESS + "SELECT i FROM n", limit=3)
        assert (endless["rows"], endless["has_more"]) == ([[1], [2], [3]], True)
        assert "memory" in viewer.ask("sql", query="SELECT length(randomblob(900000000))")["error"]


def test_a_runaway_query_holds_up_nothing_and_ends_with_its_client():
    def is_idle():
        used_s = cpu_seconds_of(viewer.process.pid)
        let_timers_fire(0.3, viewer.process.pid)
        return cpu_seconds_of(viewer.process.pid) == used_s

    form = urlencode({"query": ENDLESS + "SELECT count(*) FROM n"})
    with contextlib.ExitStack() as outlasting, viewing(torch_trace()) as viewer:
        with viewer.connect() as connection:
            connection.request("POST", viewer.url.path + "api/sql", form)
            with connection.getresponse():
                assert viewer.ask("report")["lanes"] and viewer.ask("sql", query="SELECT 1")["rows"]
                let_compute(0.1, viewer.process.pid)
        wait_until(is_idle)
        # A request that is still running must not keep the server from stopping.
        connection = outlasting.enter_context(viewer.connect())
        connection.request("POST", viewer.url.path + "api/sql", form)
        outlasting.enter_context(connection.getresponse())


def test_wrong_requests_get_their_reasons():
    view = {"bucket": 1, **EVERYTHING}
    with viewing(torch_trace()) as viewer:
        for route, form, reason in [
            ("cells", {}, "give from"),
            ("cells", view | {"lanes": "0,999"}, "lanes must be"),
            ("cells", view | {"lanes": "-1"}, "lanes must be"),
            ("cells", view | {"version": 7}, "has changed"),
            ("stats", {"report": "nothing"}, "no such report"),
            ("stats", {"report": "kernels", "from": "soon"}, "whole number"),
            ("stats", {"report": "kernels", "limit": 0}, "limit must"),
            ("stats", {"report": "kernels", "pid": 5}, "no process 5"),
            ("sql", {"query": "SELECT * FROM kernel"}, "did you mean kernels"),
            ("search", {}, "give the text"),
        ]:
            assert reason in viewer.ask(route, **form)["error"], form
        widest = {"from": 1 - 2**63, "to": 2**63 - 1, "bucket": 2**63 - 1}
        assert viewer.ask("cells", **widest)["lanes"]
        assert viewer.ask("search", text="absent", **widest) is None


@needs_nvtx
def test_a_report_that_is_being_recorded_grows():
    def counts():
        lanes = [lane for lane in viewer.ask("report")["lanes"] if lane["table"] == "ranges"]
        return [sum(lane["count"] for lane in lanes if lane["is_unfinished"] == i) for i in (0, 1)]

    with recording(program("annotated"), "tick") as target:
        target.stdout.readline()
        with viewing(REPORT) as viewer:
            wait_until(lambda: counts()[0] > 0 and counts()[1] == 2)
            earlier = counts()[0]
            wait_until(lambda: counts()[0] > earlier)
            ticks = int(target.communicate("\n")[0])
            report = viewer.ask("report")
            assert counts() == [ticks, 2] and report["sources"][0]["complete"]
            assert viewer.ask("report", version=report["version"]) == {"version": report["version"]}


def requests_of_every_route(reports):
    return [
        ("report", {}),
        *(("cells", {"bucket": bucket, "exact": 1, **EVERYTHING}) for bucket in (10**4, 10**9)),
        ("sql", {"query": "SELECT count(*) FROM calls JOIN kernels USING (correlation)"}),
        ("sql", {"query": "SELECT stack, count(*) FROM samples GROUP BY 1 ORDER BY 2, 1"}),
        ("search", {"text": "e"}),
        ("share", {"text": "main"}),
        *(("diff", {"part": part}) for part in ("changes", "tree", "iteration")),
        *(("stats", {"report": name}) for name in reports),
    ]


@pytest.mark.lengthy
def test_many_clients_at_once_get_the_right_answers_while_the_report_grows():
    """`make test-threads` runs it under ThreadSanitizer."""
    requests = requests_of_every_route(["findings", "top-down", "kernels", "details"])
    whole = Path(training_report("whole.kymo", 5000)).read_bytes()
    steps = range(len(whole) // 2, len(whole), len(whole) // 20)

    def abandon_a_query():
        with viewer.connect() as connection:
            form = urlencode({"query": ENDLESS + "SELECT count(*) FROM n"})
            connection.request("POST", viewer.url.path + "api/sql", form)
            connection.getresponse().close()

    def ask(request):
        return viewer.ask(request[0], **request[1])

    def grow():
        for start in steps:
            with open(REPORT, "ab") as file:
                file.write(whole[start : start + steps.step])
            assert viewer.ask("report")["sources"] and viewer.get(viewer.url.path)[0] == 200

    write(REPORT, whole[: steps.start])
    with viewing(REPORT, "whole.kymo") as viewer, concurrent.futures.ThreadPoolExecutor(12) as pool:
        others = [pool.submit(work) for work in (grow, abandon_a_query, abandon_a_query)]
        early = list(pool.map(ask, requests * 3))
        for other in others:
            other.result()
        errors = [each["error"] for each in early if isinstance(each, dict) and "error" in each]
        # At first there may be nothing to compare.
        assert all("no " in error for error in errors), errors
        wait_until(lambda: viewer.ask("report")["sources"][0]["complete"])
        assert list(pool.map(ask, requests * 3)) == list(map(ask, requests)) * 3


@pytest.mark.lengthy
def test_the_timeline_stops_for_a_client_that_left_and_serves_the_next():
    def is_cancelled():
        with viewer.connect() as connection:
            connection.request("POST", viewer.url.path + "api/cells", urlencode(form))
        # Keep pausing the server, so that the request takes a long time even on a fast machine.
        for pause_s in (0.5, 0.1, 0.1, 0.1):
            time.sleep(0.005)
            viewer.process.send_signal(signal.SIGSTOP)
            time.sleep(pause_s)
            viewer.process.send_signal(signal.SIGCONT)
        # This route notices that the file has grown only if its reader was cancelled and reopened.
        return "error" in viewer.ask("cells", version=1, **form | {"bucket": 10**12})

    form = {"bucket": 10**4, "exact": 1, **EVERYTHING}
    with viewing(training_report(REPORT, 400_000)) as viewer:
        whole = viewer.ask("cells", **form)
        with open(REPORT, "ab") as file:
            file.write(b"\0")
        wait_until(is_cancelled)
        assert viewer.ask("cells", version=2, **form)["lanes"] == whole["lanes"]


@pytest.mark.slow
def test_each_failed_allocation_spoils_at_most_its_own_answer():
    training_report(REPORT, 3000)
    kymoprof("import", "-o", "before", torch_trace())
    with viewing(REPORT, "before.kymo") as viewer:
        requests = requests_of_every_route(each["name"] for each in viewer.ask("report")["reports"])
        truths = [viewer.ask(route, **form) for route, form in requests]
    env = os.environ | {"FAULT_KIND": "allocation", "FAULT_LEDGER": str(LEDGER.resolve())}
    words = (program("kymoprof_with_faults"), "view", "--no-browser", "before.kymo", REPORT)

    def answer_with_each_fault(viewer, route, form):
        while True:
            count = fault_count()
            allow_another_fault()
            try:
                answer = viewer.ask(route, **form)
            except (ConnectionError, json.JSONDecodeError):
                answer = {"error": "CivetWeb is out of memory"}
            # A fault may be mistaken for a new version of the report, which only makes the page ask
            # again.
            if route == "report" and "version" in answer:
                answer["version"] = 1
            yield answer, fault_count() > count

    # Skip past the allocations made during start-up, because CivetWeb does not check all of its
    # own.
    for count in itertools.count():
        with started(*words, env=env) as process:
            if not process.stdout.buffer.peek() or fault_count() > count:
                continue
            viewer = Viewer(process)
            for (route, form), truth in zip(requests, truths, strict=True):
                for answer, has_failed in answer_with_each_fault(viewer, route, form):
                    if not has_failed:
                        break
                    assert answer == truth or "memory" in answer["error"], last_place()
                assert answer == truth, (route, form)
            print(f"{fault_count() - count} failed allocations")
            assert fault_count() - count > 10 * len(requests)
            return


def test_a_rank_that_starts_late_appears():
    Path("job").mkdir()
    training_report("job/rank-0.kymo", 1000, 0)
    with viewing("job/") as viewer:
        training_report("job/rank-1.kymo", 1000, 1)
        report = viewer.ask("report")
        assert [source["rank"] for source in report["sources"]] == [0, 1] and not report["warnings"]
        shutil.rmtree("job")
        assert "job" in viewer.ask("stats", report="kernels")["error"]


def test_an_interrupt_ends_it_with_success():
    with started(KYMOPROF, "view", "--no-browser", write("stacks.txt", FOLDED)) as process:
        assert Viewer(process).ask("report")["lanes"] == []
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 0


def test_an_export_holds_every_event_and_table():
    training_report(REPORT, 30_000)
    result = kymoprof("export", "--type", "html", REPORT)
    data = exported(result.stdout)
    assert "coarser" not in result.stderr and not data["cells"]["is_coarser"]
    assert sums_by_table(data["description"]["lanes"], data["cells"]) == true_sums(REPORT)
    assert data["tables"]["kernels"]["rows"] == [list(row.values()) for row in stats("kernels")]
    assert not re.search(r"https?:|src=", result.stdout.split('id="data"')[0])


@pytest.mark.lengthy
def test_a_large_export_keeps_coarser_levels_and_says_so():
    training_report(REPORT, 1_200_000)
    result = kymoprof("export", "--type", "html", "-o", "run.html", REPORT)
    data = exported(Path("run.html").read_text())
    lanes = data["description"]["lanes"]
    assert "only coarser zoom levels" in result.stderr
    assert "only coarser zoom levels" in data["description"]["warnings"][0]
    assert Path("run.html").stat().st_size < 10e6
    assert sums_by_table(lanes, data["cells"]) == true_sums(REPORT)
    assert sum(len(lane["cells"]) for lane in data["cells"]["lanes"]) <= 7 * 500_000
    small = [
        lane for lane in data["cells"]["lanes"] if lanes[lane["lane"]]["table"] == "iterations"
    ]
    assert [lane["bucket_ns"] for lane in small] == [1]
    part = kymoprof("export", "--type", "html", "--from", "1", "--to", "2.6", REPORT)
    assert not exported(part.stdout)["cells"]["is_coarser"]


def test_an_export_keeps_to_its_filter():
    training_report(REPORT, 30_000)
    words = ("--from", "20ms", "--to", "40ms", "--tid", "101")
    data = exported(kymoprof("export", "--type", "html", *words, REPORT).stdout)
    lanes = data["description"]["lanes"]
    assert {lane["tid"] for lane in lanes if "tid" in lane} == {101}
    assert sums_by_table(lanes, data["cells"])["samples"][0] == value(
        "SELECT count(*) FROM samples WHERE tid = 101 AND time_ns >= 2e7 AND time_ns < 4e7"
    )


def test_bottom_up_starts_at_the_running_functions():
    write("stacks.txt", "main;a;leaf 5\nmain;b;leaf 3\nmain;a 2\n")
    rows = stats("bottom-up", report="stacks.txt")
    assert [(row["depth"], row["function"], row["total_weight"]) for row in rows] == [
        *[(0, "leaf", 8), (1, "a", 5), (2, "main", 5), (1, "b", 3), (2, "main", 3)],
        *[(0, "a", 2), (1, "main", 2)],
    ]


def test_a_limit_keeps_the_heaviest_calls_of_bottom_up():
    training_report(REPORT, 100_000)
    whole, limited = (
        sorted((row["total_ns"] for row in stats("bottom-up", "-n", limit)), reverse=True)
        for limit in ("0", "500")
    )
    assert limited == whole[:500] and len(whole) > 5000


def test_what_needs_a_deep_stack_is_answered():
    """The demangler and SQLite's parser both recurse."""
    symbol = "_Z1f" + "1AI" * 200 + "i" + "E" * 200
    path = trace("t.json", [span(symbol, 0, 5, "kernel", device=0, stream=7)])
    with viewing(path) as viewer:
        for table in ("kernels", "details", "findings", "causes"):
            assert len(viewer.records("stats", report=table)) == len(stats(table, report=path))
        assert viewer.records("sql", query=f"SELECT {'1 + ' * 990}1 AS n") == [{"n": 991}]
