import json
import socket
import time
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from urllib.parse import quote

import pytest
from prometheus_client.parser import text_string_to_metric_families

from streamseg.daemon.config import HttpConfig
from streamseg.daemon.status import ActiveAlarm, DaemonStatus, SourceStatus, Totals
from streamseg.daemon.web import health
from streamseg.daemon.web import server as server_module
from streamseg.daemon.web.server import Server
from streamseg.live.events import Reason
from tests.daemon.harness import get

TOKEN = "correct horse"
PATHS = ("/", "/healthz", "/metrics")


@pytest.fixture
def daemon(tmp_path):
    daemon = DaemonStatus()
    daemon.publish({"fm1": SourceStatus("fm1", tmp_path, up=True)})
    return daemon


@pytest.fixture
def server(daemon, monkeypatch):
    monkeypatch.setattr(health, "STUCK_AFTER_S", 600)
    with Server(daemon, HttpConfig(listen="127.0.0.1:0")) as server:
        yield server


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({}, 200),
        ({"Host": "localhost:1"}, 200),
        ({"Host": "[::1]:1"}, 200),
        ({"Host": "localhost:1", "Origin": "http://localhost:1"}, 200),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "document"}, 200),
        ({"Host": "rebound.example:9470", "Sec_Fetch_Site": "same-origin"}, 403),
        ({"Host": "127.0.0.1.rebound.example"}, 403),
        ({"Host": "[broken"}, 403),
        ({"Origin": "http://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec_Fetch_Site": "cross-site", "Sec_Fetch_Dest": "script"}, 403),
        ({"Sec_Fetch_Site": "same-site", "Sec_Fetch_Dest": "iframe"}, 403),
    ],
)
def test_other_web_sites_cannot_read_anything(server, headers, status):
    for path in PATHS:
        got, _, answer_headers = get(server.port, path, **headers)
        assert got == status
        assert answer_headers["Cross-Origin-Resource-Policy"] == "same-origin"
        assert "Access-Control-Allow-Origin" not in answer_headers


@pytest.mark.parametrize(
    ("authorization", "status"),
    [
        (f"Bearer {TOKEN}", 200),
        (f"Basic {b64encode(f'anyone:{TOKEN}'.encode()).decode()}", 200),
        (f"Bearer {TOKEN[:-1]}", 401),
        ("Basic é", 401),
        ("Bearer é", 401),
        ("", 401),
    ],
)
def test_a_token_guards_every_path_under_any_host_name(server, authorization, status):
    server.config = HttpConfig(listen="127.0.0.1:0", token=TOKEN)
    assert {get(server.port, path, Authorization=authorization, Host="wall.example")[0] for path in PATHS} == {status}


def test_health_tells_our_faults_from_those_of_the_stations(server, daemon, tmp_path, monkeypatch):
    def statuses():
        return [get(server.port, f"/healthz{path}")[0] for path in ("", "/sources", "/sources/fm1", "/sources/fm2")]

    assert statuses() == [200, 200, 200, 404]
    down = SourceStatus("fm2", tmp_path, reason="stalled", alarms=(ActiveAlarm("source_down", 1.0),))
    daemon.publish({**daemon.sources, "fm2": down})
    assert statuses() == [200, 503, 200, 503]
    report = json.loads(get(server.port, "/healthz")[1])
    assert (report["status"], report["down"], report["alarms"]) == (
        "degraded",
        {"fm2": "stalled"},
        {"fm2": ["source_down"]},
    )
    monkeypatch.setattr(health, "STUCK_AFTER_S", 0)
    assert statuses() == [503] * 4


def test_idle_clients_are_dropped_to_make_room(server, monkeypatch):
    monkeypatch.setattr(server_module, "MAX_CONNECTIONS", 4)
    with ExitStack() as stack:
        idle = [stack.enter_context(socket.create_connection(("127.0.0.1", server.port), 60)) for _ in range(8)]
        assert get(server.port, "/healthz")[0] == get(server.port, "/healthz")[0] == 200
        assert idle[0].recv(1) == b""


def test_a_malformed_request_is_not_logged(server, caplog):
    with socket.create_connection(("127.0.0.1", server.port), 60) as client:
        client.sendall(b"GET / HTTP/1.1\r\nAuthorization: \x00secret\r\n\r\n")
        assert b" 400 " in client.recv(100)
    assert not caplog.records


def test_many_requests_at_once_get_no_more_than_their_share_of_the_cpu(server, monkeypatch):
    starts = []

    def costly(_):
        starts.append((time.monotonic(), time.thread_time()))
        while time.thread_time() < starts[-1][1] + 0.05:
            pass
        return b""

    monkeypatch.setattr(health, "generate_latest", costly)
    with ThreadPoolExecutor(12) as clients:
        assert set(clients.map(lambda _: get(server.port, "/metrics")[0], range(12))) == {200}
    wall_s, cpu_s = (last - first for first, last in zip(starts[0], starts[-1], strict=True))
    assert cpu_s <= server_module.CPU_BURST_S + server_module.CPU_SHARE * wall_s + 0.01


@pytest.mark.parametrize("name", ["{night}", "100% hits?", "Ö1 #2"])
def test_any_name_has_its_health(server, daemon, tmp_path, name):
    daemon.publish({name: SourceStatus(name, tmp_path, up=True)})
    assert get(server.port, f"/healthz/sources/{quote(name)}")[0] == 200


def test_gap_counters_start_at_zero(server, daemon, tmp_path):
    daemon.publish({"fm1": SourceStatus("fm1", tmp_path, totals=Totals(gaps={"stalled": 2}, gap_s={"stalled": 7.5}))})
    families = {each.name: each for each in text_string_to_metric_families(get(server.port, "/metrics")[1])}
    for name, stalled in [("gaps", 2), ("gap_seconds", 7.5)]:
        counts = {sample.labels["reason"]: sample.value for sample in families[f"streamseg_source_{name}"].samples}
        assert counts == dict.fromkeys(Reason, 0) | {"stalled": stalled}
        assert {"decode_error", "not_running", "http_error"} < counts.keys()
