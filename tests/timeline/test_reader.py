import json

import pytest

from streamseg.errors import InputError
from streamseg.text import json_line
from streamseg.timeline.reader import MAX_LINE_CHARACTERS, read_lines, read_records, read_timelines
from streamseg.timeline.records import to_json
from tests import stored
from tests.support import ROOT, records

FORMAT_1 = ROOT / "tests" / "timeline" / "format-1.jsonl"
"""Never edit or regenerate it: it stands for the files that users keep."""
RUN = stored.run_records([("speech", 10), ("gap", 2), ("müsic", 5)])
TEXT = "".join(json.dumps(record, ensure_ascii=False) + "\n" for record in RUN)


def read(tmp_path, data):
    (path := tmp_path / "t.jsonl").write_bytes(data.encode() if isinstance(data, str) else data)
    return [to_json(record) for record in read_records(path)]


def test_a_stored_file_of_format_1_reads_as_it_always_did():
    kinds = {to_json(record)["type"] for record in read_records(FORMAT_1)}
    assert kinds == {"start", "span", "gap", "change", "title", "alarm", "end"}
    recording, live = (timeline.from_zero() for timeline in read_timelines(FORMAT_1))
    assert (recording.source, recording.dated, live.source, live.dated) == ("tape 7.mp3", False, "fm1", True)
    assert recording.stretches[["run_start", "run_end", "name"]].tolist() == [
        (0.0, 8.0, "music"),
        (8.0, 8.4179375, "decode_error"),
        (8.4179375, 20.0, "speech_music"),
    ]
    assert live.stretches[["run_start", "run_end", "name"]].tolist() == [
        (0.0, 12.3, "speech"),
        (12.3, 19.0, "disconnected"),
        (19.0, 79.0, "silence"),
        (79.0, 100.0, "not_running"),
        (100.0, 130.0, "music"),
    ]


def test_stored_records_are_written_again_as_they_were():
    assert [to_json(record) for record in read_records(FORMAT_1)] == records(FORMAT_1.read_text())


def test_nulls_from_a_data_frame_and_names_that_are_not_utf_8(tmp_path):
    run = stored.run_records([("speech", 10), ("gap", 2)], source="caf\udce9.wav")
    padded = [dict.fromkeys(("label", "reason", "size", "start_utc", "version")) | record for record in run]
    assert read(tmp_path, "".join(map(json_line, padded))) == run


def test_a_file_cut_at_any_byte_gives_its_whole_records(tmp_path):
    data = TEXT.encode()
    for length in range(len(data) + 1):
        assert read(tmp_path, data[:length]) == RUN[: data[: length + 1].count(b"\n")]


@pytest.mark.parametrize(
    "text",
    ["\ufeff" + TEXT, TEXT.replace("\n", "\r\n"), TEXT.replace("\n", " \n\n"), TEXT + "\0" * 4096, TEXT + '{"ty\0\0'],
    ids=["bom", "crlf", "blank lines", "zeros", "torn and zeros"],
)
def test_the_way_of_saving_does_not_matter(tmp_path, text):
    assert read(tmp_path, text) == RUN


def test_a_torn_line_may_end_a_run(tmp_path):
    assert read(tmp_path, TEXT + '{"type": "sp\n' + TEXT) == RUN + RUN


def test_unknown_types_and_fields_are_ignored(tmp_path):
    later = [record | {"mood": [1]} for record in RUN] + [{"type": "weather", "source": {}, "start": "soon"}]
    [plain] = read_timelines(stored.write(tmp_path / "a.jsonl", RUN))
    [found] = read_timelines(stored.write(tmp_path / "b.jsonl", later))
    assert found.stretches.tobytes() == plain.stretches.tobytes()
    assert records("".join(read_lines(tmp_path / "b.jsonl"))) == later


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ('{"type": "sp\n', "line 2: not a record"),
        ("0.0\t8.0\tmusic\n", "line 2: not a record"),
        ("[1]\n", "line 2: not a record"),
        ('{"a":' * 100_000 + "\n", "line 2: not a record"),
        ('{"type": "' + "x" * MAX_LINE_CHARACTERS + '"}\n', "line 2: not a record"),
        (json_line(RUN[1]).strip() + json_line(RUN[1]), "line 2: text follows"),
        (json_line(RUN[0] | {"format": 2}), "line 2: .* format 2, .* upgrade"),
        (json_line(RUN[1] | {"end": -1}), "line 2: this span record .* >= 0.0 - at `end`"),
        (json_line(RUN[1]).replace("10.0", "NaN"), "line 2: this span record .* at `end`"),
        (json_line(RUN[1] | {"label": None}), "line 2: this span record .* missing .*label"),
        (json_line(RUN[1] | {"start_utc": "noon", "end_utc": "later"}), "line 2: .*noon"),
        (json_line(RUN[1] | {"start_utc": "0001-01-01T00:00Z", "end_utc": "2026-01-01T00:00Z"}), "out of range"),
        (json_line(RUN[1] | {"start": 11}), "line 2: .* ends before it starts"),
        (json_line(RUN[1] | {"confidence": "high"}), "line 2: .* at `confidence`"),
        (json_line(RUN[1] | {"type": "Span"}), "line 2: write the type 'Span' as 'span'"),
    ],
    ids=range(15),
)
def test_damage_is_named(tmp_path, line, message):
    (path := tmp_path / "t.jsonl").write_text(json_line(RUN[0]) + line + json_line(RUN[2]))
    with pytest.raises(InputError, match=f"t.jsonl.*{message}"):
        read_timelines(path)
