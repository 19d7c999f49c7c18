"""What a source's own dates say about lost audio."""

from streamseg.grid import SAMPLE_RATE, Audio, Block, Missing
from streamseg.live.events import Reason


class Dates:
    """Compares one connection's dates with the audio between them."""

    def __init__(self) -> None:
        self.first: float | None = None
        """The date of the connection's first sample."""
        self._last: float | None = None
        self._samples_since = 0
        self._samples_lost = 0
        """What the last date showed to be lost. The decoder may yet report the same loss."""

    def count(self, block: Block) -> Block | None:
        """Returns the block, less any loss that is already known."""
        if self._samples_lost and not isinstance(block, Audio):
            known = min(self._samples_lost, block.sample_count)
            self._samples_lost -= known
            block = Missing(block.sample_count - known, block.reason)
        self._samples_since += block.sample_count
        return block if block.sample_count else None

    def compare(self, date: float) -> float | None:
        """How much later the date is than the last one and the audio since then make it. None if that is unknown."""
        last, since_s = self._last, self._samples_since / SAMPLE_RATE
        if last is None:
            self.first = date - since_s
        elif not since_s:  # A demuxer that is still probing has read ahead.
            return None
        self._last, self._samples_since, self._samples_lost = date, 0, 0
        return None if last is None else date - last - since_s

    def lose(self, length_s: float) -> Missing:
        self._samples_lost = round(length_s * 1000) * SAMPLE_RATE // 1000
        return Missing(self._samples_lost, Reason.DECODE_ERROR.value)

    def shift(self, by_s: float) -> None:
        self.first, self._last = (None if date is None else date + by_s for date in (self.first, self._last))
