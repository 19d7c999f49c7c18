"""Alarms in the real daemon: clips, kills, and sources that go away."""

import json

import numpy as np
import pytest

from streamseg.audio.file import read_samples
from tests.daemon.harness import ANY_PORT, Daemon, Webhook, get, source, table
from tests.daemon.test_serve import QUICK_DEAD_AIR, write_wav
from tests.servers import wait_for
from tests.support import run, stem


def told(hook):
    return [(each["source"], each["state"], each["message"].partition(" after ")[0]) for each in hook.taken]


def test_an_incident_is_listed_with_its_true_length_and_two_clips(tmp_path):
    music = stem("music")[:320_000] * 2
    path = write_wav(tmp_path / "show.wav", np.r_[music, np.zeros(35 * 16_000), music, np.zeros(31 * 16_000)])
    with Daemon(tmp_path, ANY_PORT + table("[output]", clips=True) + source("fm1", path, speed=30)) as daemon:
        wait_for(lambda: daemon.timeline("fm1", "end"))
        wait_for(lambda: get(daemon.port, "/healthz/sources")[0] == 200)
        assert daemon.stop() == 0
    assert daemon.timeline("fm1", "alarm")[-1]["message"].startswith("the recording ended after 31 s")
    first, second = json.loads(run("incidents", "timelines", "--format", "json", cwd=tmp_path).stdout)["rows"]
    assert (first["duration_s"], second["duration_s"]) == pytest.approx((35, 31), abs=0.2)
    assert [len(read_samples(tmp_path / clip)) for clip in first["clips"]] == [480_000] * 2


def test_a_source_that_is_renamed_clears_whether_or_not_the_daemon_runs(tmp_path):
    silent = write_wav(tmp_path / "silent.wav", np.zeros(160_000))
    with Webhook() as hook:
        text = ANY_PORT + QUICK_DEAD_AIR + table("[alarm.source_down]", enabled=False)
        text += table("[[notify]]", webhook=hook.url)
        with Daemon(tmp_path, text + source("a", silent, loop=True)) as daemon:
            wait_for(lambda: hook.taken)
            hook.answer = lambda alarm: 503 if alarm["source"] == "b" else 200
            daemon.reload(text + source("b", silent, loop=True))
            wait_for(lambda: len(hook.taken) == 2 and daemon.alarms("b"))
        hook.answer = lambda _: 200  # It was killed as soon as the trip was in the timeline.
        with Daemon(tmp_path, text + source("c", "/no/such/file")) as daemon:
            wait_for(lambda: ("b", "cleared", "no longer monitored") in told(hook))
            wait_for(lambda: not list(tmp_path.glob("timelines/.outbox*")))
            assert daemon.stop() == 0
    changes = [("a", "tripped"), ("a", "cleared"), ("b", "tripped"), ("b", "cleared")]
    assert list(dict.fromkeys(each[:2] for each in told(hook))) == changes
    rows = json.loads(run("incidents", tmp_path / "timelines", "--format", "json").stdout)["rows"]
    assert [(row["source"], row["end"] is not None) for row in rows] == [("a", True), ("b", True)]
