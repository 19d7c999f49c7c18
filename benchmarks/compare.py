"""Times and scores streamseg and its peers in one run, on the same audio. Needs ffmpeg, icecast2 and GNU time.

    python -m benchmarks.compare PROGRAMMES SCORER [--field FIELD SCORER] [--peers NAME...] [--only PART...]

PROGRAMMES holds about an hour of Opus files with Audacity labels. SCORER is a script that takes that folder and one
of timelines, and prints the scores as JSON on its last line. FIELD holds Opus clips of one sort of sound each, and
`truth.tsv`, which gives each one's name, kind, truth and scored seconds.
"""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import streamseg
from benchmarks import field_checks, peers
from streamseg.audio.file import read_samples
from tests.support import STREAMSEG, ffmpeg

MODELS = ("bdasvm", "bdasvm-classic", "ape")
HOUR_S = 3600
CODINGS = {"mp3": ("-b:a", "128k", "-compression_level", 7), "m4a": ("-b:a", "128k", "-aac_coder", "fast")}


class Cost(NamedTuple):
    cpu_s: float
    wall_s: float
    peak_mb: float


def cost(*command, repeats=3, fresh=None):
    """The medians for a whole process and its children. GNU time starts it, so that our memory is not counted."""
    costs = []
    for _ in range(repeats):
        if fresh:
            shutil.rmtree(fresh, ignore_errors=True)
        began = time.perf_counter()
        timed = ["time", "-f", "%U %S %M", *map(str, command)]
        done = subprocess.run(timed, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, check=True)
        user_s, system_s, peak_kb = map(float, done.stderr.splitlines()[-1].split())
        costs.append((user_s + system_s, time.perf_counter() - began, peak_kb / 1000))
    return Cost(*map(statistics.median, zip(*costs, strict=True)))


def cpu_s(work):
    times = []
    for _ in range(3):
        began = time.process_time()
        work()
        times.append(time.process_time() - began)
    return statistics.median(times)


def prepare(programmes, work):
    if (work / "ready").exists():
        return
    for folder in ("wav", "small"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    for path in sorted(programmes.glob("*.opus")):
        ffmpeg("-i", path, "-ar", 16_000, work / "wav" / f"{path.stem}.wav")
    (work / "list").write_text("".join(f"file wav/{path.name}\n" for path in sorted((work / "wav").iterdir())) * 10)
    for name, seconds in (("clip", 5), ("hour", HOUR_S), ("ten-hours", 10 * HOUR_S)):
        ffmpeg("-f", "concat", "-i", work / "list", "-t", seconds, work / f"{name}.wav")
    ffmpeg("-i", work / "ten-hours.wav", "-t", 5000, "-f", "segment", "-segment_time", 5, work / "small" / "%04d.wav")
    for suffix, options in CODINGS.items():
        stereo = ("-ar", 44_100, "-af", "pan=stereo|c0=c0|c1=c0,adelay=0|2S")
        ffmpeg("-i", work / "hour.wav", *stereo, *options, work / f"hour.{suffix}")
    (work / "hours").mkdir(exist_ok=True)
    for index in range(8):
        (work / "hours" / f"{index}.mp3").symlink_to(work / "hour.mp3")
    (work / "ready").touch()


def scores(options):
    """Each system on the programmes as 16 kHz WAV: its scores, and times real time on one core, start-up apart."""
    work = options.work
    wavs = sorted((work / "wav").iterdir())
    audio_s = sum((path.stat().st_size - 78) / 32_000 for path in wavs)
    for name in (*MODELS, *options.peers):
        output = work / "timelines" / name
        if name in MODELS:
            command = (*STREAMSEG, "segment", "--model", name, "--jobs", 1)
            spent_s = cost(*command, work / "wav", "-o", output, fresh=output).cpu_s
            spent_s -= cost(*command, *sorted((work / "small").iterdir())[:2]).cpu_s
        else:
            spent_s = peers.run(name, work / "peers" / name, wavs, output)
        print(f"{name:15} {audio_s / spent_s:6.0f}x  {score(options.scorer, options.programmes, output)}")


def field(options):
    """Each system on the field recordings. For ours, also the words that `cut` keeps, and how sure labels fare."""
    if not options.field:
        return
    clips, scorer = options.field
    work = options.work / "field"
    (work / "wav").mkdir(parents=True, exist_ok=True)
    for name in MODELS:
        subprocess.run([*STREAMSEG, "segment", *clips.glob("*.opus"), "--model", name, "-o", work / name], check=True)
        print(f"{name:15} {score(scorer, clips, work / name)}\n{'':15} {field_checks.check(clips, name)}")
    for path in clips.glob("*.opus"):
        if options.peers and not (wav := work / "wav" / f"{path.stem}.wav").exists():
            ffmpeg("-i", path, "-ar", 16_000, wav)
    for name in options.peers:
        peers.run(name, options.work / "peers" / name, sorted((work / "wav").iterdir()), work / name)
        print(f"{name:15} {score(scorer, clips, work / name)}")


def score(scorer, reference, timelines):
    return subprocess.check_output([sys.executable, scorer, reference, timelines], text=True).splitlines()[-1]


def commands(options):
    """Whole processes. Times real time are by CPU time, less that of the 5 s clip."""
    work = options.work
    print("--help:", f"{cost(*STREAMSEG, '--help', repeats=9).wall_s:.2f} s")
    floors = {
        suffix: cost("ffmpeg", "-v", "error", "-i", work / f"hour.{suffix}", "-ac", 1, "-ar", 16_000, "-f", "null", "-")
        for suffix in CODINGS
    }
    for model in MODELS:
        command = (*STREAMSEG, "segment", "--model", model)
        clip = cost(*command, work / "clip.wav", repeats=9)
        print(f"{model}: 5 s clip {clip.wall_s:.2f} s")
        for name, hours in (("hour.wav", 1), ("ten-hours.wav", 10), ("hour.mp3", 1), ("hour.m4a", 1)):
            whole = cost(*command, work / name, repeats=3 if hours == 1 else 1)
            net_s = whole.cpu_s - clip.cpu_s
            line = f"  {name:14} {hours * HOUR_S / net_s:5.0f}x, {whole.cpu_s:5.2f} s of CPU, {whole.peak_mb:.0f} MB"
            if floor := floors.get(name[-3:]):
                line += f", {whole.cpu_s / floor.cpu_s:.2f} times ffmpeg ({net_s / floor.cpu_s:.2f} without start-up)"
            print(line)


def folders(options):
    """Wall time of a folder on one core and on two."""
    output = options.work / "output"
    for name in ("small", "hours"):
        command = (*STREAMSEG, "segment", options.work / name, "-o", output)
        one = cost("taskset", "-c", 0, *command, "--jobs", 1, fresh=output, repeats=1).wall_s
        two = cost(*command, "--jobs", 2, fresh=output, repeats=1).wall_s
        print(f"{len(list((options.work / name).iterdir()))} files: {one:.1f} s and {two:.1f} s, {one / two:.2f} times")


def python(options):
    """In a running program, with the model loaded."""
    samples = read_samples(options.work / "hour.wav")
    for name in MODELS:
        model = streamseg.load_model(name)
        segmenter, blocks = streamseg.Segmenter(model=model), samples[: 300 * 16_000].reshape(-1, 1600)
        file_s = cpu_s(lambda model=model: streamseg.segment(options.work / "hour.wav", model=model))
        array_s = cpu_s(lambda model=model: streamseg.segment(samples, sample_rate=16_000, model=model))
        pushed_s = cpu_s(lambda segmenter=segmenter, blocks=blocks: list(map(segmenter.push, blocks)))
        print(
            f"{name:15} file {HOUR_S / file_s:.0f}x, array {HOUR_S / array_s:.0f}x,",
            f"100 ms blocks {pushed_s / 300:.2%} of a core",
        )


def daemon(options):
    """A short run of `benchmarks.live_streams` for each model."""
    for model in MODELS:
        arguments = ["-m", "benchmarks.live_streams", "--streams", "100", "--seconds", "45", "--model", model]
        found = json.loads(subprocess.check_output([sys.executable, *arguments]))
        print(model, {key: found[key] for key in ("streams", "gaps", "cores_used_in_second_half", "peak_resident_mb")})


def main():
    parts = {part.__name__: part for part in (scores, field, commands, folders, python, daemon)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("programmes", type=Path)
    parser.add_argument("scorer", type=Path)
    parser.add_argument("--field", type=Path, nargs=2, metavar=("FIELD", "SCORER"))
    parser.add_argument("--peers", nargs="*", choices=peers.INSTALLS, default=peers.INSTALLS)
    parser.add_argument("--work", type=Path, default=Path("build/compare"), help="Takes about 6 GB.")
    parser.add_argument("--only", nargs="*", choices=parts, default=parts)
    options = parser.parse_args()
    options.work = options.work.resolve()
    sys.stdout.reconfigure(line_buffering=True)
    prepare(options.programmes, options.work)
    for name in options.only:
        print(f"\n{parts[name].__doc__}")
        parts[name](options)


if __name__ == "__main__":
    main()
