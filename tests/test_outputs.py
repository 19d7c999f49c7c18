import os
import shutil
from pathlib import Path

import pytest

from streamseg.errors import InputError, UsageError
from streamseg.outputs import Output

LIVE = '{"type": "start", "source": "fm1", "format": 1}\n'


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in "fm1", "fm2":
        Path(name).mkdir()
        Path(name, "x.mp3").write_text("audio")
        os.utime(Path(name, "x.mp3"), (5, 5))


def write(text, *inputs, name="out.txt", **options):
    said = []
    with Output(Path(name), map(Path, inputs or ["fm1/x.mp3"]), said.append, **options).text() as stream:
        stream.write(text)
    return said


def files():
    return {path.name: path.read_text() for path in Path().glob("out*")}


def run_of(source):
    return f'{{"type": "start", "source": "{source}", "size": 5, "mtime": 5.0}}\n'


def test_the_same_input_replaces_its_output_however_it_is_spelt():
    Path("link").symlink_to("fm1")
    for number, spelling in enumerate(["fm1/x.mp3", Path("fm1/x.mp3").absolute(), "fm2/../fm1/x.mp3", "link/x.mp3"]):
        assert write(str(number), spelling) == []
    Path("fm1").rename("moved")
    assert write("moved", "moved/x.mp3") == write("more", "moved/x.mp3", "fm2/x.mp3") == []
    assert files() == {"out.txt": "more"}


def test_everything_else_is_set_aside_with_a_word():
    Path("out.txt").write_text("mine")
    assert write("one") == ["out.txt: was there before, and is kept as out.txt.edited-1"]
    Path("out.txt").write_text("ONE")
    assert len(write("one") + write("two", "fm2/x.mp3") + write("music", "fm2/x.mp3", variant="music")) == 3
    kept = {"out.txt.edited-1": "mine", "out.txt.edited-2": "ONE", "out.txt.old-1": "one", "out.txt.old-2": "two"}
    assert files() == kept | {"out.txt": "music"}


def test_an_identical_file_is_no_loss():
    Path("out.txt").write_text("same")
    assert (write("same"), files()) == ([], {"out.txt": "same"})


def test_a_failed_write_moves_nothing():
    Path("out.txt").write_text("mine")
    with pytest.raises(TypeError):
        write(None)
    assert (files(), list(Path().glob(".*"))) == ({"out.txt": "mine"}, [])


@pytest.mark.parametrize("receipt", [True, False])
@pytest.mark.parametrize("added", ["", LIVE])
def test_a_timeline_of_something_else_is_refused(receipt, added):
    write(run_of("fm1/x.mp3"), name="out.jsonl")
    with Path("out.jsonl").open("a") as file:
        file.write(added)
    if not receipt:
        shutil.rmtree(".streamseg")
    before = files()
    with pytest.raises(InputError, match=r"holds the timeline of .*fm1"):
        write("new", "fm1/x.mp3" if added else "fm2/x.mp3", name="out.jsonl")
    assert files() == before


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-8"])
def test_a_live_timeline_is_known_as_editors_save_it(encoding):
    Path("out.jsonl").write_text("\n" * (encoding == "utf-8") + LIVE, encoding, newline="\r\n")
    with pytest.raises(InputError, match="holds the timeline of fm1"):
        write("new", name="out.jsonl")


def test_the_timeline_of_another_pipe_stays_in_sight_of_reports():
    os.mkfifo("pipe")
    for text in run_of("a"), run_of("a"), run_of("b"):
        write(text, "pipe", name="out.jsonl")
    assert files() == {"out.jsonl": run_of("b"), "out.old-1.jsonl": run_of("a")}


def test_an_input_is_never_an_output():
    Path("out.txt").symlink_to("fm1/x.mp3")
    with pytest.raises(UsageError, match="is an input"):
        write("new")


def test_the_data_is_on_the_disk_before_it_takes_the_name(monkeypatch):
    seen = []
    monkeypatch.setattr(os, "fsync", lambda file: seen.append((os.fstat(file).st_ino, Path("out.txt").exists())))
    write("new")
    assert seen == [(Path("out.txt").stat().st_ino, False), (Path().stat().st_ino, True)]
