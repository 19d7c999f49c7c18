"""The times and names of a day's spans and gaps, eight times as fast as their records, for pictures of many sources.

Nearly all lines of a daily file are spans and changes as the daemon writes them. Such a span ends with its two stamps,
so those are cut out of all lines at once. The reader gets one line of each label, and every line of any other form.
"""

import json
from contextlib import suppress

import numpy as np
from numpy.typing import NDArray

from streamseg.timeline.reader import salvage_records
from streamseg.timeline.records import SpanRecord
from streamseg.timeline.table import STRETCH, Stretches, to_stretches, to_timelines

_SPAN, _CHANGE, _TITLE = b'{"type": "span"', b'{"type": "chang', b'{"type": "title'
_MARKS = {"opening": b'"start_utc": "', "middle": b'Z", "end_utc": "', "closing": b'Z"}'}
_STAMPS = np.dtype([("opening", "S14"), ("start", "S23"), ("middle", "S16"), ("end", "S23"), ("closing", "S3")])
_LABEL_KEY = b'"label": '
_LABEL_WITHIN_BYTES = 120
"""How far before the stamps a label is looked for."""
_Text = bytes | memoryview
_Offsets = NDArray[np.intp]


def skim_stretches(text: _Text) -> Stretches:
    """The dated spans and gaps in one source's whole lines, in the order of time. A damaged line is left out."""
    ends = np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    starts = np.append(0, ends + 1)[:-1]
    heads = _cut(text, starts, len(_SPAN))
    spans, unread = heads == _SPAN, (heads != _CHANGE) & (heads != _TITLE)
    parts = [np.empty(0, STRETCH)]
    with suppress(ValueError):
        parts.append(_usual_spans(text, starts[spans], ends[spans]))
        unread &= ~spans
    lines = (bytes(text[start:end]) for start, end in zip(starts[unread], ends[unread], strict=True))
    rows = np.concatenate([*parts, *(each.stretches for each in to_timelines(salvage_records(lines)) if each.dated)])
    return rows.take(rows["start"].argsort(kind="stable"))


def _usual_spans(text: _Text, starts: _Offsets, ends: _Offsets) -> Stretches:
    """Raises `ValueError` unless every line has the daemon's form."""
    stamps = _cut(text, ends - _STAMPS.itemsize, _STAMPS.itemsize).view(_STAMPS)
    if any((stamps[field] != mark).any() for field, mark in _MARKS.items()):
        raise ValueError("a span does not end with its stamps")
    start_utc, end_utc = (stamps[field].astype("datetime64[ms]").astype(np.int64) / 1000 for field in ("start", "end"))

    searched = np.maximum(starts, ends - _STAMPS.itemsize - _LABEL_WITHIN_BYTES)
    label_at = searched + np.strings.find(_cut(text, searched, _LABEL_WITHIN_BYTES), _LABEL_KEY) + len(_LABEL_KEY)
    labels, left = np.empty(len(starts), object), np.arange(len(starts))
    while len(left):
        [first] = salvage_records([bytes(text[starts[left[0]] : ends[left[0]]])])
        label = first.label if isinstance(first, SpanRecord) else None
        spelt = json.dumps(label).encode()
        if not (same := _cut(text, label_at[left], len(spelt)) == spelt)[0]:
            raise ValueError("a label is not in its usual place or spelling")
        labels[left[same]], left = label, left[~same]
    return to_stretches(start_utc, end_utc, False, labels)


def _cut(text: _Text, offsets: _Offsets, length: int) -> NDArray[np.bytes_]:
    """`length` bytes from each offset, or from as near to it as the text allows."""
    text = text if len(text) >= length else bytes(text).ljust(length)
    from_each_byte = np.ndarray(len(text) - length + 1, f"S{length}", text, strides=(1,))
    found: NDArray[np.bytes_] = from_each_byte[offsets.clip(0, len(from_each_byte) - 1)]
    return found
