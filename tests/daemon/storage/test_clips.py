import shutil
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np

from streamseg.daemon.config import OutputConfig
from streamseg.daemon.storage.clips import Chunk, Clip, ClipStore, compress
from streamseg.timeline.utc import DAY_S, format_utc


def name(days_ago):
    return f"{format_utc(time.time() - days_ago * DAY_S)[:10]}T080000Z-dead_air-start.mp3"


def after_a_new_clip(folder: Path, old, **output):
    """The clips that are left, where there were `old` ones of 400 kB."""
    (folder / "clips").mkdir()
    for each in (*old, "mine.mp3", ".killed.partial"):
        (folder / "clips" / each).write_bytes(bytes(400_000))
    store = ClipStore()
    store.keep([folder], OutputConfig(directory=str(folder), **output))
    store.save(Clip(folder / "clips" / "new.mp3", 0, 16_000, [Chunk(0, compress(np.ones(800, np.float32)))]))
    store.close(time.monotonic() + 60)
    return sorted(path.name for path in folder.glob("clips/*"))


def test_clips_expire_with_the_timelines(tmp_path):
    assert after_a_new_clip(tmp_path, [name(5), kept := name(1)], retention_days=3) == [kept, "mine.mp3", "new.mp3"]


def test_the_oldest_clips_go_at_the_cap(tmp_path):
    old = [name(3), name(2), name(1)]
    assert after_a_new_clip(tmp_path, old, clips_max_mb=1) == [*old[1:], "mine.mp3", "new.mp3"]


def test_a_disk_that_runs_short_costs_the_old_clips_and_then_the_new(tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(shutil, "disk_usage", lambda _: SimpleNamespace(total=10**12, free=10**8))
    assert after_a_new_clip(tmp_path, [name(1)]) == ["mine.mp3"]
    assert [record.event for record in caplog.records] == ["clip_failed"]
