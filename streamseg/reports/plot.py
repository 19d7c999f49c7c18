"""The picture of `streamseg plot`. Each label has a lane of its own, so that it reads without colour too."""

import warnings
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, MultipleLocator

from streamseg.features.frames import BIN_HZ
from streamseg.reports.colours import colours_for
from streamseg.reports.spectrogram import BANDS, Spectrogram
from streamseg.text import clock_time, printable
from streamseg.timeline.labels import SILENCE
from streamseg.timeline.table import Stretches, Timeline, named

RANGE_DB = 60
_TICKS_HZ = (100, 500, 1000, 2000, 4000, 7000)
_TICK_STEPS_S = (1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21_600, 43_200, 86_400)
_MAX_TICKS = 12
_HATCHED = {"facecolor": "white", "edgecolor": "#555555", "hatch": "////", "linewidth": 0.5}

warnings.filterwarnings("ignore", "Glyph .* missing from")  # The picture shows it, as a box.


def draw(spectrogram: Spectrogram, timeline: Timeline, title: str) -> Figure:
    """`timeline` must count from the start of the audio."""
    start_s, end_s = spectrogram.start_s, spectrogram.end_s
    stretches = timeline.stretches[
        (timeline.stretches["run_end"] > start_s) & (timeline.stretches["run_start"] < end_s)
    ]
    spans = stretches[~stretches["gap"]]
    colours = colours_for(spans["name"]) | ({SILENCE: "#b0b0b0"} if SILENCE in spans["name"] else {})
    lanes: list[tuple[str, Stretches, dict[str, Any]]]
    lanes = [(label, spans[named(spans, label)], {"facecolor": colour}) for label, colour in colours.items()]
    if stretches["gap"].any():
        lanes.append(("(gap)", stretches[stretches["gap"]], _HATCHED))

    lanes_inches = 0.24 * min(max(len(lanes), 2), 200)
    figure = Figure(figsize=(12, 3.3 + lanes_inches), dpi=110, layout="constrained")
    above, below = figure.subplots(2, sharex=True, height_ratios=(2.5, lanes_inches))
    above.set_title(printable(title), loc="left", parse_math=False)
    _draw_spectrogram(above, spectrogram)
    for lane, (_, chosen, style) in enumerate(lanes):
        bars = np.column_stack((chosen["run_start"], chosen["run_end"] - chosen["run_start"])).tolist()
        below.broken_barh(bars, (lane - 0.42, 0.84), **style)
    below.set_yticks(range(len(lanes)), [printable(label)[:40] for label, *_ in lanes], parse_math=False)
    below.set(xlim=(start_s, end_s), ylim=(max(len(lanes), 1) - 0.5, -0.5), axisbelow=True)
    below.tick_params(axis="y", length=0)
    below.grid(axis="x", color="#e4e4e4")
    _mark_time(below, start_s, end_s)
    return figure


def _draw_spectrogram(axes: Axes, spectrogram: Spectrogram) -> None:
    decibels, last_s = spectrogram.picture()
    heard = decibels[np.isfinite(decibels)]
    top_db = max(float(np.percentile(heard, 99.8)) if heard.size else 0.0, -10.0)  # Silence stays dark.
    extent = spectrogram.start_s, last_s, -0.5, BANDS - 0.5
    axes.imshow(decibels, "magma", aspect="auto", origin="lower", extent=extent, vmin=top_db - RANGE_DB, vmax=top_db)
    centres_hz = BIN_HZ @ spectrogram.filters / spectrogram.filters.sum(axis=0)
    axes.set_yticks(np.interp(_TICKS_HZ, centres_hz, range(BANDS)), [f"{hertz / 1000:g}" for hertz in _TICKS_HZ])
    axes.set_ylabel("kHz")


def _mark_time(axes: Axes, start_s: float, end_s: float) -> None:
    step_s = next((step for step in _TICK_STEPS_S if (end_s - start_s) / step <= _MAX_TICKS), None)
    axes.xaxis.set_major_locator(MultipleLocator(step_s) if step_s and end_s - start_s > 4 else MaxNLocator(8))

    def clock(time_s: float, _: object) -> str:
        text = clock_time(time_s, 3).rstrip("0").rstrip(".")
        return text if end_s >= 3600 else text.removeprefix("0:").removeprefix("0")

    axes.xaxis.set_major_formatter(clock)
    axes.set_xlabel("h:min:s" if end_s >= 3600 else "min:s")
