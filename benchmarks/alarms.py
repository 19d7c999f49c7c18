"""How near healthy recordings come to the `stuck` and `clipping` alarms, and what watching a source costs.

python benchmarks/alarms.py FILE...
"""

import random
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from streamseg.audio.file import read_samples
from streamseg.daemon.alarms.recorder import ClipRecorder
from streamseg.daemon.alarms.rules import Alarms, Rule
from streamseg.daemon.alarms.waveform import WaveformChecks
from streamseg.grid import HOP_SAMPLES, SAMPLE_RATE, Audio

CONDITIONS = ("stuck", "clipping")
NEVER = {name: Rule({name: 1e6}, 10) for name in CONDITIONS}
BLOCK_SAMPLES = 2 * HOP_SAMPLES


def main(paths):
    random.seed(0)
    longest, cpu_s, audio_s = {name: Counter() for name in CONDITIONS}, Counter(), 0.0
    for path in paths:
        samples = read_samples(Path(path))
        parts = np.split(samples, range(BLOCK_SAMPLES, len(samples), BLOCK_SAMPLES))
        blocks = [(Audio.from_mono(part), (n + 1) * BLOCK_SAMPLES / SAMPLE_RATE) for n, part in enumerate(parts)]
        audio_s += len(samples) / SAMPLE_RATE
        for name in CONDITIONS:
            # An alarm for each 2 s: the longest one that trips is how long the condition seemed to hold.
            rules = {str(seconds): Rule({name: seconds}, 10) for seconds in range(2, 62, 2)}
            alarms, checks = Alarms("", rules, {}), WaveformChecks({name: NEVER[name]})
            for block, end_s in blocks:
                checks.add(alarms, block, end_s)
            checks.flush(alarms)
            longest[name][Path(path).stem] = max((int(record.alarm) for record in alarms.take(0)), default=0)
        if len(samples) > 300 * SAMPLE_RATE:  # A short file would have more than its share of searches.
            cpu_s["audio"] += len(samples) / SAMPLE_RATE
            cpu_s.update(costs(blocks))
    print(f"{len(paths)} files, {audio_s / 3600:.1f} h")
    for name in CONDITIONS:
        print(f"longest seeming {name}, in s:", longest[name].most_common(4))
    for name in cpu_s.keys() - {"audio"}:
        print(f"{name}: {1000 * cpu_s[name] / cpu_s['audio']:.3f} ms of CPU for each second of audio")


def costs(blocks):
    alarms, checks, recorder = Alarms("", NEVER, {}), WaveformChecks(NEVER), ClipRecorder(Path(), print)
    began = time.process_time()
    for block, end_s in blocks:
        checks.add(alarms, block, end_s)
    checked = time.process_time()
    for block, end_s in blocks:
        recorder.add(block.samples, end_s)
        recorder.trim(())
    return {"stuck and clipping": checked - began, "clips": time.process_time() - checked}


if __name__ == "__main__":
    main(sys.argv[1:])
