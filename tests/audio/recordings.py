"""Makes recordings in many formats, and reads back what the sources make of them."""

import os
import threading
import wave

import numpy as np
from scipy.signal import correlate

from streamseg.grid import SAMPLE_RATE, Audio, Missing
from tests.support import CLIP, ffmpeg


def encode(path, *options, seconds=20):
    """The start of the demo clip, by default as 44.1 kHz stereo."""
    ffmpeg(
        "-i",
        CLIP,
        "-t",
        seconds,
        "-ar",
        48_000 if "opus" in f"{path.name}{options}" else 44_100,
        "-ac",
        2,
        *options,
        path,
    )
    return path


def write_wav(path, samples, rate=SAMPLE_RATE):
    """`(samples,)` or `(samples, channels)` as 16-bit PCM."""
    with wave.open(str(path), "wb") as file:
        file.setparams((samples.shape[1] if samples.ndim == 2 else 1, 2, rate, 0, "NONE", ""))
        file.writeframes(np.clip(np.round(samples * 32768), -32768, 32767).astype("<i2").tobytes())
    return path


def damage(path, kind="zeros", start=0.4, share=0.15):
    """A copy with some of its bytes overwritten."""
    data = bytearray(path.read_bytes())
    first, count = int(len(data) * start), int(len(data) * share)
    data[first : first + count] = bytes(count) if kind == "zeros" else np.random.default_rng(0).bytes(count)
    copy = path.with_stem(f"{path.stem}-{kind}")
    copy.write_bytes(data)
    return copy


def piped(path, data):
    """A named pipe that gives the bytes."""
    os.mkfifo(path)
    threading.Thread(target=path.write_bytes, args=(data,), daemon=True).start()
    return path


def lay_out(blocks):
    """The samples, with zeros for what is missing, and each gap's start and length in seconds."""
    parts, gaps = [np.zeros(0, np.float32)], []
    for block in blocks:
        if isinstance(block, Missing):
            gaps.append((sum(map(len, parts)) / SAMPLE_RATE, block.sample_count / SAMPLE_RATE))
        parts.append(block.samples if isinstance(block, Audio) else np.zeros(block.sample_count, np.float32))
    return np.concatenate(parts), gaps


def position_s(samples, excerpt):
    """Where in `samples` the excerpt fits best."""
    energy = correlate(np.square(samples, dtype=np.float64), np.ones(len(excerpt)), "valid")
    return (correlate(samples, excerpt, "valid") / np.sqrt(energy + 1e-6)).argmax() / SAMPLE_RATE
