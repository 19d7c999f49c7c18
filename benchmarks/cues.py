"""How many cues are right to within 2 s, on programmes made of whole songs with talk between and over them.

python -m benchmarks.cues MUSIC_FOLDER SPEECH_FOLDER [--model NAME] [--seed N]

A song lasts from its first to its last 100 ms that is within 30 dB of its mean level. Each programme's titles are off
by a lag of its own, from 3 s early to 6 s late, and each title by up to 1.5 s more.
"""

import argparse
from collections import Counter
from datetime import UTC
from pathlib import Path
from typing import NamedTuple

import numpy as np

import streamseg
from streamseg.audio.file import read_samples
from streamseg.audio.find import find_inputs
from streamseg.cli.cues import MIN_LENGTH_S
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE
from streamseg.options import DEFAULT_MODEL
from streamseg.reports.cues import find_cues
from streamseg.reports.periods import Days
from streamseg.timeline.records import StartRecord, TitleRecord
from streamseg.timeline.table import to_timelines
from streamseg.timeline.writer import RunWriter

SHORTEST_SONG_S = 60
SONGS_PER_PROGRAMME = 16
TOLERANCE_S = 2.0
SEGUE_SHARE = 0.3
"""Of the songs, those that follow another with no talk between."""


class Song(NamedTuple):
    start: float
    end: float
    title: str
    after_song: bool


def levelled(samples):
    """At -23 dBFS, without the silence at its ends."""
    power = np.square(samples[: len(samples) // HOP_SAMPLES * HOP_SAMPLES]).reshape(-1, HOP_SAMPLES).mean(axis=1)
    heard = (power >= power.mean() / 1000).nonzero()[0]
    return samples[heard[0] * HOP_SAMPLES : (heard[-1] + 1) * HOP_SAMPLES] * 0.07 / np.sqrt(power[heard].mean() + 1e-12)


def talk(voices, seconds, rng):
    parts = []
    while sum(map(len, parts)) < seconds * SAMPLE_RATE:
        parts += [levelled(read_samples(rng.choice(voices))), np.zeros(int(rng.uniform(0.1, 0.5) * SAMPLE_RATE), "f4")]
    return np.concatenate(parts)[: int(seconds * SAMPLE_RATE)]


def talked_over(song, voices, rng):
    """With talk over 40% of openings, 20% of middles and 30% of endings, and the song 8 to 18 dB down."""
    for place, share in ((0.0, 0.4), (rng.uniform(0.3, 0.7), 0.2), (1.0, 0.3)):
        if rng.random() < share:
            voice = talk(voices, rng.uniform(4, 15), rng)
            first = int(place * (len(song) - len(voice)))
            knees = first + np.array([-0.5 * SAMPLE_RATE, 0, len(voice), len(voice) + 0.5 * SAMPLE_RATE])
            under = 10 ** (-rng.uniform(8, 18) / 20)
            song = song * np.interp(np.arange(len(song)), knees, [1, under, under, 1]).astype("f4")
            song[first : first + len(voice)] += voice
    return song


def programme(songs, voices, model, rng):
    """The spans of the programme, and the songs in it."""
    segmenter, spans, truth, at = streamseg.Segmenter(model=model), [], [], 0.0
    for title, samples in songs:
        segue = bool(truth) and rng.random() < SEGUE_SHARE
        before = (
            np.zeros(int(rng.uniform(0, 2) * SAMPLE_RATE), "f4") if segue else talk(voices, rng.uniform(10, 45), rng)
        )
        spans += segmenter.push(before) + segmenter.push(talked_over(samples, voices, rng))
        start = at + len(before) / SAMPLE_RATE
        truth.append(Song(start, at := start + len(samples) / SAMPLE_RATE, title, segue))
    return spans + segmenter.push(talk(voices, 20, rng)) + segmenter.finish(), truth


def score(spans, truth, rng):
    lag_s, writer, counts = rng.uniform(-3, 6), RunWriter(StartRecord("fm1", start_utc=0.0)), Counter()
    records = [record for span in spans for record in writer.write(span)]
    titles = [TitleRecord("fm1", 0, song.title, song.start + lag_s + rng.uniform(-1.5, 1.5)) for song in truth]
    for kind, extra in (("with titles", titles), ("without titles", [])):
        cues = find_cues(to_timelines(records + extra)[0], Days(UTC), MIN_LENGTH_S)
        counts[kind, "cues"] += len(cues)
        for song, following in zip(truth, [*truth[1:], None], strict=True):
            named = [cue for cue in cues if cue.title == song.title or not extra]
            starts = [cue for cue in named if abs(cue.start - song.start) <= TOLERANCE_S]
            right = any(abs(cue.end - song.end) <= TOLERANCE_S for cue in starts)
            between = "next to a song" if song.after_song or (following and following.after_song) else "between talk"
            counts.update({(kind, "songs"): 1, (kind, "right"): right, (kind, "right start"): bool(starts)})
            counts.update({(kind, between): 1, (kind, f"right {between}"): right})
    return counts


def programmes(music, speech, model, rng):
    voices, paths = ([entry.path for entry in find_inputs([folder], print)] for folder in (speech, music))
    whole = ((str(path), read_samples(path)) for path in rng.permutation(paths))
    songs = [(title, levelled(samples)) for title, samples in whole if len(samples) >= SHORTEST_SONG_S * SAMPLE_RATE]
    for first in range(0, len(songs), SONGS_PER_PROGRAMME):
        yield programme(songs[first : first + SONGS_PER_PROGRAMME], voices, model, rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("music", type=Path)
    parser.add_argument("speech", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--seed", type=int, nargs="+", default=[1, 2])
    arguments, counts = parser.parse_args(), Counter()
    for rng in map(np.random.default_rng, arguments.seed):
        for spans, truth in programmes(arguments.music, arguments.speech, streamseg.load_model(arguments.model), rng):
            counts.update(score(spans, truth, rng))
    for kind in ("with titles", "without titles"):
        songs, right = counts[kind, "songs"], counts[kind, "right"]
        print(f"{kind}: {right} of {songs} songs are right ({right / songs:.1%}), in {counts[kind, 'cues']} cues")
        print(f"  {counts[kind, 'right start']} have the right start")
        for between in ("between talk", "next to a song"):
            print(f"  {between}: {counts[kind, f'right {between}']} of {counts[kind, between]}")


if __name__ == "__main__":
    main()
