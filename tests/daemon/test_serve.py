"""The daemon through its real command."""

import json
import resource
import signal
import socket
import sys
import threading
import time
import wave
from itertools import pairwise

import numpy as np
import pytest

import streamseg
from streamseg.timeline.utc import DAY_S, format_utc, parse_utc
from tests.daemon.harness import ANY_PORT, Daemon, Webhook, get, source, table
from tests.servers import free_port, wait_for
from tests.support import CLIP, agreement, run, stem

QUICK_DEAD_AIR = table("[alarm.dead_air]", below_s=1, clear_s=1, labels=[])


def write_wav(path, *channels):
    with wave.open(str(path), "wb") as file:
        file.setparams((len(channels), 2, 16_000, 0, "NONE", ""))
        file.writeframes((np.stack(channels, axis=1).clip(-1, 1) * 32_767).astype("<i2").tobytes())
    return path


def assert_unbroken(stretches):
    assert len(stretches) > 1
    assert all(before["end_utc"] == after["start_utc"] for before, after in pairwise(stretches))


@pytest.fixture
def silent(tmp_path):
    return source("fm1", write_wav(tmp_path / "silent.wav", np.zeros(160_000)), loop=True)


@pytest.fixture
def mute_port():
    """It accepts connections and never sends a byte."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield server.getsockname()[1]


def test_timelines_equal_those_of_segment_and_metrics_add_up(tmp_path):
    odd, models = 'Ö3 <b>"x"', {"fm1": "bdasvm"}
    models[odd] = "bdasvm-classic"
    text = ANY_PORT + "".join(source(name, CLIP, speed=25, model=model) for name, model in models.items())
    with Daemon(tmp_path, text.replace("\\u00d6", "Ö")) as daemon:
        for name, model in models.items():
            [end] = wait_for(lambda name=name: daemon.timeline(name, "end"))
            assert agreement(daemon.timeline(name), streamseg.segment(CLIP, model=model)) > 0.99
            assert_unbroken(daemon.timeline(name, "span", "gap"))
            wait_for(lambda name=name: not daemon.metric("source_up", source=name))
            for label in ("speech", "music", "noise"):
                spans = [span for span in daemon.timeline(name, "span") if span["label"] == label]
                seconds = daemon.metric("source_label_seconds_total", source=name, label=label)
                assert seconds == pytest.approx(sum(span["end"] - span["start"] for span in spans))
            assert end["lost"] == 0
        assert json.loads(get(daemon.port, "/healthz")[1])["status"] == "ok"
        assert daemon.stop() == 0
        assert all({"time", "level", "message"} <= line.keys() for line in map(json.loads, daemon.log_file.open()))


def test_the_default_alarms_reach_timeline_log_webhook_and_command(tmp_path):
    music = stem("music")[: 35 * 16_000]
    quiet, after = np.zeros_like(music), np.tile(stem("speech")[:160_000], 2)
    quiet[::48_000] = 0.9  # Clicks.
    hiss = np.random.default_rng(0).normal(0, 0.02, 130 * 16_000)
    faults = {"dead_air": (quiet, quiet), "leg_dead": (music, 0 * music), "out_of_phase": (music, -music)}
    files = {
        name: write_wav(tmp_path / f"{name}.wav", *(np.r_[leg, after] for leg in legs)) for name, legs in faults.items()
    }
    files["hiss"] = write_wav(tmp_path / "hiss.wav", np.r_[hiss, after])
    with Webhook() as hook:
        text = ANY_PORT + "".join(source(name, path, speed=60) for name, path in files.items())
        text += table("[[notify]]", webhook=hook.url) + table("[[notify]]", command=["tee", "-a", tmp_path / "paged"])
        with Daemon(tmp_path, text) as daemon:
            for name in files:
                wait_for(lambda name=name: daemon.timeline(name, "end"))
                alarm, times = ("dead_air", [120, 140]) if name == "hiss" else (name, [30, 45])
                assert daemon.alarms(name) == [(alarm, "tripped"), (alarm, "cleared")]
                assert [record["start"] for record in daemon.timeline(name, "alarm")] == pytest.approx(times, abs=3)
            wait_for(lambda: len(hook.taken) == len(daemon.events("alarm")) == 8)
            wait_for(lambda: len((tmp_path / "paged").read_text().splitlines()) == 8)
            daemon.process.send_signal(signal.SIGUSR1)
            wait_for(lambda: hook.taken[-1]["state"] == "test")


def test_a_stalled_source_alarms_and_stops_neither_the_others_nor_the_exit(tmp_path, mute_port):
    released = threading.Event()
    with Webhook(lambda _: released.wait() and 200) as hook:
        text = ANY_PORT + table("[alarm.source_down]", down_s=1) + table("[[notify]]", webhook=hook.url, timeout_s=600)
        text += source("stalled", f"http://127.0.0.1:{mute_port}/", stall_s=0.5) + source("good", CLIP, loop=True)
        text += source("waiting", f"http://127.0.0.1:{mute_port}/", stall_s=3600)
        with Daemon(tmp_path, text) as daemon:
            wait_for(lambda: daemon.metric("source_alarm", source="stalled", alarm="source_down") and hook.attempts)
            labelled = daemon.metric("source_label_seconds_total", source="good")
            wait_for(lambda: daemon.metric("source_label_seconds_total", source="good") > labelled + 1)
            assert [daemon.metric("source_up", source=name) for name in ("good", "stalled")] == [1, 0]
            assert daemon.metric("source_gaps_total", source="stalled") >= 1
            assert -60 < daemon.metric("source_level_dbfs", source="good") < 0
            assert daemon.metric("source_label", source="good") == 1
            assert get(daemon.port, "/healthz/sources/stalled")[0] == 503
            assert daemon.stop() == 0
            assert [daemon.timeline(name)[-1]["type"] for name in ("stalled", "waiting", "good")] == ["end"] * 3
            assert daemon.timeline("good", "span")[-1]["end"] > labelled + 1
        released.set()


def test_after_kill_9_the_downtime_is_a_gap_and_no_alarm_is_lost_or_repeated(tmp_path, silent):
    with Webhook(lambda _: 503) as hook:
        rest = ANY_PORT + QUICK_DEAD_AIR + table("[[notify]]", webhook=hook.url) + source("clip", CLIP, loop=True)
        with Daemon(tmp_path, rest + silent) as daemon:
            wait_for(lambda: daemon.timeline("clip", "span") and list(tmp_path.glob("timelines/.outbox*")))
        hook.answer = lambda _: 200
        before = daemon.timeline("clip")
        with Daemon(tmp_path, rest + silent) as daemon:
            assert daemon.metric("source_alarm", source="fm1", alarm="dead_air") == 1
            wait_for(lambda: daemon.metric("source_label_seconds_total", source="fm1") > 1)
            assert daemon.stop() == 0
        assert daemon.timeline("clip")[: len(before)] == before
        for name in ("clip", "fm1"):
            assert_unbroken(daemon.timeline(name, "span", "gap"))
            assert daemon.timeline(name, "gap")[0]["reason"] == "not_running"
        assert daemon.timeline("fm1", "gap")[0]["start_utc"] == daemon.timeline("fm1", "start")[0]["start_utc"]
        with Daemon(tmp_path, rest + source("fm1", write_wav(tmp_path / "music.wav", stem("music")))) as daemon:
            wait_for(
                lambda: [each["state"] for each in hook.taken if each["source"] == "fm1"] == ["tripped", "cleared"]
            )
            wait_for(lambda: daemon.alarms("fm1") == [("dead_air", "tripped"), ("dead_air", "cleared")])


def test_days_of_downtime_are_gaps_in_each_day_and_old_days_expire(tmp_path, silent):
    (folder := tmp_path / "timelines" / "fm1").mkdir(parents=True)
    then = format_utc(time.time() - 2 * DAY_S)
    span = {"type": "span", "source": "fm1", "start": 0, "end": 0, "label": "music", "start_utc": then, "end_utc": then}
    (folder / f"{then[:10]}.jsonl").write_text(json.dumps(span) + '\n{"type": "sp')
    expired, foreign = folder / f"{format_utc(time.time() - 5 * DAY_S)[:10]}.jsonl", folder / "2001-01-01.txt"
    expired.touch()
    foreign.touch()
    with Daemon(tmp_path, ANY_PORT + table("[output]", retention_days=3) + silent) as daemon:
        wait_for(lambda: not expired.exists() and daemon.timeline("fm1", "change"))
        assert daemon.stop() == 0
        assert_unbroken(daemon.timeline("fm1", "span", "gap"))
        gaps = daemon.timeline("fm1", "gap")
    assert [f"{gap['start_utc'][:10]}.jsonl" for gap in gaps] == sorted(path.name for path in folder.glob("*.jsonl"))
    assert parse_utc(gaps[-1]["end_utc"]) - parse_utc(then) >= 2 * DAY_S
    assert foreign.exists()


def test_reload_touches_only_what_changed_and_refuses_a_bad_file(tmp_path, silent, mute_port):
    kept = QUICK_DEAD_AIR + silent
    with Daemon(
        tmp_path, ANY_PORT + kept + source("changed", CLIP, loop=True) + source("gone", CLIP, loop=True)
    ) as daemon:
        wait_for(lambda: daemon.alarms("fm1") and daemon.metric("source_up") == 3)
        kept = kept.replace("clear_s = 1", "clear_s = 2")
        text = kept + source("changed", CLIP, loop=True, channel=1) + source("new", CLIP, loop=True)
        assert daemon.reload(ANY_PORT + text)["event"] == "reloaded"
        wait_for(lambda: daemon.timeline("new", "change") and len(daemon.timeline("changed", "start")) == 2)
        assert daemon.timeline("gone")[-1]["type"] == "end"
        assert get(daemon.port, "/healthz/sources/gone")[0] == 404

        assert "source[1].chanel" in daemon.reload(ANY_PORT + silent + "chanel = 1")["message"]
        port = free_port()
        assert daemon.reload(table("[http]", listen=f"127.0.0.1:{port}") + text)["event"] == "reloaded"
        assert "in use" in daemon.reload(table("[http]", listen=f"127.0.0.1:{mute_port}") + silent)["message"]
        daemon.port = port
        assert daemon.metric("source_up") == 3
        assert (
            daemon.reload(table("[http]", listen=f"127.0.0.1:{port}", token="new token") + text)["event"] == "reloaded"
        )
        assert get(port, "/metrics")[0] == 401

        (other := tmp_path / "other").mkdir()
        with Daemon(other, ANY_PORT + table("[output]", directory=tmp_path / "timelines") + source("gone", CLIP)):
            assert "another streamseg process" in daemon.reload(ANY_PORT + source("gone", CLIP))["message"]
        assert daemon.stop() == 0
        assert (len(daemon.timeline("fm1", "start")), daemon.timeline("fm1", "gap")) == (1, [])
        assert daemon.alarms("fm1") == [("dead_air", "tripped")]
        assert_unbroken(daemon.timeline("changed", "span", "gap"))


def test_a_second_daemon_cannot_have_the_folder(tmp_path, silent):
    with Daemon(tmp_path, ANY_PORT + silent) as daemon:
        second = run("serve", "--config", daemon.config)
    assert second.returncode == 1
    assert second.stderr == f"streamseg: {tmp_path}/timelines/fm1: another streamseg process is writing this folder\n"


def test_while_files_cannot_grow_alarms_go_on_and_then_nothing_is_missing(tmp_path, silent):
    """A limit on the size of files fails writes as a full disk does, in mid-line, and needs no root."""
    (folder := tmp_path / "timelines" / "fm1").mkdir(parents=True)
    (today := folder / f"{format_utc(time.time())[:10]}.jsonl").write_text('{"type": "filler"}\n' * 5000)
    size, unlimited = today.stat().st_size, resource.RLIM_INFINITY
    with Webhook() as hook, Daemon(tmp_path, ANY_PORT + source("other", CLIP)) as daemon:
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (size + 50, unlimited))
        daemon.reload(ANY_PORT + QUICK_DEAD_AIR + table("[[notify]]", webhook=hook.url) + silent)
        wait_for(lambda: hook.taken and get(daemon.port, "/healthz")[0] == 503)
        assert "cannot write timelines" in get(daemon.port, "/healthz")[1]
        wait_for(lambda: today.stat().st_size == size)
        resource.prlimit(daemon.process.pid, resource.RLIMIT_FSIZE, (unlimited, unlimited))
        wait_for(lambda: get(daemon.port, "/healthz")[0] == 200)
        assert daemon.stop() == 0
        assert [len(daemon.events(name)) for name in ("write_failed", "write_resumed")] == [1, 1]
        assert daemon.alarms("fm1") == [("dead_air", "tripped")]
        assert [record["type"] for record in daemon.timeline("fm1", "start", "span", "gap", "end")] == [
            "start",
            "span",
            "end",
        ]


def test_secrets_appear_nowhere(tmp_path, mute_port):
    (credentials := tmp_path / "credentials").mkdir()
    (credentials / "password").write_text("SECRET/1\n")
    (credentials / "token").write_text("SECRET-token\n")
    host = f"127.0.0.1:{mute_port}"
    text = table("[http]", listen="127.0.0.1:0", token="${token}") + table("[alarm.source_down]", down_s=0.1)
    text += source("a", f"http://me:${{password}}@{host}/a?key=SECRET2", stall_s=0.5)
    text += source("b", f"rtsp://me:SECRET3@{host}/b", stall_s=0.5)
    text += table("[[notify]]", webhook=f"http://me:SECRET4@{host}/SECRET5", timeout_s=0.2)
    text += table("[[notify]]", command=["sh", "-c", "cat $CREDENTIALS_DIRECTORY/password >&2; false", "SECRET6"])
    with Daemon(tmp_path, text, CREDENTIALS_DIRECTORY=str(credentials)) as daemon:
        wait_for(lambda: len(daemon.events("delivery_failed")) == len(daemon.events("alarm")) == 2)
        daemon.reload(text + source("c", f"http://me:SECRET7@{host}x/"))
        pages = [get(daemon.port, path, Authorization="Bearer SECRET-token") for path in ("/", "/healthz", "/metrics")]
        assert daemon.stop() == 0
    stored = [path.read_text() for path in (tmp_path / "timelines").rglob("*") if path.is_file()]
    assert 401 not in [page[0] for page in pages]
    assert "SECRET" not in "".join([daemon.log_file.read_text(), *stored, *(page[1] for page in pages)])


def test_the_last_records_are_written_even_if_the_last_labels_took_too_long(tmp_path, silent):
    hurried = "import streamseg.cli, streamseg.daemon.service as s; s.STOP_WITHIN_S = 0; streamseg.cli.main()"
    with Daemon(tmp_path, ANY_PORT + silent, program=[sys.executable, "-c", hurried]) as daemon:
        wait_for(lambda: daemon.timeline("fm1", "change"))
        assert daemon.stop() == 0
        assert [record["type"] for record in daemon.timeline("fm1")[-2:]] == ["span", "end"]
