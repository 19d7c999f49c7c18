"""Tells a webhook, a command or one of Apprise's services about an alarm. No attempt outlasts the target's time-out."""

import asyncio
import html
import os
import re
import signal
import subprocess
from base64 import b64encode
from typing import Any
from urllib.parse import unquote, urlsplit

import aiohttp

from streamseg.child import Child, encode, receive
from streamseg.daemon.alarms.messages import headline, sentence
from streamseg.daemon.config import NotifyConfig
from streamseg.errors import StreamsegError
from streamseg.files import scratch_file
from streamseg.live.inputs.connections import Origin, proxy_for, tls_context
from streamseg.live.inputs.http import retry_after_s
from streamseg.secrets import HIDDEN, redact
from streamseg.text import json_line, printable
from streamseg.timeline.records import CLEARED, TRIPPED, AlarmRecord, to_json
from streamseg.version import __version__

_READ_BYTES = 1 << 16
_QUOTED_CHARACTERS = 300
_APPRISE_START_S = 120.0
_APPRISE_TYPES = {TRIPPED: "failure", CLEARED: "success"}


class DeliveryError(StreamsegError):
    """A target did not take an alarm."""

    def __init__(self, target: NotifyConfig, cause: str, retry_after_s: float = 0.0) -> None:
        super().__init__(f"cannot deliver alarms to {target.title}: {cause}")
        self.retry_after_s = retry_after_s


class Sender:
    """Makes attempts on one target, from one thread, and keeps its connection or its helper process between them."""

    def __init__(self, target: NotifyConfig) -> None:
        self.target = target
        self._loop = asyncio.Runner()
        self._session: aiohttp.ClientSession | None = None
        self._apprise: Child | None = None

    def send(self, alarm: AlarmRecord) -> None:
        """Raises `DeliveryError`."""
        fields = to_json(alarm) | {"text": sentence(alarm)}  # The field that chat services show.
        try:
            if self.target.url:
                self._notify(self.target.url, alarm)
            elif self.target.webhook:
                self._loop.run(self._post(self.target.webhook, fields))
            elif cause := _run(self.target, fields):
                raise DeliveryError(self.target, cause)
        except TimeoutError:
            raise DeliveryError(self.target, self._too_slow) from None
        except aiohttp.ClientResponseError:
            raise DeliveryError(self.target, "the answer is not valid HTTP") from None
        except (OSError, aiohttp.ClientError, ValueError) as error:
            cause = str(getattr(error, "os_error", error))
            raise DeliveryError(self.target, redact(cause)[:_QUOTED_CHARACTERS]) from None

    def close(self) -> None:
        if self._session:
            self._loop.run(self._session.close())
        self._loop.close()
        self._end_apprise()

    async def _post(self, url: str, fields: dict[str, Any]) -> None:
        parts = urlsplit(url)
        headers = {"User-Agent": f"streamseg/{__version__}"}
        user, _, host = parts.netloc.rpartition("@")
        if user:
            headers["Authorization"] = f"Basic {b64encode(unquote(user).encode()).decode()}"
        if parts.hostname == "hooks.slack.com":  # It would take `<!channel>` in a name for a call to everybody.
            fields["text"] = html.escape(fields["text"], quote=False)
        proxy = proxy_for(Origin.of(parts))
        self._session = self._session or aiohttp.ClientSession()
        async with self._session.post(
            parts._replace(netloc=host).geturl(),
            json=fields,
            headers=headers | self.target.headers,
            allow_redirects=False,  # That would turn the POST into an empty GET, and take the headers to another host.
            timeout=aiohttp.ClientTimeout(total=self.target.timeout_s),
            ssl=tls_context(None, 0),
            proxy=proxy and proxy.geturl(),
        ) as answer:
            if not 200 <= answer.status < 300:
                raise DeliveryError(self.target, f"answered HTTP {answer.status}", retry_after_s(answer.headers))

    def _notify(self, url: str, alarm: AlarmRecord) -> None:
        lines = [alarm.message, f"On air: {alarm.title}"] if alarm.title else [alarm.message]
        text = {"title": printable(headline(alarm)), "body": "\n".join(map(printable, lines))}
        order = {"url": url, "type": _APPRISE_TYPES.get(alarm.state, "info"), "timeout_s": self.target.timeout_s}
        self._apprise = self._apprise or Child("streamseg.daemon.alarms.apprise_process:main")
        channel, wait_s = self._apprise.channel, 0.0
        try:
            channel.settimeout(_APPRISE_START_S)
            channel.sendall(encode(order | text))
            while "cause" not in (answer := receive(channel)):
                channel.settimeout(self.target.timeout_s)
                wait_s = retry_after_s(answer.get("headers", {})) or wait_s
        except (EOFError, OSError) as error:
            ending = self._end_apprise()
            cause = self._too_slow if isinstance(error, TimeoutError) else f"Apprise ended with {ending}"
            raise DeliveryError(self.target, cause, wait_s) from None
        if answer["cause"]:
            raise DeliveryError(self.target, _without_parts_of(url, answer["cause"]), wait_s)

    def _end_apprise(self) -> str | None:
        child, self._apprise = self._apprise, None
        if not child:
            return None
        with child.channel:
            return child.kill()

    @property
    def _too_slow(self) -> str:
        return f"no whole answer within {self.target.timeout_s:g} s"


def _without_parts_of(url: str, text: str) -> str:
    """Each service keeps its secrets in another part of its URL, even in place of the host."""
    parts = {form for part in re.findall(r"[^/:@?&=#]{4,}", url.partition("://")[2]) for form in (part, unquote(part))}
    for part in sorted(parts, key=len, reverse=True):
        text = text.replace(part, HIDDEN)
    return " ".join(redact(text).split())[:_QUOTED_CHARACTERS]


def _run(target: NotifyConfig, alarm: dict[str, Any]) -> str | None:
    """Run the target's command, and return the cause of a failure."""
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
