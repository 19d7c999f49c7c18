import threading

import numpy as np

from streamseg.grid import SAMPLE_RATE, Audio, Missing
from streamseg.live.events import Arrival, Title
from streamseg.live.ring import MAX_WAIT_S, Ring
from tests.servers import wait_for


def second(number, at=0.0):
    return Arrival(Audio.from_mono(np.full(SAMPLE_RATE, number, np.float32)), at)


def contents(items):
    blocks = [getattr(item, "block", item) for item in items]
    return [block.samples[0] if isinstance(block, Audio) else block for block in blocks]


def test_a_full_ring_drops_its_oldest_audio_and_keeps_the_count_and_the_news():
    ring = Ring(capacity_s=2)
    ring.put(Title("News"))
    for number in range(5):
        ring.put(second(number))
    assert contents(ring.drain()) == [Title("News"), Missing(3 * SAMPLE_RATE, "overrun"), 3, 4]
    assert ring.drain() == []


def test_live_audio_that_has_waited_too_long_is_dropped():
    ring = Ring()
    for number, at in enumerate((0, 5, MAX_WAIT_S + 1)):
        ring.put(second(number, at))
    assert contents(ring.drain()) == [Missing(SAMPLE_RATE, "overrun"), 1, 2]


def test_a_recording_waits_for_room():
    ring, drained = Ring(capacity_s=2), []
    threading.Thread(target=lambda: [ring.put(second(number), wait=True) for number in range(7)], daemon=True).start()
    wait_for(lambda: drained.append(contents(ring.drain())) or 6 in drained[-1])
    assert [number for batch in drained for number in batch] == list(range(7))
    assert max(map(len, drained)) <= 2
