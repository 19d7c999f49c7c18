"""Sound cards, through PortAudio. Sources that take different channels of one card share its capture."""

import queue
import re
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, NamedTuple

from streamseg.audio.convert import MAX_CHANNELS, Converter
from streamseg.grid import HOPS_PER_S, Floats
from streamseg.live.events import Outage, Reason, Timing
from streamseg.live.feed import MAX_WAITING_S, Feed
from streamseg.live.inputs.sound_server import record, server_sources

_HARDWARE_SUFFIX = re.compile(r"\s*\((plug)?hw:\d+,\d+\)$")
_POLL_S = 0.5


class Device(NamedTuple):
    number: int
    name: str
    channels: int
    rate: int
    is_default: bool

    @property
    def stable_name(self) -> str:
        """Without the `(hw:1,0)`, which changes from boot to boot."""
        return _HARDWARE_SUFFIX.sub("", self.name)


def input_devices() -> list[Device]:
    portaudio = _portaudio()
    default = portaudio.default.device[0]
    return [
        Device(
            number, found["name"], found["max_input_channels"], round(found["default_samplerate"]), number == default
        )
        for number, found in enumerate(portaudio.query_devices())
        if found["max_input_channels"]
    ]


def find_device(devices: Sequence[Device], name: str) -> Device:
    """By its whole name, or else any part of it that is unique. No name means the default."""
    wanted = name.strip().casefold()
    stable = _HARDWARE_SUFFIX.sub("", wanted)
    found = (
        [device for device in devices if (device.name.casefold() == wanted if wanted else device.is_default)]
        or [device for device in devices if device.stable_name.casefold() == stable]
        or [device for device in devices if stable and stable in device.name.casefold()]
    )
    if len(found) > 1:
        raise Outage(Reason.NO_DEVICE, f"{name!r} fits several inputs: {', '.join(each.name for each in found)}")
    if not found:
        missing = f"no free input is called {name!r}" if wanted else "there is no default input"
        raise Outage(Reason.NO_DEVICE, f"{missing}; `streamseg devices` lists them")
    return found[0]


def capture(feed: Feed) -> None:
    """A sound server's source needs its whole name: a part might fit the monitor of an output as well."""
    name = feed.spec.url.partition(":")[2].strip().casefold()
    if name and (source := next((each for each in server_sources() if each.name.casefold() == name), None)):
        record(feed, source)
    else:
        _capture_card(feed)


def _capture_card(feed: Feed) -> None:
    with _subscription(feed) as (shared, tap):
        converter = Converter(channel=feed.spec.channel)
        feed.open(Timing.LIVE)
        expected = None
        while True:
            try:
                number, samples = tap.get(timeout=min(_POLL_S, feed.time_left()))
            except queue.Empty:
                if shared.failed or not shared.stream.active:
                    raise Outage(Reason.NO_DEVICE, "the sound card stopped") from None
                continue
            if expected not in (None, number):
                # Nobody says how much was lost. Starting afresh lets the clock measure it.
                feed.deliver(converter.flush())
                feed.report(Outage(Reason.OVERRUN, "the sound card's buffer overflowed"))
                feed.open(Timing.LIVE)
            expected = number + 1
            feed.deliver(converter.push_array(samples, shared.device.rate))


Tap = queue.Queue[tuple[int, Floats]]
"""Numbered blocks. A number is skipped where audio was lost."""


class _Capture:
    def __init__(self, device: Device, channels: int) -> None:
        self.device, self.channels = device, channels
        self.taps: tuple[Tap, ...] = ()
        self.failed = False
        self._number = 0
        portaudio = _portaudio()
        try:
            self.stream = portaudio.InputStream(
                device.rate, device.rate // HOPS_PER_S, device.number, channels, "float32", 0.3, callback=self._take
            )
            self.stream.start()
        except portaudio.PortAudioError as error:
            raise Outage(Reason.NO_DEVICE, f"{device.name}: {error.args[0]}") from None

    def _take(self, samples: Floats, _count: int, _times: object, status: Any) -> None:
        self._number += 1 + status.input_overflow
        block = self._number, samples.copy()
        for tap in self.taps:
            with suppress(queue.Full):
                tap.put_nowait(block)


_captures: list[_Capture] = []
_lock = threading.Lock()


@contextmanager
def _subscription(feed: Feed) -> Iterator[tuple[_Capture, Tap]]:
    tap: Tap = queue.Queue(int(MAX_WAITING_S * HOPS_PER_S))
    with _lock:
        shared = _shared_capture(feed.spec.url.partition(":")[2], feed.spec.channel or 1)
        shared.taps += (tap,)
    try:
        yield shared, tap
    except Outage:
        shared.failed = True
        raise
    finally:
        with _lock:
            shared.taps = tuple(other for other in shared.taps if other is not tap)
            if not shared.taps:
                shared.stream.close()
                _captures.remove(shared)


def _shared_capture(name: str, channel: int) -> _Capture:
    if any(each.failed for each in _captures):  # Its sources, retrying in turn, must not keep it open for ever.
        raise Outage(Reason.NO_DEVICE, "the sound card stopped")
    if not _captures:  # PortAudio lists the devices only when it starts.
        _portaudio()._terminate()
        _portaudio()._initialize()
    device = find_device(input_devices(), name)
    # Hardware opens only once, so with all its channels. A sound server claims dozens, and would invent them.
    wanted = MAX_CHANNELS if device.name != device.stable_name else max(2, channel)
    channels = min(device.channels, wanted)
    shared = next((each for each in _captures if (each.device, each.channels) == (device, channels)), None)
    if not shared:
        _captures.append(shared := _Capture(device, channels))
    return shared


def _portaudio() -> Any:
    try:
        import sounddevice
    except OSError:
        raise Outage(Reason.NO_DEVICE, "PortAudio is not installed; on Debian: apt install libportaudio2") from None
    return sounddevice
