import os
import pty
import re
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, contextmanager, suppress
from itertools import pairwise
from pathlib import Path

import pytest

import streamseg
from streamseg.grid import SAMPLE_RATE
from tests.audio.recordings import damage, encode, write_wav
from tests.servers import wait_for
from tests.support import CLIP, STREAMSEG, records, run, stem


@pytest.fixture
def archive(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("in/2026").mkdir(parents=True)
    for seconds, name in enumerate(("a.wav", "2026/a.wav", "2026/b.wav"), 1):
        write_wav(Path("in", name), stem("speech")[: seconds * SAMPLE_RATE])
    return Path("in")


def tree(folder):
    """Each file, with something that changes whenever it is written."""
    files = (path for path in Path(folder).rglob("*") if path.is_file())
    files = (path for path in files if ".streamseg" not in path.parts)
    return {str(path.relative_to(folder)): (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}


def redone(*arguments):
    before = tree("out")
    assert run("segment", "in", "-o", "out", *arguments).returncode == 0
    return sorted(name for name, mark in tree("out").items() if before.get(name) != mark)


@contextmanager
def started(*command, **options):
    with subprocess.Popen(list(map(str, command)), text=True, start_new_session=True, **options) as process:
        try:
            yield process
        finally:
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)


def children(process):
    return [
        int(pid) for path in Path(f"/proc/{process.pid}/task").glob("*/children") for pid in path.read_text().split()
    ]


def reader_of(pipe, parents):
    """The child of one of `parents` that has the pipe open, with that parent."""
    for parent in parents:
        for pid in children(parent):
            with suppress(OSError):
                if any(link.readlink() == pipe.absolute() for link in Path(f"/proc/{pid}/fd").iterdir()):
                    return pid, parent
    return None


@contextmanager
def stalling(pipe):
    """An input that keeps whoever reads it busy."""
    os.mkfifo(pipe)
    with pipe.open("r+b", buffering=0):
        yield pipe


def on_a_terminal(*arguments):
    ours, theirs = pty.openpty()
    with started(*STREAMSEG, *arguments, stdout=theirs, stderr=theirs):
        os.close(theirs)
        shown = b""
        with suppress(OSError):
            while data := os.read(ours, 4096):
                shown += data
    os.close(ours)
    return shown.decode()


def test_a_pipe_gets_the_timeline():
    result = run("segment", CLIP)
    start, *spans, end = records(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert (start["type"], start["size"], start["mtime"]) == ("start", CLIP.stat().st_size, CLIP.stat().st_mtime)
    assert spans == [span.record(str(CLIP)) for span in streamseg.segment(CLIP)]
    assert end == {"type": "end", "source": str(CLIP), "duration": len(stem("clip")) / SAMPLE_RATE, "lost": 0}


def test_a_dash_is_standard_input():
    result = run("segment", "-", input=CLIP.read_bytes(), text=False)
    assert records(result.stdout)[1:-1] == [span.record("/dev/stdin") for span in streamseg.segment(CLIP)]


def test_a_terminal_gets_a_table_in_which_a_name_is_only_text(tmp_path):
    shown = on_a_terminal("segment", shutil.copy(CLIP, tmp_path / "\x1b[31m.opus"))
    assert [row.split()[4] for row in shown.splitlines() if "dBFS" in row] == [s.label for s in streamseg.segment(CLIP)]
    assert "\x1b" not in shown


def test_a_terminal_gets_progress(archive):
    assert "Labelling 3 files" in on_a_terminal("segment", archive, "-o", "out", "--jobs", 1)


def test_damage_is_a_gap_and_a_warning(tmp_path):
    result = run("segment", damage(encode(tmp_path / "x.mp3")))
    _, *stretches, end = records(result.stdout)
    (gap,) = (record for record in stretches if record["type"] == "gap")
    assert (result.returncode, gap["reason"], end["lost"]) == (0, "decode_error", pytest.approx(3, abs=0.1))
    assert all(one["end"] == other["start"] for one, other in pairwise(stretches))
    assert "x-zeros.mp3: warning" in result.stderr


def test_unreadable_files_get_a_line_each_and_the_rest_comes_in_order(archive):
    Path("bad\n.mp3").write_text("not audio")
    result = run("segment", CLIP, "bad\n.mp3", "absent.mp3", "in/a.wav")
    assert [record["source"] for record in records(result.stdout) if record["type"] == "end"] == [str(CLIP), "in/a.wav"]
    assert result.returncode == 1
    assert [line.split(": ")[1] for line in result.stderr.splitlines()] == ["absent.mp3", "bad\\n.mp3"]


def test_a_failure_leaves_the_old_output(archive):
    Path("x.jsonl").write_text("old")
    assert run("segment", "in/a.wav", "-o", "x.jsonl", "--channel", 2).returncode == 1
    assert (list(Path().glob(".*")), Path("x.jsonl").read_text()) == ([], "old")


def test_the_suffix_of_the_output_chooses_the_format(archive):
    run("segment", "in/a.wav", "-o", "x.vtt")
    assert Path("x.vtt").read_text().startswith("WEBVTT")


@pytest.mark.parametrize("inputs", [["in/a.wav"], ["in"]])
def test_a_closed_pipe_ends_quietly(archive, inputs):
    with started(*STREAMSEG, "segment", *inputs, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert process.stderr.read() == ""


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in/a.wav -o in/2026/a.wav", "name of a recording"),
        ("in -o in/a.wav", "must be a folder"),
        ("in --format vtt", "give a folder"),
        ("http://127.0.0.1/x.mp3", "streamseg listen"),
        ("in --format doc", "unknown format"),
        ("in --model none", "no such model"),
        ("in --start-time 2026-03-01", "for one file"),
        ("in/a.wav --timezone UTC", "needs --start-time"),
        ("in/a.wav --silence-dbfs nan", "silence"),
    ],
)
def test_wrong_usage_has_status_2_and_touches_nothing(archive, arguments, cause):
    before = tree(".")
    result = run("segment", *arguments.split())
    assert (result.returncode, tree(".")) == (2, before)
    assert cause in result.stderr


def test_recordings_are_dated(archive):
    Path("in/a.wav").rename("in/fm1_20260301-0600.wav")
    named = run("segment", "in", "--time-pattern", "%Y%m%d-%H%M", "--timezone", "Europe/Berlin")
    given = run(
        "segment", "in/fm1_20260301-0600.wav", "--start-time", "2026-03-01 00:00", env=os.environ | {"TZ": "EST5"}
    )
    start, *spans, _ = records(named.stdout)
    assert records(given.stdout)[1:-1] == spans
    assert start["start_utc"] == spans[0]["start_utc"] == "2026-03-01T05:00:00.000Z"
    assert spans[-1]["end_utc"] == "2026-03-01T05:00:01.000Z"
    assert (named.returncode, named.stderr.count("does not hold a time")) == (1, 2)


def test_a_second_run_does_only_what_is_changed_or_incomplete(archive):
    everything = ["2026/a.jsonl", "2026/b.jsonl", "a.jsonl"]
    assert redone() == everything
    assert [records(Path("out", name).read_text())[-1]["duration"] for name in everything] == [2, 3, 1]
    assert redone() == []
    os.utime("in/a.wav", (0, 0))
    Path("out/2026/a.jsonl").write_text("".join(Path("out/2026/a.jsonl").read_text().splitlines(True)[:-1]))
    assert redone() == ["2026/a.jsonl", "2026/a.jsonl.edited-1", "a.jsonl"]
    assert redone("--silence-dbfs", -50) == everything
    assert redone("--silence-dbfs", -50, "--model", "bdasvm-classic") == everything


def test_other_formats_resume_too(archive):
    assert redone("--format", "csv") == ["2026/a.csv", "2026/b.csv", "a.csv"]
    Path("out/a.csv").write_text("")
    assert redone("--format", "csv") == ["a.csv"]
    assert len(redone("--format", "ina")) == 3


def test_a_second_run_does_not_undo_corrections(archive):
    redone("--format", "audacity")
    for number in (1, 2):
        Path("out/a.txt").write_text(corrected := f"0\t{number}\tspeech\n")
        assert "a.txt.edited" in run("segment", "in", "-o", "out", "--format", "audacity").stderr
        assert Path(f"out/a.txt.edited-{number}").read_text() == corrected
    redone("--format", "audacity", "--silence-dbfs", -50)
    assert len(list(Path("out").rglob("*edited*"))) == 2


def test_ctrl_c_stops_the_workers_and_keeps_what_is_done(archive):
    with (
        stalling(Path("slow.wav")) as pipe,
        started(*STREAMSEG, "segment", pipe, "in", "-o", "out", "--jobs", 2, stderr=subprocess.PIPE) as process,
    ):
        wait_for(lambda: len(list(Path("out").rglob("*.jsonl"))) == 3)
        workers = children(process)
        os.killpg(process.pid, signal.SIGINT)
        assert "Traceback" not in process.communicate(timeout=120)[1]
        assert [Path(f"/proc/{pid}").exists() for pid in workers] == [False, False]
    assert (process.returncode, len(tree("out"))) == (130, 3)


@pytest.fixture
def cluster(tmp_path):
    """The address of a real scheduler, and its two worker processes, which have another working folder than ours."""
    (home := tmp_path / "dask").mkdir()
    card = home / "scheduler.json"
    shared = "--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0", "--scheduler-file", card
    with ExitStack() as stack:

        def start(*arguments):
            command = sys.executable, "-m", "dask", *arguments, *shared
            return stack.enter_context(started(*command, cwd=home, stderr=subprocess.DEVNULL))

        start("scheduler", "--port", 0)
        workers = [start("worker", "--no-nanny", "--nthreads", 1, "--local-directory", home) for _ in range(2)]
        yield wait_for(lambda: card.exists() and re.search(r"tcp://[\d.:]+", card.read_text()))[0], workers


def test_a_cluster_finishes_the_job_when_a_worker_is_killed_midway(archive, cluster):
    address, workers = cluster
    with (
        stalling(Path("held.wav")) as pipe,
        started(*STREAMSEG, "segment", "in", pipe, "-o", "out", "--scheduler", address) as process,
    ):
        _, victim = wait_for(lambda: reader_of(pipe, workers))
        Path(shutil.copy("in/2026/b.wav", "real.wav")).replace(pipe)  # For the other worker to find.
        os.killpg(victim.pid, signal.SIGKILL)
        assert process.wait(120) == 0
    assert sorted(tree("out")) == ["held.jsonl", "in/2026/a.jsonl", "in/2026/b.jsonl", "in/a.jsonl"]
    assert records(Path("out/held.jsonl").read_text())[-1]["duration"] == 3
    assert Path("out/in/a.jsonl").read_text() == run("segment", "in/a.wav").stdout


@pytest.mark.parametrize("on_cluster", [False, True])
def test_a_file_that_crashes_the_decoder_fails_alone(archive, request, on_cluster):
    address, workers = request.getfixturevalue("cluster") if on_cluster else (None, None)
    command = *STREAMSEG, "segment", "crash.wav", "in", *(("--scheduler", address) if address else ("--jobs", 1))
    with (
        stalling(Path("crash.wav")) as pipe,
        started(*command, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process,
    ):
        os.kill(wait_for(lambda: reader_of(pipe, workers or [process]))[0], signal.SIGSEGV)
        output, errors = process.communicate(timeout=120)
    assert "crash.wav: the decoder crashed with the signal 11 (Segmentation fault)" in errors
    assert (process.returncode, output.count('"type": "end"')) == (1, 3)
