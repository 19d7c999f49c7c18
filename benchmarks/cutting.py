"""Measures `cut` and the selection.

python -m benchmarks.cutting edges PROGRAMMES    how many edges fall in loud speech
python -m benchmarks.cutting speed [MINUTES]     CPU time beside that of `segment`
python -m benchmarks.cutting whisper             runs the manual's example; needs transformers and torch
"""

import io
import os
import re
import sys
import tempfile
from contextlib import redirect_stdout
from pathlib import Path

import streamseg
from streamseg.audio.file import read_samples
from streamseg.grid import SAMPLE_RATE, to_power
from tests.support import AUDIO, ROOT, ffmpeg, run

EDGE_SAMPLES = SAMPLE_RATE // 10
LOUD = to_power(-10)


def edges(folder: str) -> None:
    """In loud speech, the true label has speech and the clip's outer 0.1 s is within 10 dB of its level."""
    model = streamseg.load_model("bdasvm")
    choices = {"labels='speech'": {"labels": "speech"}, "max_length_s=30": {"max_length_s": 30}}
    found = {name: [] for name in choices}
    for path in sorted(Path(folder).glob("programme-*.opus")):
        samples = read_samples(path)
        rows = (line.split() for line in path.with_suffix(".txt").read_text().splitlines())
        speech = [(float(start), float(end)) for start, end, label in rows if "speech" in label]
        for name, options in choices.items():
            for clip in streamseg.select(samples, sample_rate=SAMPLE_RATE, model=model, **options):
                part = samples[clip.start_sample : clip.end_sample]
                found[name].append(
                    [
                        edge.var() > LOUD * part.var() and any(start <= at < end for start, end in speech)
                        for at, edge in ((clip.start, part[:EDGE_SAMPLES]), (clip.end, part[-EDGE_SAMPLES:]))
                    ]
                )
    for name, clips in found.items():
        starts, ends = map(sum, zip(*clips, strict=True))
        print(f"{name}: of {len(clips)} clips, {starts} begin and {ends} end in loud speech")


def speed(minutes: str = "60") -> None:
    """All of the input is speech, so all of it is written. Each time is the least of three."""
    cut = "cut", "--max-length", 30
    commands = ("segment",), (*cut, "--rate", 16_000, "--mono"), cut
    with tempfile.TemporaryDirectory() as folder:
        for suffix in "mp3", "wav":
            ffmpeg("-i", AUDIO / "speech.opus", "-ar", 44_100, "-ac", 2, short := Path(folder, f"short.{suffix}"))
            path = Path(folder, f"long.{suffix}")
            ffmpeg("-stream_loop", -1, "-i", short, "-t", 60 * int(minutes), "-c", "copy", path)
            rounds = [[_cpu_s(*command, path) for command in commands] for _ in range(3)]
            times_s = list(map(min, zip(*rounds, strict=True)))
            for command, time_s in zip(commands, times_s, strict=True):
                print(suffix, *command, f"{time_s:.2f} s, {time_s / times_s[0]:.2f} times")


def _cpu_s(*arguments: object) -> float:
    with tempfile.TemporaryDirectory() as output:
        before_s = sum(os.times()[2:4])
        run(*arguments, "-o", output, check=True)
        return sum(os.times()[2:4]) - before_s


def whisper() -> None:
    (example,) = re.findall(r"(?s)```py\n(.*?)```", (ROOT / "docs" / "cutting.md").read_text(encoding="utf-8"))
    os.chdir(ROOT)
    with redirect_stdout(io.StringIO()) as transcript:
        exec(example, {})
    print(transcript.getvalue())
    assert len(transcript.getvalue().split()) > 20, "the demo holds half a minute of speech"


if __name__ == "__main__":
    {"edges": edges, "speed": speed, "whisper": whisper}[sys.argv[1]](*sys.argv[2:])
