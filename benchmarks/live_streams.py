"""How `streamseg serve` holds many 128 kb/s stereo streams, and what one costs beside the same audio in a file.

    python -m benchmarks.live_streams --streams 600 --seconds 600 [--kind mp3|aac|https|hls]

It needs ffmpeg, openssl and the `test` extra. The server is part of this script, on the daemon's machine.
`https` is MP3 over TLS, and `hls` is AAC in MPEG-TS segments of 6 s.

Lateness is measured without the daemon's clock. The server knows when it sent each sample, and the programme falls
silent at known moments, which ties each timeline's seconds to those samples. A label counts as written when its
`change` record can be read from the file, which includes this script's polling. Audio that was on air before a stream
was connected is left out. So that polling stays cheap, it covers a sample of the streams; gaps are counted in all.
"""

import argparse
import json
import os
import random
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack, suppress
from pathlib import Path

os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")

import numpy as np
import psutil

import streamseg
from benchmarks.radio_server import Mount, Programme, broadcasting
from streamseg.grid import DELAY_HOPS, HOPS_PER_S, SAMPLE_RATE
from streamseg.model import load_model
from streamseg.timeline.utc import parse_utc
from tests.daemon.harness import source, table, whole_lines
from tests.servers import MP3, certify, free_port, running
from tests.support import STREAMSEG, ffmpeg, stem

DECLARED_DELAY_S = (DELAY_HOPS + 1) / HOPS_PER_S
ALLOWED_S = 0.5
PARTS_S = {"speech": 6, "music": 6, "noise": 5}
SILENT_AT_S = sum(PARTS_S.values())
PERIOD_S = 20.03
"""Off the 100 ms grid, so that some silence begins close to the edge of a hop."""
ENCODER_DELAY_S = 1105 / 44_100
MOUNTS = 8
FOLLOWED_STREAMS = 64
FIRST_DATE = time.strftime("%Y-%m-%d", time.gmtime())
POLL_S = 0.025
SCRAPE_EVERY_S = 15
SEGMENT_S = 6
ON_AIR_BEFORE_S = 2 * SEGMENT_S
FILE_S = 1_200
BARE_MP3 = (*MP3, "-write_xing", 0, "-id3v2_version", 0)
ADTS = ("-c:a", "aac", "-aac_coder", "fast", "-b:a", "128k", "-ar", 44_100, "-f", "adts")
ENCODINGS = {"mp3": BARE_MP3, "https": BARE_MP3, "aac": ADTS, "hls": ADTS}


def encode(folder: Path, kind: str, seconds: float) -> Path:
    period = np.zeros(round(PERIOD_S * SAMPLE_RATE), np.float32)
    period[: SILENT_AT_S * SAMPLE_RATE] = np.concatenate([stem(name)[: s * SAMPLE_RATE] for name, s in PARTS_S.items()])
    np.tile(period, int(seconds / PERIOD_S) + 1).tofile(folder / "raw")
    legs = ("-af", "pan=stereo|c0=c0|c1=c0,adelay=0|2S")
    ffmpeg("-f", "f32le", "-ar", SAMPLE_RATE, "-i", folder / "raw", *legs, *ENCODINGS[kind], path := folder / "audio")
    if kind == "hls":
        segments = ("-hls_time", SEGMENT_S, "-hls_segment_filename", folder / "%05d.ts")
        ffmpeg("-i", path, "-c", "copy", *segments, folder / "unused.m3u8")
    return path


def file_cost_ms(path: Path, length_s: float, model_name: str) -> float:
    """CPU time for a second of the same audio in a long file, start-up apart."""
    model, copies = load_model(model_name), int(FILE_S / length_s) + 1
    (long := path.with_name("long")).write_bytes(path.read_bytes() * copies)
    streamseg.segment(stem("speech"), sample_rate=SAMPLE_RATE, model=model)
    began = time.process_time()
    streamseg.segment(long, model=model)
    return 1000 * (time.process_time() - began) / (copies * length_s)


def new_timelines(folder: Path) -> set[Path]:
    """Those of this run, without any earlier days that were put beside them."""
    return {path for path in folder.rglob("*.jsonl") if path.stem >= FIRST_DATE}


class Follower:
    """Reads one source's timeline as it grows, and notes when each record was first there."""

    def __init__(self, folder: Path, mount: Mount) -> None:
        self.folder, self.mount = folder, mount
        self.seen: list[tuple[float, dict]] = []
        self._files: dict = {}

    def find_files(self, stack: ExitStack) -> None:
        for path in new_timelines(self.folder) - self._files.keys():
            self._files[path] = stack.enter_context(path.open("rb", buffering=0)), bytearray()

    def read(self) -> None:
        for file, text in self._files.values():
            if more := file.read(1 << 20):
                text += more
                *lines, text[:] = text.split(b"\n")
                self.seen += [(time.monotonic(), json.loads(line)) for line in lines]

    def lateness_s(self) -> np.ndarray:
        """For each label, the time beyond the declared delay. Infinite if unknown."""
        changes = [(at, record["start"], record["label"]) for at, record in self.seen if record["type"] == "change"]
        origin = self.mount.origin
        # The run's second 0 in the programme, by each silence. The first change is only where the run joined in.
        zeros = [
            (at - origin - SILENT_AT_S) // PERIOD_S * PERIOD_S + SILENT_AT_S + ENCODER_DELAY_S - start
            for at, start, label in changes[1:]
            if label == "silence"
        ]
        if not zeros:
            return np.full(max(1, len(changes)), np.inf)
        # A silence is labelled from the next whole hop, so each answer is up to a hop early. One that is later than
        # that comes from a gap, or from a label that is a whole period late and would otherwise look punctual.
        zero = max(each for each in zeros if each <= min(zeros) + 1 / HOPS_PER_S)
        written, programme_s = np.array([(at, zero + start) for at, start, _ in changes]).T
        lateness = written - self.mount.sent_at(programme_s) - DECLARED_DELAY_S
        return lateness[origin + programme_s >= self.seen[0][0]]


def summary(lateness_s: np.ndarray) -> dict:
    percentiles = np.percentile(lateness_s, [0, 50, 99, 100], method="higher").round(3).tolist()
    share = {"share_within_half_a_second": round(float(np.mean(lateness_s <= ALLOWED_S)), 4)}
    return share | dict(zip(("least_s", "median_s", "p99_s", "most_s"), percentiles, strict=True))


def usage(daemon: psutil.Process) -> tuple[int, float, float, float, int]:
    """Resident bytes; CPU seconds of all its processes, of the main one and of this script; and the processes.

    Pages that they share count once for each.
    """
    resident, cpu_s, processes = 0, 0.0, [daemon, *daemon.children(recursive=True)]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            resident += process.memory_info().rss
            cpu_s += sum(process.cpu_times()[:4])
    return resident, cpu_s, sum(daemon.cpu_times()[:2]), time.process_time(), len(processes)


def scrape(port: int, stop: threading.Event) -> None:
    while not stop.wait(SCRAPE_EVERY_S):
        urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60).read()


def measure(streams: int, seconds: int, kind: str, model: str, folder: Path, stack: ExitStack, client=scrape) -> dict:
    """`client` uses the daemon's HTTP port meanwhile, from a thread."""
    programme = Programme(path := encode(folder, kind, ON_AIR_BEFORE_S + seconds + 2 * PERIOD_S), SEGMENT_S)
    file_ms = file_cost_ms(path, programme.length_s, model)
    ca_file, tls = certify(folder / "tls") if kind == "https" else (None, None)
    mounts = [Mount(programme, time.monotonic() - ON_AIR_BEFORE_S - PERIOD_S * n / MOUNTS) for n in range(MOUNTS)]
    url, port, stop = stack.enter_context(broadcasting(mounts, tls)), free_port(), threading.Event()
    stack.callback(stop.set)
    threading.Thread(target=client, args=(port, stop), daemon=True).start()

    name, keys = "/live.m3u8" * (kind == "hls"), {"model": model} | ({"ca_file": ca_file} if ca_file else {})
    choices = random.Random(0)
    chosen = [choices.randrange(MOUNTS) for _ in range(streams)]
    sources = (source(f"s{number}", f"{url}/{mount}{name}", **keys) for number, mount in enumerate(chosen))
    (config := folder / "streamseg.toml").write_text(table("[http]", listen=f"127.0.0.1:{port}") + "".join(sources))
    followed = choices.sample(range(streams), min(streams, FOLLOWED_STREAMS))
    followers = [Follower(folder / "timelines" / f"s{number}", mounts[chosen[number]]) for number in followed]
    log = stack.enter_context((folder / "log").open("w"))
    process = stack.enter_context(running(*STREAMSEG, "serve", "--config", config, stderr=log))
    daemon, began, samples = psutil.Process(process.pid), time.monotonic(), []
    while (now := time.monotonic()) < began + seconds:
        if process.poll() is not None:
            raise SystemExit(f"the daemon ended:\n{(folder / 'log').read_text()}")
        if not samples or now > samples[-1][0] + 2:
            samples.append((now, *usage(daemon)))
            for follower in followers:
                follower.find_files(stack)
        for follower in followers:
            follower.read()
        time.sleep(POLL_S)
    lateness = np.concatenate([follower.lateness_s() for follower in followers])

    stopping, stopping_utc = time.monotonic(), time.time()
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(60)
    stop_s = time.monotonic() - stopping
    records = [record for path in new_timelines(folder) for record in whole_lines(path)]
    warnings = [line["message"] for line in whole_lines(folder / "log") if line["level"] != "info"]
    gaps = [record for record in records if record["type"] == "gap"]
    labelled_s = sum(record["end"] - record["start"] for record in records if record["type"] == "span")
    times, resident, *cpu_s, processes = np.array(samples).T
    half = len(times) // 2
    cores, main_cores, our_cores = ((each[-1] - each[half]) / (times[-1] - times[half]) for each in cpu_s)
    # A daemon that has fallen behind spends less on each second of the clock, and would look cheap.
    ends_utc = [parse_utc(record["end_utc"]) for record in records if record["type"] == "end"]
    behind_s = stopping_utc - min(ends_utc, default=0) - 2 * SEGMENT_S * (kind == "hls")
    live_ms, kept_up = 1000 * cores / streams, not gaps and len(ends_utc) == streams and behind_s < 2
    return {
        "kind": kind,
        "streams": streams,
        "seconds": seconds,
        "model": model,
        "labelled_s_per_stream": round(labelled_s / streams, 1),
        "gaps": Counter(gap["reason"] for gap in gaps),
        "gap_s": round(sum(gap["end"] - gap["start"] for gap in gaps), 1),
        "labels": len(lateness),
        "after_arrival": None if kind == "hls" else summary(lateness),  # HLS waits for whole segments.
        "cores_used_in_second_half": round(cores, 3),
        "of_which_main_process": round(main_cores, 3),
        "cores_used_by_this_script": round(our_cores, 3),
        "live_ms_per_s": round(live_ms, 2) if kept_up else None,
        "file_ms_per_s": round(file_ms, 2),
        "live_to_file": round(live_ms / file_ms, 2) if kept_up else None,
        "peak_resident_mb": round(resident.max() / 1e6),
        "processes": int(processes.max()),
        "first_warnings": warnings[:5],
        "stop_s": round(stop_s, 2),
        "exit_status": process.returncode,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, default=600, choices=range(1, 2001), metavar="1..2000")
    parser.add_argument("--seconds", type=int, default=600, choices=range(30, 3601), metavar="30..3600")
    parser.add_argument("--kind", default="mp3", choices=ENCODINGS)
    parser.add_argument("--model", default="bdasvm", help="A shipped model's name, or an absolute path.")
    options = parser.parse_args()
    files = psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1]
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (min(files, 16_384), files))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        print(json.dumps(measure(**vars(options), folder=Path(folder), stack=stack), indent=2))


if __name__ == "__main__":
    main()
