from types import SimpleNamespace

from streamseg.batch import progress


def test_a_log_gets_an_estimate_by_bytes_now_and_then(monkeypatch, capsys):
    clock = SimpleNamespace(monotonic=lambda: 0)
    monkeypatch.setattr(progress, "time", clock)
    shown = progress.Progress([10, 15, 75])
    shown.advance(10)
    clock.monotonic = lambda: 30
    shown.advance(15)
    assert capsys.readouterr().err == "streamseg: 2 of 3 files, 25%, about 0:01:30 left\n"
