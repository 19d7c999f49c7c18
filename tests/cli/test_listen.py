"""`listen` and `devices`, as users run them."""

import os
import pty
import re
import signal
import subprocess
import sys
from contextlib import nullcontext, suppress

import pytest

import streamseg
from streamseg.cli.listener import _output
from streamseg.errors import UsageError
from streamseg.timeline.labels import WITH_SPEECH
from tests.servers import (
    encoded,
    http_server,
    pulse_environment,
    pulseaudio,
    running,
    stalling,
    wait_for,
)
from tests.support import AUDIO, CLIP, STREAMSEG, agreement, ffmpeg, need, records, run
from tests.watching import check_run, of_type, watching

PIPES = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}


def holds(path, text):
    return lambda: path.exists() and text in path.read_text()


def test_replay_equals_segment_and_a_second_run_is_added(tmp_path):
    first = records(run("listen", CLIP, "--speed", 100).stdout)
    check_run(first)
    assert agreement(first, records(run("segment", CLIP).stdout)) > 0.995
    (output := tmp_path / "air.jsonl").write_text('{"type": "start", "source": "fm"}\n{"type": "sp')
    assert run("listen", CLIP, "--speed", "inf", "--name", "fm", "-o", output).stdout == ""
    check_run(both := records(output.read_text())[1:])
    assert {record["source"] for record in both} == {"fm"}


@pytest.mark.parametrize(
    ("encoding", "options"),
    [
        (("-f", "wav"), ()),
        (("-f", "ogg", "-c:a", "copy"), ()),
        (("-f", "s16le", "-ar", 44100, "-ac", 2), ("--rate", 44100, "--channels", 2)),
        (("-f", "f32le", "-ar", 16000), ("--rate", 16000, "--pcm-format", "F32LE")),
    ],
)
def test_standard_input_is_read_whole_however_fast_it_comes(encoding, options):
    with running(need("ffmpeg"), "-v", "error", "-i", CLIP, *encoding, "-", stdout=subprocess.PIPE) as encoder:
        found = records(run("listen", "-", *options, stdin=encoder.stdout).stdout)
    check_run(found)
    assert (found[-1]["duration"], found[-1]["lost"]) == (pytest.approx(50, abs=0.02), 0)
    assert agreement(found, streamseg.segment(CLIP)) > 0.95


def test_a_looping_file_that_is_cut_short_is_mentioned_once(tmp_path):
    ffmpeg("-i", CLIP, "-t", 10, path := tmp_path / "cut.wav")
    os.truncate(path, path.stat().st_size // 2)
    with running(*STREAMSEG, "listen", path, "--loop", "--speed", 50, **PIPES) as process:
        next(record for line in process.stdout for record in records(line) if record.get("end", 0) > 15)
        process.terminate()
        assert process.communicate(timeout=60)[1].count("cut short") == 1


def test_raw_pcm_without_its_rate_is_refused():
    result = run("listen", "-", input=encoded("-f", "s16le"), text=False)
    assert (result.returncode, result.stdout) == (1, b"")
    assert b"--rate" in result.stderr


def test_a_redirected_file_may_need_seeking(tmp_path):
    ffmpeg("-i", CLIP, path := tmp_path / "clip.m4a")
    with path.open() as file:
        assert agreement(records(run("listen", "-", stdin=file).stdout), streamseg.segment(path)) > 0.995


@pytest.mark.parametrize(
    ("arguments", "status", "cause"),
    [
        (("absent.mp3",), 1, "absent.mp3: No such file"),
        ((CLIP, "--channel", 3), 1, "there is no channel 3"),
        (("-",), 1, "for raw PCM give --rate"),
        (("-", "--channels", 2), 2, "needs its --rate"),
        ((CLIP, "-o", "notes.txt"), 2, "is not a timeline"),
    ],
)
def test_bad_input_gets_one_line_and_nothing_is_lost(arguments, status, cause, tmp_path):
    (tmp_path / "notes.txt").write_text("keep me")
    result = run("listen", *arguments, input="not audio " * 1000, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert cause in result.stderr
    assert (tmp_path / "notes.txt").read_text() == "keep me"


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
def test_a_signal_flushes_the_open_span_even_while_the_source_is_stalled(number, tmp_path):
    output = tmp_path / "air.jsonl"
    with http_server({"/": stalling}) as server:
        url = server.url.replace("//", "//dj:hunter2@") + "/?key=hunter2"
        with running(*STREAMSEG, "listen", url, "-o", output, stderr=subprocess.PIPE) as process:
            wait_for(holds(output, '"change"'))
            process.send_signal(number)
            assert process.wait(60) == 0
            assert b"hunter2" not in process.stderr.read() + output.read_bytes()
    check_run(found := records(output.read_text()))
    assert of_type(found, "span")[-1]["end"] > 2.5


def test_a_closed_pipe_ends_it_quietly():
    with running(*STREAMSEG, "listen", CLIP, "--loop", stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(60), process.stderr.read()) == (0, b"")


def test_a_source_that_stays_down_is_mentioned_once():
    with http_server({}) as server, running(*STREAMSEG, "listen", server.url, **PIPES) as process:
        wait_for(lambda: len(server.requests) >= 3)
        process.terminate()
        output, errors = process.communicate(timeout=60)
    assert errors == f"streamseg: {server.url}: the server answered 404 Not Found; retrying\n"
    assert {gap["reason"] for gap in of_type(records(output), "gap")} == {"http_error"}


def test_a_terminal_shows_label_level_and_a_title_as_plain_text():
    def titled(request):
        request.head(icy_metaint=1000, icy_name="FM")
        title = b"\3" + b"StreamTitle='[red]\x1b]0;owned\x07';".ljust(48, b"\0")
        audio = encoded()
        request.stream(b"".join(audio[at : at + 1000] + title for at in range(0, len(audio), 1000)), burst_s=5)

    screen, (ours, theirs) = b"", pty.openpty()
    environment = os.environ | {"TERM": "xterm", "COLUMNS": "100"}
    with (
        http_server({"/": titled}) as server,
        running(*STREAMSEG, "listen", server.url, stdout=theirs, env=environment) as process,
        os.fdopen(ours, "rb", 0) as terminal,
    ):
        os.close(theirs)
        while not re.search(rb"now .*speech.* \[#+ *\] +-\d+ dBFS", screen):
            screen += terminal.read(4096)
            assert len(screen) < 200_000
        process.send_signal(signal.SIGINT)
        with suppress(OSError):
            while more := terminal.read(4096):
                screen += more
    assert re.search(rb"\d\d:\d\d:\d\d  speech\w* +\d+\.\d s +-\d+ dBFS", screen)
    assert rb"title: [red]\x1b]0;owned\x07" in screen
    assert b"\x07" not in screen


def test_a_sound_card_that_appears_late_is_heard_by_channel_and_missed_when_it_goes(tmp_path, monkeypatch):
    need("pulseaudio")
    if subprocess.run([sys.executable, "-c", "import sounddevice"], capture_output=True).returncode:
        pytest.skip("PortAudio is not installed")
    for name, value in pulse_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    left_only = ("-af", "pan=stereo|c0=c0", "-ar", 16000)
    ffmpeg("-stream_loop", 4, "-i", AUDIO / "speech.opus", *left_only, sound := tmp_path / "left.wav")
    with watching() as sources:
        left, right = (sources.add(f"channel {each}", "mic:PULSE", channel=each, stall_s=4) for each in (1, 2))
        sources.until(lambda: left.details and right.details)
        assert left.reasons[0] == "no_device"
        with pulseaudio(tmp_path), running(need("paplay"), sound):
            sources.until(lambda: left.last.label in WITH_SPEECH and right.last.label == "silence")
            assert re.search(r"^mic:pulse +\d+ channels +\d+ Hz", run("devices").stdout, re.MULTILINE)
        sources.until(lambda: not left.last.up and not right.last.up)
        with pulseaudio(tmp_path):
            sources.hear(1)
            with running(*STREAMSEG, "listen", "mic:pulse", "-o", output := tmp_path / "mic.jsonl"):
                sources.until(holds(output, '"label": "silence"'))
    assert {span["label"] for span in of_type(right.records, "span")} == {"silence"}


@pytest.mark.parametrize(
    ("before", "kept"),
    [
        ('{"type": "FeatureCollection", "features": []}', None),
        ('{"type": "start", "source": "a"}', '{"type": "start", "source": "a"}\n'),
        ('{"type": "start", "source": "a"}\n{"type": "sp\0\0', '{"type": "start", "source": "a"}\n'),
        ('{"type": "start", "sou', ""),
    ],
)
def test_only_a_torn_record_is_cut_from_the_output(tmp_path, before, kept):
    (path := tmp_path / "x.jsonl").write_text(before)
    with pytest.raises(UsageError, match="not a timeline") if kept is None else nullcontext(), _output(path):
        pass
    assert path.read_text() == (before if kept is None else kept)


def test_two_stations_behind_one_path_keep_their_names_and_titles_apart():
    audio, title = encoded()[:16_000], b"\2" + "StreamTitle='Кино';".encode("cp1251").ljust(32, b"\0")

    def titled(request):
        request.head(content_length=2 * len(audio) + len(title) + 1, Icy_MetaInt=len(audio))
        request.wfile.write(audio + title + audio + b"\0")

    with http_server({"/stream": titled}) as server:
        titles = []
        for number, options in enumerate([(), ("--title-encoding", "cp1251")]):
            with running(*STREAMSEG, "listen", f"{server.url}/stream?id={number}", *options, **PIPES) as process:
                titles += records(next(line for line in process.stdout if '"title"' in line))
    assert [each["title"] for each in titles] == ["Êèíî", "Кино"]
    assert titles[0]["source"] != titles[1]["source"]
    assert "id=" not in str(titles)
