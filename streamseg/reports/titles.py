"""Which title a stream carried, and when."""

from collections.abc import Iterable

from streamseg.timeline.records import TitleRecord


def title_changes(records: Iterable[TitleRecord]) -> list[tuple[float, str]]:
    """The UTC and the text of each change, in order, from records in any order and with repeats."""
    changes: list[tuple[float, str]] = []
    for utc_s, title in sorted((each.start_utc, each.title) for each in records if each.start_utc is not None):
        if title != (changes[-1][1] if changes else ""):
            changes.append((utc_s, title))
    return changes
