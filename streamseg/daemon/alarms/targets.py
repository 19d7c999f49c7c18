"""One attempt to tell a webhook or a command about an alarm."""

import http.client
import json
import os
import signal
import subprocess
import time
import urllib.error
import urllib.request
from base64 import b64encode
from typing import Any
from urllib.parse import unquote, urlsplit

from streamseg.daemon.alarms.rules import AlarmChange
from streamseg.daemon.config import NotifyConfig
from streamseg.errors import StreamsegError
from streamseg.files import scratch_file
from streamseg.secrets import redact
from streamseg.text import json_line
from streamseg.timeline.records import AlarmRecord, to_json
from streamseg.version import __version__

_READ_BYTES = 1 << 16
_QUOTED_CHARACTERS = 300


class DeliveryError(StreamsegError):
    """A target did not take an alarm."""


def trial_alarm() -> AlarmRecord:
    return AlarmChange("test", "test", time.time(), time.time(), "this is only a test").record("streamseg")


def sentence(alarm: AlarmRecord) -> str:
    return f"{alarm.source}: {alarm.alarm} {alarm.state}: {alarm.message}"


def send(target: NotifyConfig, record: AlarmRecord) -> None:
    alarm = to_json(record) | {"text": sentence(record)}  # The field that chat services show.
    if cause := _post(target.webhook, target, alarm) if target.webhook else _run(target, alarm):
        raise DeliveryError(f"cannot deliver alarms to {target.title}: {cause}")


class _NoRedirects(urllib.request.HTTPRedirectHandler):
    """Following one would turn the POST into an empty GET, and take the headers to another host."""

    def redirect_request(self, *_: object, **__: object) -> None:
        return None


def _post(url: str, target: NotifyConfig, alarm: dict[str, Any]) -> str | None:
    """Return the cause of a failure."""
    parts = urlsplit(url)
    headers = {"Content-Type": "application/json", "User-Agent": f"streamseg/{__version__}"}
    user, _, host = parts.netloc.rpartition("@")
    if user:
        headers["Authorization"] = f"Basic {b64encode(unquote(user).encode()).decode()}"
    url = parts._replace(netloc=host).geturl()
    request = urllib.request.Request(url, json.dumps(alarm).encode(), headers | target.headers)
    try:
        urllib.request.build_opener(_NoRedirects).open(request, timeout=target.timeout_s).close()
    except urllib.error.HTTPError as error:
        error.close()
        return f"answered HTTP {error.code}"
    except (OSError, http.client.HTTPException, ValueError) as error:
        return redact(str(getattr(error, "reason", error)))[:_QUOTED_CHARACTERS]
    return None


def _run(target: NotifyConfig, alarm: dict[str, Any]) -> str | None:
    """Return the cause of a failure."""
    fields = ("source", "alarm", "state", "message", "text")
    environment = os.environ | {f"STREAMSEG_{field.upper()}": alarm[field] for field in fields}
    try:
        with (
            scratch_file() as complaints,
            subprocess.Popen(
                target.command,
                stdin=subprocess.PIPE,
                stdout=subprocess.DEVNULL,
                stderr=complaints,
                env=environment,
                start_new_session=True,
            ) as process,
        ):
            try:
                process.communicate(json_line(alarm).encode(), target.timeout_s)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                return f"still running after {target.timeout_s:g} s"
            if process.returncode:
                complaints.seek(max(0, complaints.tell() - _READ_BYTES))
                # Cutting first could leave half a secret, which nothing would recognise.
                said = " ".join(redact(complaints.read().decode(errors="replace")).split())[-_QUOTED_CHARACTERS:]
                return f"exit status {process.returncode}" + (f": {said}" if said else "")
    except OSError as error:
        return str(error)
    return None
