from pathlib import Path
from zoneinfo import ZoneInfo

import pytest

from streamseg.batch.dating import TimePattern, parse_start_time
from streamseg.errors import InputError, UsageError
from streamseg.timeline.utc import parse_utc

BERLIN = ZoneInfo("Europe/Berlin")
FIVE_UTC = parse_utc("2026-03-01T05:00:00Z")


@pytest.mark.parametrize(
    "text", ["2026-03-01T06:00:00", " 2026-03-01 06:00", "2026-03-01t05:00:00z", "20260301T000000-0500"]
)
def test_a_start_time_as_people_write_it(text):
    assert parse_start_time(text, BERLIN) == FIVE_UTC


@pytest.mark.parametrize(
    ("text", "cause"),
    [("03/01/2026", "write it like"), ("2026-10-25 02:30", "happens twice"), ("2026-03-29 02:30", "does not exist")],
)
def test_a_doubtful_start_time_is_refused(text, cause):
    with pytest.raises(UsageError, match=cause):
        parse_start_time(text, BERLIN)


@pytest.mark.parametrize(
    ("pattern", "path"),
    [
        ("%Y%m%d-%H%M%S", "/20200101-000000/fm1_20260301-060000.mp3"),
        ("%Y/%m/%d/*_%H.", "/logs/2026/03/01/fm1_06.mp3"),
        ("(%d %b %y) %Hh", "/Show (01 MAR 26) 06h.wav"),
        ("%Y%j%H", "/202606006.wav"),
        ("%Y-%m-%dT%H%M%z", "/2026-03-01T0500Z.wav"),
        ("%s", "/fm1-1772341200.ts"),
    ],
)
def test_a_time_is_found_in_a_path(pattern, path):
    assert TimePattern(pattern, BERLIN)(Path(path)).utc_s == FIVE_UTC


def test_the_series_is_the_path_without_the_time():
    assert TimePattern("%Y/*_%m%d-%H", BERLIN)(Path("/logs/2026/fm1_0301-06.mp3")).series == "/logs/*/fm1_*-*.mp3"


@pytest.mark.parametrize("name", ["jingle.wav", "202613010600.wav", "20260301060000.wav", "202610250230.wav"])
def test_a_name_without_one_certain_time_is_an_error(name):
    with pytest.raises(InputError, match=name):
        TimePattern("%Y%m%d%H%M", BERLIN)(Path("/", name))


@pytest.mark.parametrize("pattern", ["%H%M", "%Y%m%d%Q", "%Y%m%d%", "%Y/%Y%m%d", "YYYYMMDD"])
def test_an_unusable_pattern_is_refused(pattern):
    with pytest.raises(UsageError, match="--time-pattern"):
        TimePattern(pattern, BERLIN)
