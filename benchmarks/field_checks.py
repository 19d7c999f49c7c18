"""Two measures on the field recordings that timelines' labels alone do not give. `benchmarks.compare` prints them."""

import csv

import numpy as np

import streamseg

RIGHT = {
    "speech_only": {"speech", "speech_noise"},
    "music_only": {"music"},
    "with_music": {"music", "speech_music"},
    "neither": {"noise", "silence"},
}
SURE = 0.9
LONGEST_WORD_CLIP_S = 3


def check(folder, name):
    model = streamseg.load_model(name)
    kept, scored_s, sure_s, right_s = [], 0, 0, 0
    with (folder / "truth.tsv").open(encoding="utf-8") as rows:
        for row in csv.DictReader(rows, delimiter="\t"):
            path = folder / f"{row['name']}.opus"
            starts, ends = np.array([stretch.split("-") for stretch in row["scored"].split()], float).T
            scored_s += (ends - starts).sum()
            for span in streamseg.segment(path, model=model):
                if span.confidence >= SURE:
                    overlap_s = np.maximum(np.minimum(ends, span.end) - np.maximum(starts, span.start), 0).sum()
                    sure_s += overlap_s
                    right_s += overlap_s * (span.label in RIGHT[row["truth"]])
            if row["kind"] == "single_words":
                clips = [one for one in streamseg.select(path, model=model) if one.duration < LONGEST_WORD_CLIP_S]
                kept += [
                    any(one.start <= a and b <= one.end for one in clips) for a, b in zip(starts, ends, strict=True)
                ]
    return (
        f"cut keeps {np.mean(kept):.1%} of single words; {sure_s / scored_s:.1%} of the time has a confidence of "
        f"{SURE} or more, and {right_s / max(sure_s, 1):.1%} of that is right"
    )
