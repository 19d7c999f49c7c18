"""Tells systemd how the service is doing (sd_notify(3)). Without systemd it does nothing."""

import os
import socket
import time
from contextlib import suppress


class Systemd:
    def __init__(self) -> None:
        # Taken out of the environment, so that an alarm command cannot speak for the service.
        address = os.environ.pop("NOTIFY_SOCKET", "")
        self._address = "\0" + address[1:] if address.startswith("@") else address
        ours = os.environ.pop("WATCHDOG_PID", str(os.getpid())) == str(os.getpid())
        self._ping_every_s = int(os.environ.pop("WATCHDOG_USEC", "0")) / 4e6 if ours else 0.0
        self._ping_at = 0.0
        self._status = ""

    def send(self, *assignments: str) -> None:
        if self._address:
            with suppress(OSError), socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as sender:
                sender.sendto("\n".join(assignments).encode(errors="replace"), socket.MSG_DONTWAIT, self._address)

    def alive(self, status: str) -> None:
        """Only the audio loop may call this: the watchdog is there to catch that loop getting stuck."""
        if self._ping_every_s and time.monotonic() >= self._ping_at:
            self._ping_at = time.monotonic() + self._ping_every_s
            self.send("WATCHDOG=1")
        if status != self._status:
            self._status = status
            self.send(f"STATUS={status}")
