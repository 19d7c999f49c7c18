"""Which title a stream carried, and when."""

from collections.abc import Iterable

from streamseg.timeline.records import StartRecord, TitleRecord


def title_changes(records: Iterable[TitleRecord | StartRecord]) -> list[tuple[float, str]]:
    """The UTC and the text of each change, from records in any order and with repeats. A run begins with none."""
    told = ((each.start_utc, getattr(each, "title", "")) for each in records if each.start_utc is not None)
    changes: list[tuple[float, str]] = []
    for utc_s, title in sorted(told):
        if title != (changes[-1][1] if changes else ""):
            changes.append((utc_s, title))
    return changes
