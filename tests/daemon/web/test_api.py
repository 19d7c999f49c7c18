import json
import socket
import urllib.request

import psutil
import pytest

from streamseg.daemon.config import HttpConfig
from streamseg.daemon.status import ActiveAlarm, DaemonStatus, SourceStatus
from streamseg.daemon.web import api
from streamseg.daemon.web.server import Server
from tests import stored
from tests.daemon.harness import get
from tests.servers import wait_for


@pytest.fixture
def wall(tmp_path):
    daemon = DaemonStatus()
    stored.write_daily(tmp_path, stored.run_records([("owl", 30), ("gap", 30)], "2026-03-01T06:00:00Z"))
    daemon.publish(
        {"fm 1": SourceStatus("fm 1", tmp_path, True, None, "owl", -20.04, "Hi", 0.1, (ActiveAlarm("hum", 1),), 2)}
    )
    with Server(daemon, HttpConfig(listen="127.0.0.1:0")) as server:
        yield daemon, server


def events(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/events", timeout=60) as stream:
        yield from (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def test_status_and_events_follow_the_daemon(wall):
    daemon, port = wall[0], wall[1].port
    stream = events(port)
    [source] = json.loads(get(port, "/api/status")[1])["sources"]
    assert next(stream)["sources"] == [source]
    assert (source["label"], source["level_dbfs"], source["title"]) == ("owl", -20.0, "Hi")
    assert source["alarms"] == [{"alarm": "hum", "since_utc": "1970-01-01T00:00:01.000Z"}]
    daemon.publish({}, ("the disk is full",))
    assert wait_for(lambda: next(stream)["problems"]) == ["the disk is full"]


def test_a_timeline_comes_from_the_stored_files(wall):
    body = get(wall[1].port, "/api/timeline?source=fm+1&seconds=40&end=2026-03-01T07:00:50+01:00")[1]
    assert json.loads(body)["pieces"] == [
        {"start": 0, "end": 20, "label": "owl"},
        {"start": 20, "end": 40, "reason": "stalled"},
    ]


def test_a_bad_question_is_refused_with_its_cause(wall):
    for query, status, word in [
        ("source=../fm+1", 404, "no source"),
        ("source=fm+1&seconds=nan", 400, "seconds"),
        ("source=fm+1&seconds=1e9", 400, "seconds"),
        ("source=fm+1&bins=0", 400, "bins"),
        ("source=fm+1&end=0001-01-01", 400, "end"),
    ]:
        found, body, _ = get(wall[1].port, f"/api/timeline?{query}")
        assert found == status and word in json.loads(body)["error"]


def test_a_client_that_stops_reading_is_dropped_while_others_go_on(wall, tmp_path, monkeypatch):
    daemon, port = wall[0], wall[1].port
    monkeypatch.setattr(api, "EVENT_EVERY_S", 0.02)
    monkeypatch.setattr(api, "SEND_TIMEOUT_S", 2)
    daemon.publish({"big": SourceStatus("big", tmp_path, title="x" * 500_000)})

    def is_served(client):
        sockets = psutil.Process().net_connections()
        return any(each.raddr == client.getsockname() for each in sockets)

    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled.recv(12) == b"HTTP/1.1 200"
        stream = events(port)
        wait_for(lambda: next(stream) and not is_served(stalled))
        assert get(port, "/api/status")[0] == 200


def test_a_new_token_ends_an_event_stream(wall):
    stream = events(wall[1].port)
    next(stream)
    wall[1].config = HttpConfig(listen="127.0.0.1:0", token="a new token")
    wall[0].publish({}, ("news from after the change",))
    assert [status["problems"] for status in stream if status["problems"]] == []


def test_only_clips_are_served_and_in_ranges(wall, tmp_path):
    (tmp_path / "clips").mkdir()
    for name in ("clips/a-start.mp3", "clips/notes.txt", "other.mp3"):
        (tmp_path / name).write_text("0123456789")
    status, body, headers = get(wall[1].port, "/api/clips/a-start.mp3?source=fm+1", Range="bytes=2-4")
    assert (status, body, headers["Content-Type"]) == (206, "234", "audio/mpeg")
    for name in ("..%2Fother.mp3", "notes.txt", "gone.mp3", "%00.mp3", "x" * 300 + ".mp3"):
        assert get(wall[1].port, f"/api/clips/{name}?source=fm+1")[0] == 404


def test_files_that_cannot_be_read_are_named(wall, tmp_path):
    (tmp_path / "2026-03-05.jsonl").mkdir()
    query = "source=fm+1&end=2026-03-05T12:00:00Z"
    status, body, _ = get(wall[1].port, f"/api/timeline?{query}")
    cause = "the timelines of fm 1 cannot be read: Is a directory"
    assert (status, json.loads(body)) == (503, {"error": cause})
    assert json.loads(get(wall[1].port, f"/api/timelines?{query}")[1]) == {"timelines": [{"error": cause}]}
    assert json.loads(get(wall[1].port, f"/api/incidents?{query}")[1])["problems"] == [cause]
