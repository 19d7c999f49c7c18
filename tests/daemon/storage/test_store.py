import errno
import os
import shutil
import threading
import time
from itertools import pairwise

import pytest

from streamseg.daemon.storage import store as store_module
from streamseg.daemon.storage.folder import Folder
from streamseg.daemon.storage.store import Store
from streamseg.errors import StreamsegError
from streamseg.timeline.reader import read_records
from streamseg.timeline.records import SpanRecord, StartRecord, TitleRecord, to_line
from streamseg.timeline.utc import parse_utc
from tests.servers import wait_for

ORIGIN = parse_utc("2024-03-01T23:59:00Z")
START = StartRecord("fm1", start_utc=ORIGIN)


def span(start, end):
    return SpanRecord("fm1", start, end, "music", 1, -20, ORIGIN + start, ORIGIN + end)


def days(folder):
    return {path.stem: list(read_records(path)) for path in sorted(folder.glob("*.jsonl"))}


@pytest.fixture
def store(monkeypatch):
    monkeypatch.setattr(store_module, "RETRY_S", 0.02)
    store = Store()
    yield store
    store.close(time.monotonic() + 30)


def test_each_day_has_its_own_file_which_opens_with_start(store, tmp_path):
    late = TitleRecord("fm1", 61, "late", ORIGIN + 61)
    store.add(store.open(tmp_path), [START, span(0, 30), late, span(30, 60), span(60, 70)])
    assert store.close(time.monotonic() + 30)
    assert days(tmp_path) == {
        "2024-03-01": [START, span(0, 30), span(30, 60)],
        "2024-03-02": [START, late, span(60, 70)],
    }


@pytest.mark.parametrize("tail", [b"", b'{"type": "span", "sou', bytes(5000)], ids=["clean", "torn", "zeros"])
def test_a_restart_cuts_a_torn_line_and_finds_where_the_spans_end(store, tmp_path, tail):
    (tmp_path / "2024-03-01.jsonl").write_bytes((to_line(START) + to_line(span(0, 30))).encode() + tail)
    (tmp_path / "2024-03-02.jsonl").write_bytes(tail)
    (tmp_path / "2999-01-01.jsonl").write_text(to_line(span(3e9, 3e9 + 1)))
    assert store.open(tmp_path).end_utc == ORIGIN + 30
    assert list(days(tmp_path).values())[:2] == [[START, span(0, 30)], []]


def test_a_folder_is_locked_until_it_is_given_up(store, tmp_path):
    timeline, rival = store.open(tmp_path), Folder(tmp_path)
    with pytest.raises(StreamsegError, match="another streamseg process"):
        rival.claim()
    store.add(timeline, [START])
    store.close(time.monotonic() + 30)
    rival.claim()
    rival.release()


def test_time_that_did_not_fit_in_memory_becomes_a_gap(store, tmp_path, monkeypatch):
    full, write = True, os.write

    def write_little(file, text):
        if full and text.startswith(b'{"type"'):
            return write(file, text[:20])
        if full and len(text) > 20:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return write(file, text)

    monkeypatch.setattr(store_module, "MAX_WAITING_BYTES", 600)
    monkeypatch.setattr(os, "write", write_little)
    timeline = store.open(tmp_path)
    store.add(timeline, [START, *(span(at, at + 10) for at in range(0, 90, 10))])
    assert "No space left" in wait_for(lambda: store.problems)[0]
    full = False
    wait_for(lambda: not store.problems)
    store.add(timeline, [span(90, 100)])
    assert store.close(time.monotonic() + 30)
    first, second = days(tmp_path).values()
    assert first[:2] == [START, span(0, 10)]
    assert [getattr(record, "reason", None) for record in (first[-1], *second)] == [
        "not_stored",
        None,
        "not_stored",
        None,
    ]
    for before, after in pairwise(first[1:] + second[1:]):
        assert (before.end, before.end_utc) == (after.start, after.start_utc)


def test_a_disk_that_hangs_holds_up_neither_the_loop_nor_the_exit(store, tmp_path, monkeypatch):
    released, append = threading.Event(), Folder.append
    monkeypatch.setattr(Folder, "append", lambda *arguments: released.wait() and append(*arguments))
    timeline = store.open(tmp_path)
    for record in (START, span(0, 10), span(10, 20)):
        store.add(timeline, [record])
    assert not store.close(time.monotonic() + 0.1)
    released.set()


def test_a_deleted_folder_comes_back(store, tmp_path):
    timeline = store.open(folder := tmp_path / "fm1")
    store.add(timeline, [START, span(0, 10)])
    wait_for(lambda: not timeline.waiting_bytes)
    shutil.rmtree(folder)
    store.add(timeline, [span(10, 20)])
    assert store.close(time.monotonic() + 30)
    assert days(folder) == {"2024-03-01": [START, span(10, 20)]}


def test_a_failed_sync_is_a_problem_until_one_succeeds(tmp_path, monkeypatch, caplog):
    def fail(_):
        raise OSError(errno.EIO, os.strerror(errno.EIO))

    monkeypatch.setattr(store_module, "SYNC_EVERY_S", 0.01)
    store = Store()
    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", fail)
        store.add(store.open(tmp_path), [START])
        [problem] = wait_for(lambda: store.problems)
    assert problem == f"cannot sync timelines: {tmp_path}/2024-03-01.jsonl: Input/output error"
    assert [record.event for record in caplog.records] == ["sync_failed"]
    wait_for(lambda: not store.problems)
    assert store.close(time.monotonic() + 30)


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_writer_that_dies_is_a_problem(store, tmp_path, monkeypatch):
    monkeypatch.setattr(Folder, "append", lambda *_: 1 / 0)
    store.add(store.open(tmp_path), [START])
    assert wait_for(lambda: store.problems) == ["the thread that writes timelines has died; restart the daemon"]


def test_the_outbox_is_saved_before_a_record_or_a_state(tmp_path):
    seen = []
    store = Store(before_write=lambda: seen.append(sorted(path.name for path in tmp_path.iterdir())))
    timeline = store.open(tmp_path)
    store.add(timeline, [START])
    store.save_state(timeline, {"dead_air": {}})
    assert store.close(time.monotonic() + 30)
    assert (seen[0], timeline.folder.read_state()) == ([".lock"], {"dead_air": {}})
