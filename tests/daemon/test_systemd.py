import re
import signal
import socket
import subprocess

import pytest

from tests.daemon.harness import ANY_PORT, Daemon, source
from tests.support import ROOT, need

UNITS = [ROOT / "systemd" / name for name in ("streamseg.service", "streamseg@.service")]


@pytest.mark.parametrize("unit", UNITS, ids=lambda path: path.name)
def test_the_unit_verifies_and_is_hardened(unit):
    def analyze(*arguments):
        return subprocess.run([need("systemd-analyze"), *arguments, unit], capture_output=True, text=True, check=True)

    assert "streamseg" not in analyze("verify").stderr
    assert float(re.search(r"exposure level .*: ([\d.]+)", analyze("security", "--offline=true").stdout)[1]) <= 2.5


def test_the_template_differs_only_by_its_instance():
    plain, template = (path.read_text().partition("[Unit]")[2] for path in UNITS)
    assert template.replace("%i.toml", "streamseg.toml").replace(" (%i)", "").replace("@%i", "") == plain


@pytest.mark.parametrize("abstract", [False, True])
def test_the_notify_protocol_on_a_real_socket(tmp_path, abstract):
    def wait_for(start):
        while not manager.recv(4096).decode().startswith(start):
            pass

    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as manager:
        manager.bind("\0" * abstract + str(tmp_path / "n"))
        manager.settimeout(90)
        environment = {"NOTIFY_SOCKET": "@" * abstract + str(tmp_path / "n"), "WATCHDOG_USEC": "2000000"}
        with Daemon(tmp_path, ANY_PORT + source("absent", "absent.wav"), **environment) as daemon:
            wait_for("READY=1")
            for _ in range(3):  # The only source is down, which is no business of the watchdog's.
                wait_for("WATCHDOG=1")
            daemon.process.send_signal(signal.SIGHUP)
            wait_for("RELOADING=1")
            wait_for("READY=1")
            daemon.reload("not a configuration")
            wait_for("STATUS=0 of 1 sources up, 0 alarms; the last reload failed")
            daemon.process.terminate()
            wait_for("STOPPING=1")
            assert daemon.process.wait(60) == 0
