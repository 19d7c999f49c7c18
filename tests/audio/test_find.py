import os

from streamseg.audio.find import find_inputs


def test_files_that_are_passed_over_are_reported_unless_hidden_or_named(tmp_path):
    for name in "a.wav", "b.UL", "c.sln16", "notes.txt", "odd.xyz", ".hidden":
        (tmp_path / name).touch()
    errors, passed_over = [], []
    found = find_inputs([tmp_path, tmp_path / "odd.xyz"], errors.append, on_passed_over=passed_over.append)
    assert [entry.path.name for entry in found] == ["a.wav", "b.UL", "c.sln16", "odd.xyz"]
    assert (errors, passed_over) == ([], [tmp_path / "notes.txt"])


def test_a_folder_too_deep_for_the_system_fails_alone(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "z.wav").touch()
    for depth in range(1, 2_101):
        os.mkdir("d")  # noqa: PTH102
        os.chdir("d")
        if depth == 1_200:
            open("deep.wav", "w").close()  # noqa: PTH123
    errors = []
    try:
        assert [entry.path.name for entry in find_inputs([tmp_path], errors.append)] == ["deep.wav", "z.wav"]
        assert [str(error).rpartition(": ")[2] for error in errors] == ["File name too long"]
    finally:  # pytest's own clean-up recurses.
        for _ in range(2_100):
            for name in os.listdir():  # noqa: PTH208
                os.remove(name)  # noqa: PTH107
            os.chdir("..")
            os.rmdir("d")  # noqa: PTH106
