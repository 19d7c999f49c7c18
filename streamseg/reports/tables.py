"""Totals as a table, CSV or JSON. Every share is of the observed time."""

from collections.abc import Collection, Iterator
from datetime import tzinfo
from typing import Any, TextIO

from streamseg.reports.periods import Period, local_time
from streamseg.reports.totals import Total, add_up
from streamseg.text import clock_time, json_line, printable, spreadsheet_text, table, write_csv
from streamseg.timeline.labels import LABELS, MUSIC, SPEECH_MUSIC, WITH_SPEECH

_ROLES = {MUSIC: "foreground", SPEECH_MUSIC: "background"}
_PERIOD_FORMATS = {
    Period.HOUR: "%Y-%m-%d %H:%M %z",
    Period.DAY: "%Y-%m-%d",
    Period.WEEK: "%Y-%m-%d (%G-W%V)",
    Period.MONTH: "%Y-%m",
}


def write_totals(sources: list[list[Total]], period: Period, zone: tzinfo | None, layout: str, stream: TextIO) -> None:
    """`layout` is `table`, `csv` or `json`."""
    {"table": _write_table, "csv": _write_csv, "json": _write_json}[layout](sources, period, zone, stream)


def _write_json(sources: list[list[Total]], period: Period, zone: tzinfo | None, stream: TextIO) -> None:
    labels = _labels(sources)

    def describe(total: Total, by_hour: bool) -> dict[str, Any]:
        each = {label: dict(zip(("seconds", "share"), _amount(total, [label]), strict=True)) for label in labels}
        return _figures(total, zone) | {"labels": each} | _quota_figures(total, zone, by_hour)

    rows = [describe(total, period is Period.HOUR) for totals in sources for total in totals]
    stream.write(json_line({"rows": rows, "totals": [describe(add_up(totals), False) for totals in sources]}))


def _write_csv(sources: list[list[Total]], period: Period, zone: tzinfo | None, stream: TextIO) -> None:
    """Without totals, which a spreadsheet's sum would count again."""
    labels, blank = _labels(sources), Total("", None, {}, 0.0)

    def cells(total: Total) -> list[object]:
        figures = _figures(total, zone) | {"source": spreadsheet_text(total.source)}
        amounts = (cell for label in labels for cell in _amount(total, [label]))
        return [*figures.values(), *amounts, *_quota_figures(total, zone, period is Period.HOUR).values()]

    titles = (spreadsheet_text(f"{label}_{unit}") for label in labels for unit in ("s", "share"))
    header = [*_figures(blank, None), *titles, *_quota_figures(blank, None, False)]
    write_csv([header, *(cells(total) for totals in sources for total in totals)], stream)


def _write_table(sources: list[list[Total]], period: Period, zone: tzinfo | None, stream: TextIO) -> None:
    blocks = []
    for totals in sources:
        if totals[0].period:
            starts = (local_time(total.period[0], zone) for total in totals if total.period)
            names = [start.strftime(_PERIOD_FORMATS[period]) for start in starts]
            title = f"{printable(totals[0].source)} ({zone or 'local time'})"
            blocks.append(f"{title}\n{table(_rows(period, names, totals))}\n")
    if undated := [totals[0] for totals in sources if not totals[0].period]:
        blocks.append(table(_rows("undated", [total.source for total in undated], undated)) + "\n")
    stream.write("\n".join(blocks))


def _rows(title: str, names: list[str], totals: list[Total]) -> Iterator[list[str]]:
    labels = _labels([totals])
    columns: list[tuple[str, str, Collection[str]]] = [(_ROLES.get(label, ""), label, [label]) for label in labels]
    if WITH_SPEECH.intersection(labels):
        columns.insert(sum(label in _ROLES for label in labels), ("", "all speech", WITH_SPEECH))
    yield ["", "", "not", *(role for role, _, _ in columns)]
    yield [title, "observed", "observed", *(heading for _, heading, _ in columns)]
    for name, total in [*zip(names, totals, strict=True), *[("total", add_up(totals))] * (len(totals) > 1)]:
        amounts = (_amount(total, counted) for _, _, counted in columns)
        cells = ("-" if share is None else f"{clock_time(seconds or 0)} {share:6.1%}" for seconds, share in amounts)
        yield [name, clock_time(total.observed_s), clock_time(total.not_observed_s), *cells]


def _labels(sources: list[list[Total]]) -> list[str]:
    """Music, the rest of the usual six, then a user's own classes."""
    found = {label for totals in sources for label in totals[0].label_s}
    usual = (*_ROLES, *(label for label in LABELS if label not in _ROLES))
    return [label for label in usual if label in found] + sorted(found.difference(LABELS))


def _figures(total: Total, zone: tzinfo | None) -> dict[str, Any]:
    start, end = (local_time(edge, zone).isoformat() for edge in total.period) if total.period else (None, None)
    figures: dict[str, Any] = {"source": total.source, "start": start, "end": end}
    figures |= {"observed_s": round(total.observed_s, 3), "not_observed_s": round(total.not_observed_s, 3)}
    for label, role in _ROLES.items():
        figures[f"{role}_music_s"], figures[f"{role}_music_share"] = _amount(total, [label])
    return figures


def _quota_figures(total: Total, zone: tzinfo | None, by_hour: bool) -> dict[str, Any]:
    start = local_time(total.period[0], zone) if total.period else None
    seconds, share = _amount(total, WITH_SPEECH)
    date, hour = (start.date().isoformat(), start.hour if by_hour else None) if start else (None, None)
    return {"date": date, "hour": hour, "all_speech_s": seconds, "all_speech_share": share}


def _amount(total: Total, labels: Collection[str]) -> tuple[float | None, float | None]:
    """Seconds and share. A model that has none of these labels gives no figure, which is not the same as zero."""
    if not (found := [total.label_s[label] for label in labels if label in total.label_s]):
        return None, None
    seconds, observed_s = sum(found), total.observed_s
    return round(seconds, 3), round(seconds / observed_s, 4) if observed_s else None
