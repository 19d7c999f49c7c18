"""The named sources of PulseAudio and PipeWire, through `pactl` and `parec`. PortAudio sees only the default one."""

import os
import re
import select
import subprocess
from typing import NamedTuple

import numpy as np

from streamseg.audio.convert import Converter
from streamseg.live.events import Outage, Reason, Timing
from streamseg.live.feed import Feed

_LISTED = re.compile(r"^\d+\t([^\t]+)\t[^\t]*\t\S+ (\d+)ch (\d+)Hz", re.MULTILINE)
_DEVICE_NOTICE = re.compile(rb"(?:Connected|moved) to device (.+) \([^\n]*\n")
_LIST_TIMEOUT_S = 3.0
_POLL_S = 0.5
_PIPE_BYTES = 1 << 16


class ServerSource(NamedTuple):
    name: str
    channels: int
    rate: int


def server_sources() -> list[ServerSource]:
    """Empty if there is no sound server, or no `pactl`."""
    try:
        listed = subprocess.run(
            ["pactl", "list", "short", "sources"], capture_output=True, timeout=_LIST_TIMEOUT_S, env=_in_english()
        )
    except (OSError, subprocess.TimeoutExpired):
        return []
    found = _LISTED.findall(os.fsdecode(listed.stdout))
    return [ServerSource(name, int(channels), int(rate)) for name, channels, rate in found]


def record(feed: Feed, source: ServerSource) -> None:
    """When a source goes, the server gives its listeners another one. Only the notices of `--verbose` tell of that."""
    command = ["parec", f"--device={source.name}", "--client-name=streamseg", "--verbose", "--latency-msec=100"]
    command += ["--format=float32le", f"--rate={source.rate}", f"--channels={source.channels}", "--no-remap"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, 0, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=_in_english()) as parec:
        try:
            assert parec.stdout and parec.stderr
            os.set_blocking(parec.stderr.fileno(), False)
            (readable := select.poll()).register(parec.stdout, select.POLLIN)
            converter, data, notices = Converter(channel=feed.spec.channel), b"", b""
            feed.open(Timing.LIVE)
            while True:
                if not readable.poll(1000 * min(_POLL_S, feed.time_left())):
                    continue
                more = parec.stdout.read(_PIPE_BYTES)
                notices = notices[-1000:] + (parec.stderr.read(_PIPE_BYTES) or b"")
                if not more or any(name != os.fsencode(source.name) for name in _DEVICE_NOTICE.findall(notices)):
                    raise Outage(Reason.NO_DEVICE, f"the sound server no longer gives {source.name}")
                data += more
                whole = len(data) - len(data) % (4 * source.channels)
                samples, data = np.frombuffer(data[:whole], "<f4").reshape(-1, source.channels), data[whole:]
                feed.deliver(converter.push_array(samples, source.rate))
        finally:
            parec.kill()


def _in_english() -> dict[str, str]:
    return os.environ | {"LC_ALL": "C"}
