"""Scores as plain tables."""

from collections.abc import Mapping

from streamseg.evaluation.tally import GAP, NEAR_BOUNDARY_S, Scores
from streamseg.text import table


def percent(share: float | None) -> str:
    return "-" if share is None else f"{100 * share:.1f}%"


def summary_table(columns: Mapping[str, Scores]) -> str:
    """The main figures of one or more models side by side. A figure that none of them has is left out."""
    figures = [_figures(scores) for scores in columns.values()]
    rows = [[title, *(column[title] for column in figures)] for title in figures[0]]
    return table([["", *columns], *(row for row in rows if set(row[1:]) != {"-"})])


def confusion_table(scores: Scores) -> str:
    rows = {label: row for label, row in scores["confusion_s"].items() if any(row.values())}
    found = [*scores["recall"], *[GAP] * any(row[GAP] for row in rows.values())]
    body = ([label, *(f"{row[column]:.1f}" for column in found)] for label, row in rows.items())
    return table([["seconds of, labelled as", *found], *body])


def calibration_table(scores: Scores) -> str:
    body = (
        [f"{band['from']:.2f} to {band['to']:.2f}", f"{band['seconds']:.1f}"]
        + [percent(band[key]) for key in ("confidence", "right")]
        for band in scores["calibration"]
    )
    return table([["confidence", "seconds", "mean", "right"], *body])


def _figures(scores: Scores) -> dict[str, str]:
    def number(key: str, unit: str = "") -> str:
        return "-" if scores[key] is None else f"{scores[key]:.2f}{unit}"

    return {
        "labelled time": f"{scores['seconds']:.1f} s",
        "accuracy": percent(scores["accuracy"]),
        "mean recall, silence apart": percent(scores["mean_recall"]),
        **{f"  recall of {label}": percent(share) for label, share in scores["recall"].items()},
        "speech F1": percent(scores["speech_f1"]),
        "music F1": percent(scores["music_f1"]),
        "median boundary error": number("boundary_error_median_s", " s"),
        f"boundaries within {NEAR_BOUNDARY_S} s": percent(scores["boundaries_within_half_s"]),
        "changes per true change": number("change_ratio"),
    }
