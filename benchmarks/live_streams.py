"""How `streamseg serve` holds many 128 kb/s stereo MP3 streams from an Icecast on loopback.

    python -m benchmarks.live_streams --streams 300 --seconds 600

It needs icecast2, ffmpeg and the `test` extra. Icecast and this script share the machine with the daemon.

Lateness is measured without the daemon's clock. This script is Icecast's source and one of its listeners, so it knows
when each sample was sent and when it arrived. The programme falls silent at known moments, which ties each timeline's
seconds to those samples. A label counts as written when its `change` record can be read from the file.
`after_arrival` is the daemon's own lateness; `after_sending` adds Icecast's buffering. Both include this script's
polling. Audio that was sent before a stream was connected is left out.
"""

import argparse
import json
import socket
import subprocess
import tempfile
import threading
import time
import urllib.request
from collections import Counter
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path

import numpy as np
import psutil

from streamseg.grid import DELAY_HOPS, HOPS_PER_S, SAMPLE_RATE
from tests.daemon.harness import source, table, whole_lines
from tests.servers import MP3, MP3_BYTES_PER_S, basic, free_port, icecast, running, wait_for
from tests.support import STREAMSEG, ffmpeg, stem

DECLARED_DELAY_S = (DELAY_HOPS + 1) / HOPS_PER_S
ALLOWED_S = 0.5
PARTS_S = {"speech": 6, "music": 6, "noise": 5}
SILENT_AT_S = sum(PARTS_S.values())
PERIOD_S = 20.03
"""Off the 100 ms grid, so that some silence begins close to the edge of a hop."""
ENCODER_DELAY_S = 1105 / 44_100
MOUNTS = 8
BURST_S = 5
POLL_S = 0.025
SCRAPE_EVERY_S = 15


def programme(folder: Path, seconds: float) -> bytes:
    period = np.zeros(round(PERIOD_S * SAMPLE_RATE), np.float32)
    period[: SILENT_AT_S * SAMPLE_RATE] = np.concatenate([stem(name)[: s * SAMPLE_RATE] for name, s in PARTS_S.items()])
    np.tile(period, int(seconds / PERIOD_S) + 1).tofile(folder / "raw")
    legs = ("-af", "pan=stereo|c0=c0|c1=c0,adelay=0|2S")
    bare = ("-write_xing", 0, "-id3v2_version", 0)
    ffmpeg("-f", "f32le", "-ar", SAMPLE_RATE, "-i", folder / "raw", *legs, *MP3, *bare, folder / "mp3")
    return (folder / "mp3").read_bytes()


def broadcast(port: int, audio: bytes, origins: list[float], stop: threading.Event) -> None:
    """On mount `n`, second `s` of the programme leaves at `origins[n] + s` on the monotonic clock, and no sooner."""
    with ExitStack() as stack:
        mounts = [stack.enter_context(socket.create_connection(("127.0.0.1", port))) for _ in origins]
        for number, mount in enumerate(mounts):
            mount.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            head = f"Authorization: {basic('source', 'secret')}\r\nContent-Type: audio/mpeg"
            mount.sendall(f"PUT /{number} HTTP/1.0\r\n{head}\r\n\r\n".encode())
            mount.recv(1000)
        sent = [int((time.monotonic() - origin - BURST_S) * MP3_BYTES_PER_S) for origin in origins]
        while not stop.wait(POLL_S):
            for number, mount in enumerate(mounts):
                due = int((time.monotonic() - origins[number]) * MP3_BYTES_PER_S)
                mount.sendall(audio[sent[number] : due])
                sent[number] = due


class Mount:
    """Listens beside the daemon, and notes when each byte arrives."""

    def __init__(self, port: int, number: int, origin: float, audio: bytes, stop: threading.Event) -> None:
        self.origin, self._audio, self._heard, self._arrivals = origin, audio, bytearray(), []
        threading.Thread(target=self._listen, args=(port, number, stop), daemon=True).start()

    def arrival(self, programme_s: np.ndarray) -> np.ndarray:
        sizes, times = np.array(self._arrivals[:]).T
        return times[np.searchsorted(sizes, programme_s * MP3_BYTES_PER_S - self._offset).clip(max=len(times) - 1)]

    @cached_property
    def _offset(self) -> int:
        body = self._heard.index(b"\r\n\r\n") + 4
        return self._audio.index(self._heard[body : body + 20 * MP3_BYTES_PER_S]) - body

    def _listen(self, port: int, number: int, stop: threading.Event) -> None:
        with socket.create_connection(("127.0.0.1", port)) as listener:
            listener.sendall(f"GET /{number} HTTP/1.0\r\n\r\n".encode())
            while not stop.is_set() and (more := listener.recv(1 << 16)):
                self._heard += more
                self._arrivals.append((len(self._heard), time.monotonic()))


class Follower:
    """Reads one source's timeline as it grows, and notes when each record was first there."""

    def __init__(self, folder: Path, mount: Mount) -> None:
        self.folder, self.mount = folder, mount
        self.seen: list[tuple[float, dict]] = []
        self._files: dict = {}

    def find_files(self, stack: ExitStack) -> None:
        for path in set(self.folder.glob("*.jsonl")) - self._files.keys():
            self._files[path] = stack.enter_context(path.open("rb", buffering=0)), bytearray()

    def read(self) -> None:
        for file, text in self._files.values():
            if more := file.read(1 << 20):
                text += more
                *lines, text[:] = text.split(b"\n")
                self.seen += [(time.monotonic(), json.loads(line)) for line in lines]

    def lateness_s(self) -> np.ndarray:
        """`(2, labels)`: the time beyond the declared delay, after arrival and after sending. Infinite if unknown."""
        changes = [(at, record["start"], record["label"]) for at, record in self.seen if record["type"] == "change"]
        origin = self.mount.origin
        # The run's second 0 in the programme, by each silence. The first change is only where the run joined in.
        zeros = [
            (at - origin - SILENT_AT_S) // PERIOD_S * PERIOD_S + SILENT_AT_S + ENCODER_DELAY_S - start
            for at, start, label in changes[1:]
            if label == "silence"
        ]
        if not zeros:
            return np.full((2, max(1, len(changes))), np.inf)
        # A silence is labelled from the next whole hop, so each answer is up to a hop early. One that is later than
        # that comes from a gap, or from a label that is a whole period late and would otherwise look punctual.
        zero = max(each for each in zeros if each <= min(zeros) + 1 / HOPS_PER_S)
        written, programme_s = np.array([(at, zero + start) for at, start, _ in changes]).T
        lateness = written - np.stack((self.mount.arrival(programme_s), origin + programme_s)) - DECLARED_DELAY_S
        return lateness[:, origin + programme_s >= self.seen[0][0]]


def summary(lateness_s: np.ndarray) -> dict:
    percentiles = np.percentile(lateness_s, [0, 50, 99, 100], method="higher").round(3).tolist()
    share = {"share_within_half_a_second": round(float(np.mean(lateness_s <= ALLOWED_S)), 4)}
    return share | dict(zip(("least_s", "median_s", "p99_s", "most_s"), percentiles, strict=True))


def usage(daemon: psutil.Process) -> tuple[int, float, int]:
    """Resident bytes, CPU seconds and the number of processes. Pages that they share count once for each."""
    resident, cpu_s, processes = 0, 0.0, [daemon, *daemon.children(recursive=True)]
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            resident += process.memory_info().rss
            cpu_s += sum(process.cpu_times()[:4])
    return resident, cpu_s, len(processes)


def scrape(port: int, stop: threading.Event) -> None:
    while not stop.wait(SCRAPE_EVERY_S):
        urllib.request.urlopen(f"http://127.0.0.1:{port}/metrics", timeout=60).read()


def measure(streams: int, seconds: int, model: str, folder: Path, stack: ExitStack) -> dict:
    audio = programme(folder, seconds + 3 * PERIOD_S)
    server, port, stop = stack.enter_context(icecast(streams + 50)), free_port(), threading.Event()
    origins = [time.monotonic() - BURST_S - PERIOD_S * number / MOUNTS for number in range(MOUNTS)]
    stack.callback(stop.set)
    threading.Thread(target=broadcast, args=(server.port, audio, origins, stop), daemon=True).start()
    threading.Thread(target=scrape, args=(port, stop), daemon=True).start()
    wait_for(lambda: server.admin("stats").count("<listenurl>") == MOUNTS, 10)
    time.sleep(1)  # For Icecast to read the audio of its opening burst.
    mounts = [Mount(server.port, number, origin, audio, stop) for number, origin in enumerate(origins)]

    sources = (source(f"s{number}", server.url(number % MOUNTS), model=model) for number in range(streams))
    (config := folder / "streamseg.toml").write_text(table("[http]", listen=f"127.0.0.1:{port}") + "".join(sources))
    followers = [Follower(folder / "timelines" / f"s{number}", mounts[number % MOUNTS]) for number in range(streams)]
    log = stack.enter_context((folder / "log").open("w"))
    process = stack.enter_context(running(*STREAMSEG, "serve", "--config", config, stderr=log))
    daemon, began, samples = psutil.Process(process.pid), time.monotonic(), []
    while (now := time.monotonic()) < began + seconds:
        if process.poll() is not None:
            raise SystemExit(f"the daemon ended:\n{(folder / 'log').read_text()}")
        if not samples or now > samples[-1][0] + 1:
            samples.append((now, *usage(daemon)))
            for follower in followers:
                follower.find_files(stack)
        for follower in followers:
            follower.read()
        time.sleep(POLL_S)
    lateness = np.concatenate([follower.lateness_s() for follower in followers], axis=1)

    stopping = time.monotonic()
    process.terminate()
    with suppress(subprocess.TimeoutExpired):
        process.wait(60)
    stop_s = time.monotonic() - stopping
    for follower in followers:
        follower.read()
    records = [record for follower in followers for _, record in follower.seen]
    warnings = [line["message"] for line in whole_lines(folder / "log") if line["level"] != "info"]
    gaps = [record for record in records if record["type"] == "gap"]
    labelled_s = sum(record["end"] - record["start"] for record in records if record["type"] == "span")
    times, resident, cpu_s, processes = np.array(samples).T
    half = len(times) // 2
    return {
        "streams": streams,
        "seconds": seconds,
        "model": model,
        "labelled_s_per_stream": round(labelled_s / streams, 1),
        "gaps": Counter(gap["reason"] for gap in gaps),
        "gap_s": round(sum(gap["end"] - gap["start"] for gap in gaps), 1),
        "labels": lateness.shape[1],
        "after_arrival": summary(lateness[0]),
        "after_sending": summary(lateness[1]),
        "cores_used_in_second_half": round((cpu_s[-1] - cpu_s[half]) / (times[-1] - times[half]), 3),
        "peak_resident_mb": round(resident.max() / 1e6),
        "processes": int(processes.max()),
        "first_warnings": warnings[:5],
        "stop_s": round(stop_s, 2),
        "exit_status": process.returncode,
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--streams", type=int, default=300, choices=range(1, 1001), metavar="1..1000")
    parser.add_argument("--seconds", type=int, default=600, choices=range(30, 3601), metavar="30..3600")
    parser.add_argument("--model", default="bdasvm", help="A shipped model's name, or an absolute path.")
    options = parser.parse_args()
    files = psutil.Process().rlimit(psutil.RLIMIT_NOFILE)[1]
    psutil.Process().rlimit(psutil.RLIMIT_NOFILE, (min(files, 8192), files))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:
        print(json.dumps(measure(options.streams, options.seconds, options.model, Path(folder), stack), indent=2))


if __name__ == "__main__":
    main()
