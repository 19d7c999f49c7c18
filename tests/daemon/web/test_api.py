import asyncio
import json
import socket
import urllib.request

import psutil
import pytest

from streamseg.daemon.config import HttpConfig
from streamseg.daemon.status import ActiveAlarm, DaemonStatus, SourceStatus
from streamseg.daemon.web import api
from streamseg.daemon.web.historian import Historian
from streamseg.daemon.web.server import Server
from tests import stored
from tests.daemon.harness import get
from tests.servers import wait_for


@pytest.fixture
def wall(tmp_path):
    board = DaemonStatus()
    stored.write_daily(tmp_path, stored.run_records([("owl", 30), ("gap", 30)], "2026-03-01T06:00:00Z"))
    board.publish(
        {"fm 1": SourceStatus("fm 1", tmp_path, True, None, "owl", -20.04, "Hi", 0.1, (ActiveAlarm("hum", 1),), 2)}
    )
    with Server(board, HttpConfig(listen="127.0.0.1:0")) as server:
        yield board, server.port


def events(port):
    with urllib.request.urlopen(f"http://127.0.0.1:{port}/api/events", timeout=60) as stream:
        yield from (json.loads(line[6:]) for line in stream if line.startswith(b"data: "))


def test_status_and_events_follow_the_board(wall):
    board, port = wall
    stream = events(port)
    [source] = json.loads(get(port, "/api/status")[1])["sources"]
    assert next(stream)["sources"] == [source]
    assert (source["label"], source["level_dbfs"], source["title"]) == ("owl", -20.0, "Hi")
    assert source["alarms"] == [{"alarm": "hum", "since_utc": "1970-01-01T00:00:01.000Z"}]
    board.publish({}, ("the disk is full",))
    assert wait_for(lambda: next(stream)["problems"]) == ["the disk is full"]


def test_a_timeline_comes_from_the_stored_files(wall):
    body = get(wall[1], "/api/timeline?source=fm+1&seconds=40&end=2026-03-01T07:00:50+01:00")[1]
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
        found, body, _ = get(wall[1], f"/api/timeline?{query}")
        assert found == status and word in json.loads(body)["error"]


def test_a_client_that_stops_reading_is_dropped_while_others_go_on(wall, tmp_path, monkeypatch):
    board, port = wall
    monkeypatch.setattr(api, "EVENT_EVERY_S", 0.02)
    monkeypatch.setattr(api, "SEND_TIMEOUT_S", 2)
    board.publish({"big": SourceStatus("big", tmp_path, title="x" * 500_000)})

    def is_served(client):
        sockets = psutil.Process().net_connections()
        return any(each.raddr == client.getsockname() for each in sockets)

    with socket.create_connection(("127.0.0.1", port)) as stalled:
        stalled.sendall(b"GET /api/events HTTP/1.1\r\nHost: localhost\r\n\r\n")
        assert stalled.recv(12) == b"HTTP/1.1 200"
        stream = events(port)
        wait_for(lambda: next(stream) and not is_served(stalled))
        assert get(port, "/api/status")[0] == 200


def test_the_historian_survives_a_client_that_leaves_and_its_own_death(tmp_path):
    async def scenario():
        historian = Historian()
        await historian.ask("first", tmp_path, 0, 60, 10)
        [child] = [each for each in psutil.Process().children() if "streamseg.daemon.web.history" in each.cmdline()]
        child.suspend()
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(historian.ask("left", tmp_path, 0, 60, 10), 0.2)
        child.resume()
        answers = [await historian.ask("second", tmp_path, 0, 60, 10)]
        child.kill()
        await historian.ask("perhaps lost", tmp_path, 0, 60, 10)
        answers.append(await historian.ask("third", tmp_path, 0, 60, 10))
        await historian.stop()
        return [json.loads(answer)["source"] for answer in answers]

    assert asyncio.run(scenario()) == ["second", "third"]
