import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from streamseg.errors import InputError
from streamseg.formats import tables
from streamseg.formats.labelfiles import read_labels
from streamseg.timeline.labels import LABELS

EXPECTED = [(0, 8.25, "music"), (8.25, 83.5, "speech_music"), (1234, 3723.5, "speech")]


def read(tmp_path, content):
    path = tmp_path / "show.txt"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return [(round(start, 6), round(end, 6), name) for start, end, name, _ in read_labels(path, LABELS)]


def span(start, end, label):
    return json.dumps({"type": "span", "source": "a", "start": start, "end": end, "label": label}) + "\n"


SAVED_AS = {
    "audacity": "0.000000\t8.250000\tmusic\n8.250000\t83.500000\tspeech_music\n1234.000000\t3723.500000\tspeech\n",
    "frequencies": "0\t8.25\tmusic\n\\\t100.0\t900.0\n8.25\t83.5\tspeech_music\n1234\t3723.5\tspeech",
    "decimal commas": "0,000\t8,250\tmusic\n8,250\t83,500\tspeech_music\n1234,000\t3723,500\tspeech\n",
    "windows": "\ufeffstart,end,label\r\n0,8.25,music\r\n8.25,83.5,speech_music\r\n1234,3723.5,speech\r\n,,\r\n",
    "old mac": "0\t8.25\tmusic\r8.25\t83.5\tspeech_music\r1234\t3723.5\tspeech\r",
    "german excel": "sep=;\nStart;End;Label\n0;8,25;Music\n8,25;83,5;Speech Music\n1.234;3.723,5;SPEECH\n",
    "thousands": 'start,end,label\n0,8.25,music\n8.25,83.5,speech-music\n"1,234","3,723.50",speech\n',
    "title": "May 2024,,\n\nStart (s),End (s),Class\n0,8.25,music\n\n8.25,83.5,speech+music\n1234,3723.5,speech",
    "latin-1 title": "Café\n0,8.25,music\n8.25,83.5,speech_music\n1234,3723.5,speech".encode("latin-1"),
    "columns": ',label,note,start_time,endTime\n,music,a,0,8.25\n,speech_music,,8.25,83.5\n,speech,"b, c",1234,3723.5',
    "clock": "0:00,0:08.25,music\n00:00:08.250,1:23.5,speech_music\n20:34,1:02:03.5,speech\n",
    "durations": "onset\tduration\tlabel\n0\t8.25\tmusic\n8.25\t75.25\tspeech_music\n1234\t2489.5\tspeech\n",
    "commented header": "# start duration label\n0\t8.25\tmusic\n8.25\t75.25\tspeech_music\n1234\t2489.5\tspeech\n",
    "dcase": "filename,onset,offset,event_label\na,0,8.25,music\na,8.25,83.5,speech_music\na,1234,3723.5,speech\n",
    "own name for the label": "start;end;Klasse\n0;8.25;music\n8.25;83.5;speech_music\n1234;3723.5;speech\n",
    "long note": 'start,end,label,note\n0,8.25,music,"a\nb"\n8.25,83.5,speech_music\n1234,3723.5,speech\n',
    "prose above": "From the start to the end\n0,8.25,music\n8.25,83.5,speech_music\n1234,3723.5,speech\n",
    "milliseconds": "start_ms,end_ms,label\n0,8250,music\n8250,83500,speech_music\n1234000,3723500,speech\n",
    "typed": "# mine\n1234   3723.5 speech \n  0 8.25s  music\n8.25 83.5 speech music\n",
    "quoted": '"0", "8.25", "music"\n"8.25", "83.5", "speech_music"\n"1.234e3", "3723.5", "speech"\n',
    "gaps": "0\t8.25\tmusic\n8.25\t83.5\tspeech_music\n83.5\t90\tgap\n95\t95\t\n99\t100\n1234\t3723.5\tspeech\n",
    "timeline": '{"type": "start", "source": "a", "format": 1}\n'
    + "".join(span(*row) for row in EXPECTED)
    + '{"type": "sp',
}


@pytest.mark.parametrize("kind", SAVED_AS)
def test_every_way_of_saving_gives_the_same_labels(tmp_path, kind):
    assert read(tmp_path, SAVED_AS[kind]) == EXPECTED


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("0\t5\tmusic\n4\t9\tspeech\n", "line 2: 'speech' from 4 to 9 s overlaps 'music' from 0 to 5 s"),
        ("0\t50\tmusic\n4\t9\tspeech\n", "line 2: .* overlaps"),
        (span(0, 5, "music") + span(4, 9, "speech"), "overlaps"),
        ("0\t5\tmusic\n9\t6\tspeech\n", "line 2: 'speech' from 9 to 6 s ends before it starts"),
        ("0\t5\tmusic\n5\t9\tspeach\n", "line 2: unknown label 'speach'; did you mean 'speech'"),
        (span(0, 5, "advert"), "unknown label 'advert'; the labels are speech, "),
        ("0\t5\tjingle\n", "line 1: unknown label 'jingle'; .*put clips in one folder for each class"),
        ("offset,duration,label\n0,5,music\n5,9,speech\n", "line 1: the header 'offset,duration,label' is not under"),
        ("Monday\n# offset duration label\n0 5 music\n", "line 2: the header"),
        ("label,offset,duration\nmusic,0,5\n", "line 1: the header"),
        ("start_sample,end_sample,label\n0,16000,music\n", "line 1: the header"),
        ("Anfang;Dauer;Klasse\n0;5;music\n", "line 1: the header"),
        ('0,5,music\n5,9,"speech\n9,12,music\n', "line 2: a quotation mark is not closed"),
        ("5\t5\tmusic\n", "line 1: 'music' marks a point"),
        ("-1\t5\tmusic\n", "line 1: '-1' is not a time"),
        ("0\t5\tmusic\n5\tnan\tspeech\n", "line 2: 'nan' is not a time"),
        ("0\t5\tmusic\n5\t1e999\tspeech\n", "line 2: '1e999' is not a time"),
        ("0\t5\tmusic\n5\t1.2.3\tspeech\n", "line 2: '1.2.3' is not a time"),
        ("O\t5\tmusic\n5\t9\tspeech\n", "line 1: "),
        ("0\tmusic\n5\t9\tspeech\n", "line 1: expected a start, an end and a label"),
        ("0,5,music\n#VALUE!,9,speech\n", "line 2: '#VALUE!' is not a time"),
        ("#DIV/0!,5,music\n5,9,speech\n", "line 1: expected a start"),
        ("0,0,8,5,music\n", "line 1: add a header"),
        ("0\t5\tmusic\n".encode("utf-16"), "not UTF-8"),
        ("", "no labelled spans"),
        ("start,end,label\n", "no labelled spans"),
        ("Good evening, and welcome.\n", "no labelled spans"),
    ],
)
def test_a_mistake_is_named_with_its_file(tmp_path, content, message):
    with pytest.raises(InputError, match=rf"show\.txt.*{message}"):
        read(tmp_path, content)


def test_a_boundary_dragged_by_hand_may_overlap_a_little(tmp_path):
    assert len(read(tmp_path, "0\t5.03\tmusic\n4.98\t9\tspeech\n")) == 2


def test_the_size_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(tables, "MAX_FILE_BYTES", 10)
    with pytest.raises(InputError, match="larger than the limit"):
        read(tmp_path, SAVED_AS["audacity"])


@given(st.sampled_from([text for text in SAVED_AS.values() if isinstance(text, str)]), st.data())
def test_any_damage_gives_labels_or_a_message(tmp_path_factory, text, data):
    at = data.draw(st.integers(0, len(text)))
    damaged = text[:at] + data.draw(st.text('\t\n ,;.:"-e019x{', max_size=6)) + text[at + 2 :]
    try:
        labels = read(tmp_path_factory.mktemp("labels"), damaged)
    except InputError as error:
        assert "show.txt" in str(error)
    else:
        assert all(0 <= start <= end and name in LABELS for start, end, name in labels)
