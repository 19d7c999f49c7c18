"""Each format is read back by somebody else's reader."""

import csv
import html
import io

import av
import numpy as np
import pandas as pd
import pytest
import webvtt
from praatio import textgrid
from pyannote.database.util import load_rttm

from streamseg.errors import InputError
from streamseg.formats.exports import FORMATS, write_records
from tests import stored

ODD = 'café "<b>" --> & co\u200cop'
PARTS = [("speech", 60), ("speech", 2.3), ("speech_music", 3600), ("gap", 0.5), (ODD, 1), ("silence", 4.0000625)]
SPANS = [(0, 62.3, "speech"), (62.3, 3662.3, "speech_music"), (3662.8, 3663.8, ODD), (3663.8, 3667.8000625, "silence")]
RUN = stored.run_records(PARTS, "2026-03-01T06:00:00Z", "shows/the news.mp3")


@pytest.fixture
def export(tmp_path):
    def write(format_name, records=RUN):
        with (path := tmp_path / f"out{FORMATS[format_name]}").open("w", encoding="utf-8") as stream:
            write_records(stored.typed(records), stream, format_name)
        return path

    return write


def assert_spans(found, expected=SPANS, tolerance_s=1e-6):
    assert [span[2] for span in found] == [span[2] for span in expected]
    np.testing.assert_allclose([s[:2] for s in found], [s[:2] for s in expected], rtol=0, atol=tolerance_s)


def test_audacity(export):
    table = pd.read_csv(export("audacity"), sep="\t", header=None, quoting=csv.QUOTE_NONE)
    assert_spans(table.to_numpy().tolist())


def test_csv(export):
    table = pd.read_csv(export("csv"), parse_dates=["start_utc", "end_utc"])
    assert_spans(table.dropna(subset="label")[["start", "end", "label"]].to_numpy().tolist())
    assert table.dropna(subset="gap_reason")[["start", "end", "gap_reason"]].to_numpy().tolist() == [
        [3662.3, 3662.8, "stalled"]
    ]
    assert table["end_utc"][0] == pd.Timestamp("2026-03-01T06:01:02.3Z")
    assert set(table["source"]) == {"shows/the news.mp3"}


def test_joined_pieces_average_confidence_by_time_and_level_by_power(export):
    _, first, second = stored.run_records([("music", 3), ("music", 1)])
    pieces = first | {"confidence": 1.0, "level_dbfs": -120.0}, second | {"confidence": 0.6, "level_dbfs": -10.0}
    [row] = pd.read_csv(export("csv", pieces)).itertuples()
    assert (row.end, row.confidence, row.level_dbfs) == (4, 0.9, -16.0)


def test_a_spreadsheet_finds_no_formula(export):
    [row] = pd.read_csv(export("csv", stored.run_records([("=1+1", 3)], source="@x\udce9\n.wav"))).itertuples()
    assert (row.label, row.source) == ("'=1+1", r"'@x\udce9\n.wav")


def test_ina_has_the_layout_and_labels_of_inaspeechsegmenter(export):
    parts = [("speech", 1), ("speech_music", 1), ("speech_noise", 1), ("music", 1), ("noise", 1.5), ("silence", 1)]
    path = export("ina", stored.run_records(parts))
    expected = [("speech", 0.0, 3.0), ("music", 3.0, 4.0), ("noise", 4.0, 5.5), ("noEnergy", 5.5, 6.5)]
    table = pd.DataFrame.from_records(expected, columns=["labels", "start", "stop"])
    assert path.read_text() == table.to_csv(sep="\t", index=False, lineterminator="\n")


def test_rttm(export):
    others = stored.run_records([("music", 2)], source="fm98.5")
    found = load_rttm(export("rttm", RUN + others))
    assert set(found) == {"the_news", "fm98.5"}
    spans = [(part.start, part.end, label) for part, _, label in found["the_news"].itertracks(yield_label=True)]
    assert_spans(spans, [(start, end, label.replace(" ", "_")) for start, end, label in SPANS], 1e-3)


def test_rttm_keeps_namesakes_apart(export):
    runs = [record for name in ("a/x.mp3", "b/x.mp3") for record in stored.run_records([("music", 2)], source=name)]
    assert set(load_rttm(export("rttm", runs))) == {"a/x.mp3", "b/x.mp3"}


def test_textgrid_tiles_its_tier_across_the_time_between_runs(export):
    path = export("textgrid", RUN + stored.run_records([("music", 5)], "2026-03-01T08:00:00Z", RUN[0]["source"]))
    [tier] = textgrid.openTextgrid(path, includeEmptyIntervals=True, reportingMode="error").tiers
    assert [entry.start for entry in tier.entries] == [0, *(entry.end for entry in tier.entries[:-1])]
    assert_spans([entry for entry in tier.entries if entry.label], [*SPANS, (7200, 7205, "music")], 1e-3)
    assert tier.maxTimestamp == 7205


def test_vtt(export):
    path = export("vtt")
    assert [html.unescape(cue.text) for cue in webvtt.read(path)] == [label for *_, label in SPANS]
    with av.open(path) as container:
        cues = [(p.pts / 1000, (p.pts + p.duration) / 1000, bytes(p).decode()) for p in container.demux() if p.size]
    assert_spans([(start, end, html.unescape(text)) for start, end, text in cues], tolerance_s=1e-3)


@pytest.mark.parametrize("format_name", ["audacity", "ina", "textgrid", "vtt"])
def test_sources_are_never_mixed_in_a_format_that_cannot_name_them(format_name):
    with pytest.raises(InputError, match=r"several sources.*--source"):
        write_records(stored.typed(RUN + stored.run_records([("music", 2)])), io.StringIO(), format_name)
