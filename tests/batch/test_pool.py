import os
import time

from streamseg.batch import pool
from streamseg.batch.job import FileJob, cached_model
from streamseg.options import DEFAULT_MODEL, Options
from tests.support import CLIP


def count(frames, _):
    yield sum(1 for _ in frames)


def dawdle(frames, _):
    for _ in zip(range(60), frames, strict=False):
        time.sleep(0.1)
    yield "done"


def job(path, work=count):
    return FileJob(path, Options(DEFAULT_MODEL), cached_model(DEFAULT_MODEL).hash, work)


def test_a_hung_decoder_fails_its_own_file_and_a_slow_one_does_not(tmp_path, monkeypatch):
    monkeypatch.setattr(pool, "HUNG_S", 5)
    os.mkfifo(never := tmp_path / "never.wav")
    outcomes = dict(pool.run_here([job(never), job(CLIP, dawdle)], 2))
    assert "never.wav: the decoder hung" in str(outcomes[0].results)
    assert outcomes[1].results == ["done"]
