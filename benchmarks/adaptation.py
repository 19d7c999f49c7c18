"""What ten corrected minutes gain on a channel that is degraded on purpose.

    python benchmarks/adaptation.py MANIFEST FOLDER [BACKEND...]

A labelled ten-minute show is mixed from the stem MANIFEST, and `streamseg train` hears it through each channel (this
needs ffmpeg). The recordings with label files in FOLDER are only scored, through the same channel and clean.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.io import wavfile

from streamseg.audio.file import read_samples
from streamseg.evaluation.folders import find_audio, find_label_files
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE
from streamseg.timeline.labels import CLASSES
from streamseg.training.stems import read_manifest

CORRECTED_S, EXCERPT_S = 600, 10
SQUEEZE = "acompressor=threshold=0.03:ratio=8:attack=3:release=120:makeup=4"
CHANNELS = {
    "clean": "anull",
    # A distant AM transmitter: a narrow band, heavy compression, hiss, mains buzz and a whistle.
    "am": f"highpass=200,lowpass=3500,lowpass=3500,{SQUEEZE},"
    "aeval='val(0)+0.02*(random(0)-0.5)+0.004*(mod(100*t,1)-0.5)+0.003*sin(2*PI*2200*t)'",
    # A line with a ground loop, whose buzz is about 15 dB under the programme.
    "buzz": "aeval='val(0)+0.035*(mod(50*t,1)-0.5)'",
    # A loudspeaker heard through a microphone in a hard room, and overdriven.
    "room": f"highpass=300,equalizer=1200:g=10,aecho=1:0.5:23|41|67|113|179|271:0.7|0.6|0.5|0.4|0.3|0.2,{SQUEEZE},"
    "volume=4,asoftclip=tanh,volume=0.25",
}


def streamseg(*arguments):
    command = [sys.executable, "-m", "streamseg", *map(str, arguments)]
    return subprocess.run(command, check=True, stdout=subprocess.PIPE, text=True).stdout


def write_show(manifest, path):
    """Excerpts of each class in turn, with beds 6 to 18 dB under the voice."""
    rng = np.random.default_rng(0)
    stems = [stem for stem in read_manifest(manifest) if not stem.held_out]

    def sound(kind, level_db):
        choices, samples = [stem.path for stem in stems if stem.kind == kind], np.zeros(0)
        while len(samples) < EXCERPT_S * SAMPLE_RATE:
            hops = read_samples(rng.choice(choices))
            hops = hops[: len(hops) // HOP_SAMPLES * HOP_SAMPLES].reshape(-1, HOP_SAMPLES)
            loud = np.flatnonzero(hops.std(axis=1) > 0.1 * hops.std())
            samples = np.append(samples, hops[loud[0] : loud[-1] + 1] / hops.std())
        at = rng.integers(len(samples) - EXCERPT_S * SAMPLE_RATE + 1)
        return samples[at : at + EXCERPT_S * SAMPLE_RATE] * 10 ** (level_db / 20)

    labels = CLASSES * (CORRECTED_S // EXCERPT_S // len(CLASSES))
    parts = [
        sum(sound(kind, -24 - bed * rng.uniform(6, 18)) for bed, kind in enumerate(label.split("_")))
        for label in labels
    ]
    wavfile.write(path, SAMPLE_RATE, np.concatenate(parts).astype(np.float32))
    rows = (f"{at * EXCERPT_S}\t{(at + 1) * EXCERPT_S}\t{label}\n" for at, label in enumerate(labels))
    path.with_suffix(".txt").write_text("".join(rows))


def degrade(source, channel, folder):
    folder.mkdir(parents=True)
    for audio, labels in find_label_files(find_audio([source])).items():
        filters = f"aformat=channel_layouts=mono,aresample=16000,{CHANNELS[channel]}"
        target = folder / f"{audio.stem}.wav"
        subprocess.run(["ffmpeg", "-nostdin", "-v", "error", "-i", audio, "-af", filters, target], check=True)
        shutil.copyfile(labels, target.with_suffix(labels.suffix))


def main(manifest, folder, backends, scratch):
    write_show(manifest, scratch / "show.wav")
    for channel in CHANNELS:
        degrade(scratch / "show.wav", channel, scratch / channel / "train")
        degrade(folder, channel, scratch / channel / "test")

    def recall(model, channel):
        scores = json.loads(streamseg("evaluate", scratch / channel / "test", "--model", model, "--format", "json"))
        return f"{100 * scores['mean_recall']:.1f}"

    for backend in backends:
        for channel in CHANNELS:
            model = scratch / "adapted.model"
            streamseg("train", scratch / channel / "train", "--backend", backend, "-o", model)
            print(
                f"{backend:7}{channel:6} mean recall: shipped {recall(backend, channel)}, "
                f"adapted {recall(model, channel)}; adapted, on clean audio {recall(model, 'clean')}",
                flush=True,
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:] or ["bdasvm", "ape"], Path(scratch))
