from pathlib import Path

from streamseg.reports.incidents import Incident, find_incidents
from streamseg.timeline.reader import read_records
from streamseg.timeline.records import AlarmRecord, OpenAlarmRecord, StartRecord, TitleRecord
from streamseg.timeline.utc import parse_utc
from tests.support import ROOT


def trip(since, name="dead_air", source="fm1", **more):
    return AlarmRecord(source, name, "tripped", "too quiet", since + 30, since, **more)


def clear(since, until, name="dead_air", **more):
    return AlarmRecord("fm1", name, "cleared", "over", until + 10, since, until_utc=until, **more)


def found(*records, folder=Path()):
    return find_incidents((folder, record) for record in records)


def times(*records):
    return [(each.start_utc, each.end_utc) for each in found(*records)]


def test_an_incident_of_the_first_release_crosses_a_restart_and_leaves_out_the_waits():
    start, end = parse_utc("2026-03-01T06:00:19Z"), parse_utc("2026-03-01T06:01:40Z")
    assert found(*read_records(ROOT / "tests" / "timeline" / "format-1.jsonl")) == [
        Incident("fm1", "dead_air", start, end, "below -40 dBFS for 30 s", "Café <live>", ())
    ]


def test_order_and_repeats_do_not_matter():
    records = [trip(100), clear(100, 200), trip(300), clear(300, 400), trip(500)]
    assert times(*records) == times(*records[::-1], *records) == [(100, 200), (300, 400), (500, None)]


def test_alarms_and_sources_are_kept_apart():
    assert times(trip(100), trip(110, "hiss"), trip(120, source="fm2"), clear(110, 150, "hiss")) == [
        (100, None),
        (110, 150),
        (120, None),
    ]


def test_a_second_trip_without_a_clear_is_the_same_incident():
    assert times(trip(100), trip(140), clear(140, 300)) == [(100, 300)]


def test_a_clear_or_a_restatement_stands_in_for_a_trip_that_has_expired():
    restated = OpenAlarmRecord("fm1", "hiss", "open", "noise", 530, 500)
    incidents = found(clear(100, 200, cause="the left leg is dead", title="Song"), restated)
    assert [(each.end_utc, each.message, each.title) for each in incidents] == [
        (200, "the left leg is dead", "Song"),
        (None, "noise", ""),
    ]


def test_the_title_is_that_of_the_faults_first_moment_in_its_own_run():
    titles = [TitleRecord("fm1", 0, "Before", 50), TitleRecord("fm1", 0, "During", 110)]
    runs = [StartRecord("fm1", start_utc=50), StartRecord("fm1", start_utc=250)]
    incidents = found(*titles, *runs, trip(100), clear(100, 200), trip(300))
    assert [each.title for each in incidents] == ["Before", ""]


def test_only_clips_that_exist_in_the_folder_are_listed(tmp_path):
    (folder := tmp_path / "fm1").mkdir()
    for path in (folder / "a.mp3", tmp_path / "other.mp3"):
        path.touch()
    names = "a.mp3", "gone.mp3", "../other.mp3", str(tmp_path / "other.mp3"), "nul\0.mp3"
    [incident] = found(trip(100, clips=names[:1]), clear(100, 200, clips=names), folder=folder)
    assert incident.clips == (folder / "a.mp3",)
