"""What many tests need: the bundled audio, the real command, and outside programs."""

import json
import shutil
import subprocess
import sys
from functools import cache
from pathlib import Path

import numpy as np
import pytest

from streamseg.audio.file import read_samples
from streamseg.features.stage import new_state
from streamseg.grid import HOP_SAMPLES

ROOT = Path(__file__).parents[1]
AUDIO = ROOT / "tests" / "audio"
CLIP = ROOT / "demo" / "clip.opus"
CLIP_LABELS = CLIP.with_suffix(".txt")
STREAMSEG = [sys.executable, "-m", "streamseg"]


@cache
def stem(name):
    """40 s of `speech`, `music` or `noise`, or the 50 s `clip`, as read-only 16 kHz samples."""
    samples = read_samples(CLIP if name == "clip" else AUDIO / f"{name}.opus")
    samples.flags.writeable = False
    return samples


def extract(features, samples, *, block_hops=256):
    """The vectors of a batch of whole clips `(clips, samples)`, pushed in blocks. Row `h` describes hop `h`."""
    hops = -(-samples.shape[1] // HOP_SAMPLES) + features.lookahead_hops
    padded = np.pad(samples, ((0, 0), (0, hops * HOP_SAMPLES - samples.shape[1])))
    state = new_state(features.state_shapes, len(samples))
    step = block_hops * HOP_SAMPLES
    blocks = [features(padded[:, at : at + step], state) for at in range(0, padded.shape[1], step)]
    return np.concatenate(blocks, axis=1)[:, features.lookahead_hops :]


def need(program):
    """The path of an outside program. Without it the test is skipped, which fails in CI."""
    return shutil.which(program) or pytest.skip(f"{program} is not installed")


def ffmpeg(*arguments):
    subprocess.run([need("ffmpeg"), "-nostdin", "-v", "error", "-y", *map(str, arguments)], check=True)


def run(*arguments, **options):
    """Run the real command, and hold it to never showing a traceback."""
    options = {"capture_output": True, "text": True, "timeout": 300} | options
    result = subprocess.run([*STREAMSEG, *map(str, arguments)], **options)
    assert "Traceback" not in str(result.stderr), result.stderr
    return result


def records(text):
    return [json.loads(line) for line in text.splitlines()]


def cells(stretches):
    """The label of each 100 ms, from `Span`s and `Gap`s or from their records."""
    found = []
    for stretch in stretches:
        record = stretch if isinstance(stretch, dict) else stretch.record("")
        if record["type"] in ("span", "gap"):
            found += [record.get("label", "gap")] * (round(record["end"] * 10) - len(found))
    return found


def agreement(one, other):
    """The share of time on which two timelines give the same label."""
    one, other = cells(one), cells(other)
    return np.sum([a == b for a, b in zip(one, other, strict=False)]) / max(len(one), len(other))
