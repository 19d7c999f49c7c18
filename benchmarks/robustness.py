"""How many labels survive a change of level or coding, and what test signals are called.

python -m benchmarks.robustness AUDIO... [--model NAME]
"""

import argparse
import tempfile
from collections import Counter
from pathlib import Path

import numpy as np

import streamseg
from tests.support import cells, ffmpeg

COPIES = {
    "12 dB quieter": "-af volume=-12dB -ar 16000 -f wav",
    "12 dB louder, as floats": "-af volume=12dB -ar 16000 -c:a pcm_f32le -f wav",
    "MP3, 128 kb/s": "-ar 44100 -ac 2 -b:a 128k -compression_level 7 -f mp3",
    "telephone, 8 kHz A-law, 300-3400 Hz": "-af highpass=300,lowpass=3400 -ar 8000 -c:a pcm_alaw -f wav",
}
SIGNALS = {
    "1 kHz tone, -18 dBFS": "aevalsrc=0.126*sin(2*PI*1000*t)",
    "440 Hz tone, -6 dBFS": "aevalsrc=0.5*sin(2*PI*440*t)",
    "50 Hz hum": "aevalsrc=0.05*sin(2*PI*50*t)+0.02*sin(2*PI*150*t)+0.01*sin(2*PI*250*t)",
    "60 Hz buzz": "aevalsrc=0.05*(mod(60*t\\,1)-0.5)",
    "white hiss": "anoisesrc=c=white:a=0.2:seed=1",
    "faint pink hiss": "anoisesrc=c=pink:a=0.02:seed=1",
}


def report(paths, model):
    originals = [cells(streamseg.segment(path, model=model)) for path in paths]
    with tempfile.TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        for name, options in COPIES.items():
            kept = []
            for path, original in zip(paths, originals, strict=True):
                ffmpeg("-i", path, *options.split(), copy)
                kept += [a == b for a, b in zip(original, cells(streamseg.segment(copy, model=model)), strict=False)]
            print(f"{name:38} keeps {np.mean(kept):.1%}")
        for name, source in SIGNALS.items():
            ffmpeg("-f", "lavfi", "-i", source, "-t", 60, "-f", "wav", copy)
            counts = Counter(cells(streamseg.segment(copy, model=model)))
            print(
                f"{name:38} is", ", ".join(f"{label} {count / counts.total():.1%}" for label, count in counts.items())
            )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("audio", nargs="+", type=Path)
    parser.add_argument("--model", default="bdasvm")
    arguments = parser.parse_args()
    report(arguments.audio, streamseg.load_model(arguments.model))
