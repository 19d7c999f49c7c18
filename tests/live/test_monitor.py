"""Recovery: every fault becomes a gap with its reason, is retried, and leaves the other sources alone."""

import os
import signal
import time
from pathlib import Path

import pytest

import streamseg
from streamseg.live import workers
from streamseg.live.reader import LAST_RETRY_S, retry_delay_s
from tests.servers import closing_early, encoded, free_port, http_server, stalling, station, wait_for
from tests.support import AUDIO, CLIP, agreement
from tests.watching import of_type, watching


def worker_pids():
    children = Path(f"/proc/self/task/{os.getpid()}/children").read_text().split()
    return [int(child) for child in children if b"live.worker" in Path(f"/proc/{child}/cmdline").read_bytes()]


@pytest.fixture
def in_workers(tmp_path, monkeypatch):
    """Put all sources in one worker process, which first runs the given code."""
    monkeypatch.setattr(workers, "SHARED_WORKERS", 1)
    monkeypatch.syspath_prepend(tmp_path)
    return (tmp_path / "sitecustomize.py").write_text


def test_replays_in_one_batch_equal_their_files():
    paths = {"clip": CLIP, "speech": AUDIO / "speech.opus", "music": AUDIO / "music.opus"}
    with watching() as sources:
        for speed, (name, path) in enumerate(paths.items(), 2):
            sources.add(name, path, speed=20 * speed)
        sources.until(lambda: all(source.last.ended for source in sources.values()))
    for name, path in paths.items():
        spans = streamseg.segment(path)
        assert agreement(sources[name].records, spans) > 0.995
        assert sources[name].records[-1]["duration"] == spans[-1].end
        changes = [(change["start"], change["label"]) for change in of_type(sources[name].records, "change")]
        assert set(changes) <= {(span["start"], span["label"]) for span in of_type(sources[name].records, "span")}
    assert worker_pids() == []


def test_a_loop_goes_on_after_the_downtime_in_pieces_of_under_a_minute():
    with watching() as sources:
        source = sources.add("fm", AUDIO / "music.opus", time.time() - 600, speed=200, loop=True)
        sources.hear(130)
    assert set(source.reasons) == {"not_running"}
    assert 600 <= source.records[-1]["lost"] < 700


def test_each_fault_is_a_gap_and_is_retried():
    def dripping(request):
        request.stream(b"HTTP/1.0 200 OK\r\nServer: " + b"x" * 3000, bytes_per_s=10)

    def mute(request):
        request.head()
        request.wfile.write(encoded()[:48_000])
        request.stream(bytes(10**6))

    routes = {"/closing": closing_early, "/stalling": stalling, "/dripping": dripping, "/mute": mute}
    routes |= {"/hanging": lambda request: request.hang(), "/empty": lambda request: None}
    port = free_port()
    with http_server(routes | {"/good": station}) as server, watching(good=f"{server.url}/good") as sources:
        faulty = [sources.add(path, server.url + path, stall_s=3) for path in routes]
        faulty.append(sources.add("refusing", f"http://127.0.0.1:{port}/"))
        sources.until(lambda: all(source.details for source in faulty))
        server.routes |= dict.fromkeys(routes, station)
        with http_server({"/": station}, port=port):
            sources.hear(4)
    assert {name: source.outages[:1] for name, source in sources.items()} == {
        "good": [],
        "/closing": ["disconnected"],
        "/stalling": ["stalled"],
        "/dripping": ["stalled"],
        "/mute": ["no_audio"],
        "/hanging": ["stalled"],
        "/empty": ["disconnected"],
        "refusing": ["refused"],
    }


def test_retries_back_off_with_jitter_up_to_a_limit():
    delays = [[retry_delay_s(failures) for _ in range(20)] for failures in (0, 2, 10**6)]
    assert max(delays[0]) < min(delays[1]) <= max(delays[1]) < min(delays[2]) <= max(delays[2]) <= LAST_RETRY_S
    assert len(set(delays[2])) == 20


def test_a_source_that_crashes_the_decoder_is_set_apart(in_workers):
    in_workers(
        "import ctypes, resource, streamseg.live.feed as feed\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "deliver = feed.Feed.deliver\n"
        "feed.Feed.deliver = lambda self, blocks: ctypes.memset(0, 0, 1) if 'bad' in self.spec.url else "
        "deliver(self, blocks)\n"
    )
    with http_server({"/": station}) as server, watching(one=server.url, two=server.url) as sources:
        sources.hear(1)
        bad = sources.add("bad", f"{server.url}/?bad")
        sources.until(lambda: sum("bad" in request.path for request in server.requests) >= 3)
        sources.hear(2, sources["one"], sources["two"])
    assert set(bad.reasons) == {"crashed"}
    assert "Segmentation fault" in bad.details[0]
    assert sum("bad" not in request.path for request in server.requests) == 4  # One interruption each.


def test_a_reader_that_hangs_in_native_code_is_reported_and_then_ended(in_workers):
    in_workers(
        "import ctypes, resource, streamseg.live.feed as feed\n"
        "resource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"
        "feed.HUNG_S = 5\n"
        "feed.Feed.deliver = lambda self, blocks: ctypes.CDLL(None).pause()\n"
    )
    with watching() as sources:
        source = sources.add("fm", CLIP, stall_s=0.1)
        sources.until(lambda: source.last.reason == "crashed")
    assert source.reasons[0] == "stalled"


def test_a_frozen_worker_is_replaced(monkeypatch):
    monkeypatch.setattr(workers, "FROZEN_S", 4)
    with http_server({"/": station}) as server, watching(fm=server.url) as sources:
        sources.hear(1)
        os.kill(*worker_pids(), signal.SIGSTOP)
        sources.until(lambda: sources["fm"].details)
        sources.hear(1)
    assert "crashed" in sources["fm"].reasons


def test_workers_that_cannot_start_are_not_started_in_a_storm(in_workers, tmp_path):
    in_workers(f"import os\nprint(file=open('{tmp_path}/starts', 'a'), flush=True)\nos._exit(3)\n")
    began = time.monotonic()
    with watching(a=CLIP, b=CLIP, c=CLIP) as sources:
        sources.until(lambda: all(source.details for source in sources.values()))
        sources.run_for(1)
    assert sources["c"].details == ["the decoding process ended with status 3"]
    assert len((tmp_path / "starts").read_text()) <= 1 + (time.monotonic() - began) / workers.RESTART_S


def test_falling_behind_is_a_gap(in_workers, monkeypatch):
    monkeypatch.setattr(workers, "QUEUED_BATCHES", 1)
    in_workers("import streamseg.live.ring as ring\nring.MAX_WAIT_S = 0.5\n")
    sent = []

    def counting(request):
        request.head()
        request.stream(encoded()[: 9 * 16_000], burst_s=2)
        sent.append(True)
        request.stream(encoded()[9 * 16_000 :])

    with http_server({"/": counting}) as server, watching(fm=server.url) as sources:
        sources.hear(1)
        wait_for(lambda: sent)
        sources.until(lambda: sources["fm"].last.position_s > 10)
    assert "overrun" in sources["fm"].reasons


def test_removing_a_source_closes_its_run_and_its_connection_only(in_workers):
    left = []

    def noticing(request):
        try:
            station(request)
        finally:
            left.append(request.path)

    with http_server({"/": noticing}) as server, watching(a=f"{server.url}/?a", b=f"{server.url}/?b") as sources:
        sources.hear(1)
        sources["a"].take(sources.monitor.remove("a"))
        sources.until(lambda: left)
        sources.hear(1, sources["b"])
        assert left == ["/?a"]
    assert sources["a"].last.ended
    assert sources["b"].details == []
