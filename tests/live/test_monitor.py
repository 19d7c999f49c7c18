"""Recovery: every fault becomes a gap with its reason, is retried, and leaves the other sources alone."""

import os
import signal
import threading
import time
from pathlib import Path

import numpy as np
import pytest

import streamseg
from streamseg.live import workers
from streamseg.live.reader import LAST_RETRY_S, retry_delay_s
from tests.servers import closing_early, document, encoded, free_port, http_server, stalling, station, wait_for
from tests.support import AUDIO, CLIP, agreement, ffmpeg, stem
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


def test_a_loop_goes_on_after_the_downtime_in_spans_of_under_a_minute():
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


NO_CORE = "import ctypes, resource\nresource.setrlimit(resource.RLIMIT_CORE, (0, 0))\n"


@pytest.mark.parametrize("method", ["open", "_convert"], ids=["in its thread", "in the loop"])
def test_a_source_that_crashes_the_decoder_is_set_apart(in_workers, method):
    in_workers(
        f"{NO_CORE}from streamseg.live.feed import Feed\nreal = Feed.{method}\n"
        f"Feed.{method} = lambda f, *a, **k: ctypes.memset(0, 0, 1) if 'bad' in f.spec.url else real(f, *a, **k)"
    )
    with http_server({"/": station}) as server, watching(one=server.url, two=server.url) as sources:
        sources.hear(1)
        bad = sources.add("bad", f"{server.url}/?bad")
        sources.until(lambda: sum("bad" in request.path for request in server.requests) >= 2 and bad.details)
        sources.hear(2, sources["one"], sources["two"])
    assert set(bad.reasons) == {"crashed"}
    assert "Segmentation fault" in bad.details[0]
    assert sum("bad" not in request.path for request in server.requests) == 4  # One interruption each.


def test_a_source_that_was_set_apart_comes_back(in_workers, monkeypatch, tmp_path):
    monkeypatch.setattr(workers, "FORGIVE_S", 0)
    (once := tmp_path / "once").touch()
    in_workers(
        f"{NO_CORE}import os\nfrom streamseg.live.feed import Feed\n"
        f"if os.path.exists('{once}'):\n    os.remove('{once}')\n    Feed.open = lambda *a, **k: ctypes.memset(0, 0, 1)"
    )
    with http_server({"/": closing_early}) as server, watching(fm=server.url) as sources:
        sources.add("absent", f"{server.url}/absent")
        sources.until(lambda: "Segmentation" in str(sources["fm"].details) and len(worker_pids()) == 2)
        sources.until(lambda: len(worker_pids()) == 1)


def test_killed_workers_come_back_as_they_were(in_workers):
    with http_server({"/": station}) as server, watching(a=server.url, b=server.url, c=server.url) as sources:
        for kills in (1, 2):
            sources.hear(0.1)
            os.kill(*worker_pids(), signal.SIGKILL)
            sources.until(lambda kills=kills: len(server.requests) >= 3 * (kills + 1))
        assert len(worker_pids()) == 1


def test_a_reader_that_hangs_in_native_code_is_reported_and_then_ended(in_workers):
    in_workers(
        f"{NO_CORE}import streamseg.live.feed as feed\nfeed.OVERDUE_S, feed.HUNG_S = 0.2, 3\n"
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


def test_a_worker_that_is_slow_to_start_is_not_taken_for_frozen(in_workers, monkeypatch):
    monkeypatch.setattr(workers, "FROZEN_S", 4)
    in_workers("import time\ntime.sleep(5)\n")
    with watching(a=CLIP) as sources:
        sources.hear(1)
    assert sources["a"].details == []


def test_workers_that_cannot_start_are_not_started_in_a_storm(in_workers, tmp_path):
    in_workers(f"import os\nprint(file=open('{tmp_path}/starts', 'a'), flush=True)\nos._exit(3)\n")
    began = time.monotonic()
    with watching(a=CLIP, b=CLIP, c=CLIP) as sources:
        sources.until(lambda: all(source.details for source in sources.values()))
        sources.run_for(1)
    assert sources["c"].details == ["the decoding process ended with status 3"]
    assert len((tmp_path / "starts").read_text()) <= 1 + (time.monotonic() - began) / workers.RESTART_S


def test_a_pause_of_the_whole_service_is_not_held_against_a_source(in_workers, monkeypatch):
    paused = threading.Event()

    def dropping_slow_listeners(request):
        request.head()
        first = not paused.is_set()
        request.wfile.write(encoded()[:32_000])
        return paused.wait(90) if first else request.stream(encoded()[32_000:])

    routes = {"/patient": station, "/dropping": dropping_slow_listeners}
    with http_server(routes) as server, watching(**{path: server.url + path for path in routes}) as sources:
        sources.hear(1)
        os.kill(worker := worker_pids()[0], signal.SIGSTOP)
        wait_for(lambda: Path(f"/proc/{worker}/stat").read_text().rpartition(") ")[2].startswith("T"))
        paused.set()
        monkeypatch.setattr(workers, "FROZEN_S", 5)
        time.sleep(7)  # The pause itself: this thread is the monitor.
        os.kill(worker, signal.SIGCONT)
        sources.hear(3)
    assert [source.details for source in sources.values()] == [[], []]
    assert (sources["/patient"].reasons, set(sources["/dropping"].outages)) == ([], {"overrun"})


def test_minutes_of_nan_in_a_replay_are_down_while_they_last(tmp_path):
    samples = np.concatenate((stem("speech")[:32_000], np.full(120 * 16_000, np.nan, np.float32), stem("speech")))
    samples.tofile(tmp_path / "raw")
    ffmpeg("-f", "f32le", "-ar", 16_000, "-i", tmp_path / "raw", "-c:a", "copy", path := tmp_path / "nan.wav")
    with watching() as sources:
        source = sources.add("fm", path, speed=40)
        sources.until(lambda: source.last.ended)
    assert source.details == ["the audio is missing or cannot be decoded"]
    assert source.last.up


def test_a_file_behind_a_url_is_played_in_real_time():
    began = time.time()
    with http_server({"/": document(encoded())}) as server, watching(fm=server.url) as sources:
        sources.hear(3)
    assert sources["fm"].start_utc > began - 1
    assert sources["fm"].heard_s < time.time() - began + 1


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
