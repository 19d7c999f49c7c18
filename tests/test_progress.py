import io

from streamseg import progress as module
from streamseg.progress import progress


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_log_gets_plain_lines_and_only_from_long_work(monkeypatch, capsys):
    with progress("Labelling", 4) as advance:
        advance()
        monkeypatch.setattr(module, "LOG_INTERVAL_S", 0)
        advance(2)
    [line] = capsys.readouterr().err.splitlines()
    assert line.startswith("streamseg: Labelling: 75%, about 0:00:")


def test_a_terminal_gets_a_bar_and_the_title_as_text(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setattr("sys.stderr", terminal := Terminal())
    with progress("[/bold] files", 4) as advance:
        advance(2)
    assert "[/bold] files" in terminal.getvalue()
    assert "50%" in terminal.getvalue()
