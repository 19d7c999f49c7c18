"""Totals as a table, CSV or JSON. Every share is of the observed time."""

import csv
import json
from collections.abc import Iterator
from datetime import tzinfo
from typing import Any, TextIO

from streamseg.reports.periods import Period, local_time
from streamseg.reports.totals import Scope, Total, add_up
from streamseg.text import clock_time, printable, spreadsheet_text, table
from streamseg.timeline.labels import LABELS, MUSIC, SPEECH_MUSIC

_ROLES = {MUSIC: "foreground_music", SPEECH_MUSIC: "background_music"}
_PERIOD_FORMATS = {Period.HOUR: "%Y-%m-%d %H:%M %z", Period.DAY: "%Y-%m-%d", Period.MONTH: "%Y-%m"}


def write_json(sources: list[list[Total]], scope: Scope, stream: TextIO) -> None:
    labels = _labels(sources)

    def describe(total: Total) -> dict[str, Any]:
        each = {label: dict(zip(("seconds", "share"), _amount(total, label), strict=True)) for label in labels}
        return _figures(total, scope.zone) | {"labels": each}

    rows = [describe(total) for totals in sources for total in totals]
    stream.write(json.dumps({"rows": rows, "totals": [describe(add_up(totals)) for totals in sources]}) + "\n")


def write_csv(sources: list[list[Total]], scope: Scope, stream: TextIO) -> None:
    """Without totals, which a spreadsheet's sum would count again."""
    labels, writer = _labels(sources), csv.writer(stream, lineterminator="\n")
    titles = [spreadsheet_text(f"{label}_{unit}") for label in labels for unit in ("s", "share")]
    writer.writerow([*_figures(Total("", None, {}, 0.0), None), *titles])
    for totals in sources:
        for total in totals:
            figures = _figures(total, scope.zone) | {"source": spreadsheet_text(total.source)}
            writer.writerow([*figures.values(), *(cell for label in labels for cell in _amount(total, label))])


def write_table(sources: list[list[Total]], scope: Scope, stream: TextIO) -> None:
    blocks = []
    for totals in sources:
        if totals[0].period:
            starts = (local_time(total.period[0], scope.zone) for total in totals if total.period)
            names = [start.strftime(_PERIOD_FORMATS[scope.period]) for start in starts]
            zone = scope.zone or "local time"
            blocks.append(f"{printable(totals[0].source)} ({zone})\n{table(_rows(scope.period, names, totals))}\n")
    if undated := [totals[0] for totals in sources if not totals[0].period]:
        blocks.append(table(_rows("undated", [total.source for total in undated], undated)) + "\n")
    stream.write("\n".join(blocks))


def _rows(title: str, names: list[str], totals: list[Total]) -> Iterator[list[str]]:
    labels = _labels([totals])
    if any(label in _ROLES for label in labels):
        yield ["", "", "not", *(_ROLES.get(label, "").removesuffix("_music") for label in labels)]
        yield [title, "observed", "observed", *labels]
    else:
        yield [title, "observed", "not observed", *labels]
    for name, total in [*zip(names, totals, strict=True), *[("total", add_up(totals))] * (len(totals) > 1)]:
        amounts = (_amount(total, label) for label in labels)
        cells = ("-" if share is None else f"{clock_time(seconds)} {share:6.1%}" for seconds, share in amounts)
        yield [name, clock_time(total.observed_s), clock_time(total.not_observed_s), *cells]


def _labels(sources: list[list[Total]]) -> list[str]:
    """The usual six, unless there are only a user's own classes, and then those."""
    found = {label for totals in sources for total in totals for label in total.label_s}
    own = sorted(found.difference(LABELS))
    usual = (MUSIC, SPEECH_MUSIC, *(label for label in LABELS if label not in _ROLES))
    return [label for label in usual if label in found or not own] + own


def _figures(total: Total, zone: tzinfo | None) -> dict[str, Any]:
    start, end = (local_time(edge, zone).isoformat() for edge in total.period) if total.period else (None, None)
    figures: dict[str, Any] = {"source": total.source, "start": start, "end": end}
    figures |= {"observed_s": round(total.observed_s, 3), "not_observed_s": round(total.not_observed_s, 3)}
    for label, role in _ROLES.items():
        figures[f"{role}_s"], figures[f"{role}_share"] = _amount(total, label)
    return figures


def _amount(total: Total, label: str) -> tuple[float, float | None]:
    seconds, observed_s = total.label_s.get(label, 0.0), total.observed_s
    return round(float(seconds), 3), round(seconds / observed_s, 4) if observed_s else None
