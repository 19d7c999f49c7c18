"""Labelling opens no connection and leaves no file, by our code or a library's."""

import re
import shutil
import subprocess
import sys

import pytest

from tests.support import CLIP, ROOT, STREAMSEG, need

# onnxruntime first tries to report 9 s after it loads, so one caller stays alive for longer.
LONG_LIVED = "import time, streamseg; print(streamseg.segment('a.opus')); time.sleep(12)"


@pytest.mark.parametrize(
    "command",
    [
        pytest.param([*STREAMSEG, "segment", "a.opus", "b.opus"], id="segment"),
        pytest.param([*STREAMSEG, "listen", "a.opus", "--speed", "100"], id="listen"),
        pytest.param([sys.executable, "-c", LONG_LIVED], id="python"),
    ],
)
def test_labelling_opens_no_connection_and_leaves_no_file(tmp_path, command):
    inputs = {shutil.copy(CLIP, tmp_path / name) for name in ("a.opus", "b.opus")}
    environment = {"HOME": str(tmp_path), "TMPDIR": str(tmp_path), "PYTHONPATH": str(ROOT), "PATH": "/usr/bin:/bin"}
    # In an empty network namespace nothing can get out, and the kernel counts each attempt as having no route.
    script = '"$@" && cat /proc/net/snmp /proc/net/snmp6 >&2'
    isolated = [need("unshare"), "--map-root-user", "--net", "sh", "-c", script, "sh", *command]
    result = subprocess.run(isolated, cwd=tmp_path, env=environment, capture_output=True, text=True, timeout=300)
    assert "speech_music" in result.stdout, result.stderr
    ipv4 = dict(zip(*map(str.split, re.findall(r"(?m)^Ip: (.*)", result.stderr)), strict=True))
    assert [ipv4["OutNoRoutes"], *re.findall(r"Ip6OutNoRoutes\s+(\d+)", result.stderr)] == ["0", "0"]
    assert set(tmp_path.rglob("*")) == inputs
