"""Named sources of a real PulseAudio."""

import re
import subprocess

from tests.servers import pulse_environment, pulseaudio, running
from tests.support import AUDIO, ffmpeg, need, run
from tests.watching import of_type, watching


def test_a_source_is_chosen_by_name_and_no_other_is_heard_when_it_goes(tmp_path, monkeypatch):
    for name, value in pulse_environment(tmp_path).items():
        monkeypatch.setenv(name, value)
    ffmpeg("-i", AUDIO / "speech.opus", "-af", "pan=stereo|c1=c0", "-ar", 48000, sound := tmp_path / "right.wav")
    with pulseaudio(tmp_path), watching() as sources:
        load = [need("pactl"), "load-module", "module-null-sink", "sink_name=studio", "rate=48000", "norewinds=1"]
        module = subprocess.run(load, capture_output=True, text=True, check=True).stdout.strip()
        assert re.search(r"^mic:studio.monitor +2 channels +48000 Hz", run("devices").stdout, re.MULTILINE)
        with running(need("paplay"), "--device=studio", sound):
            left, right = (sources.add(str(each), "mic:Studio.monitor", channel=each, stall_s=60) for each in (1, 2))
            other = sources.add("other", "mic:air.monitor", stall_s=60)
            sources.hear(4)
        subprocess.run(["pactl", "unload-module", module], check=True)
        sources.until(lambda: right.details)
        assert other.details == []
    assert right.details[0] == "the sound server no longer gives studio.monitor"
    assert right.is_speech
    assert {span["label"] for source in (left, other) for span in of_type(source.records, "span")} == {"silence"}
