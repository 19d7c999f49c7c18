"""The process in which Apprise sends, so that an attempt can be ended at its deadline, whatever it is waiting for.

It answers each order with `started`, then `headers` for each HTTP refusal, then `cause`, which is None after a success.
"""

import logging
import re
import signal
import socket
from typing import Any

import apprise
import requests

from streamseg.child import encode, receive

_MARKUP = re.compile(r"[\\*`~|<>\[\]]|(?<![^\W_])_|_(?![^\W_])")
_SHOW_TEXT_AS_MARKDOWN = ("Mattermost", "Discord")
"""Apprise escapes text for the other services, but takes these to show plain text as it is."""


def main(channel: socket.socket) -> None:
    causes: list[str] = []
    handler = logging.Handler(logging.WARNING)
    handler.emit = lambda record: causes.append(record.getMessage())  # type: ignore[method-assign]
    logging.getLogger("apprise").addHandler(handler)
    _report_retry_after(channel)
    # Without these addresses no message makes its reader fetch a logo.
    asset = apprise.AppriseAsset(app_id="streamseg", app_desc="streamseg", image_url_mask="", image_url_logo="")
    services = apprise.Apprise(asset=asset)
    while order := receive(channel):
        if not len(services):
            services.add(order["url"])
        name = str(services[0].service_name) if len(services) else ""
        title, body = (_inert(order[key], name) for key in ("title", "body"))
        causes.clear()
        _say(channel, started=True)
        signal.setitimer(signal.ITIMER_REAL, 2 * order["timeout_s"])  # Ends us if the daemon is not there to.
        sent = services.notify(body, title, order["type"], apprise.NotifyFormat.TEXT)
        signal.setitimer(signal.ITIMER_REAL, 0)
        _say(channel, cause=None if sent else " ".join(causes) or "the service did not take it")


def _inert(text: str, service: str) -> str:
    """A space of no width keeps a name or a title such as `@channel` from calling anybody."""
    text = re.sub(r"(?<!\w)@", "@\u200b", text) if service != "E-Mail" else text
    return _MARKUP.sub(r"\\\g<0>", text) if service in _SHOW_TEXT_AS_MARKDOWN else text


def _report_retry_after(channel: socket.socket) -> None:
    """Apprise tells its caller nothing of an HTTP answer, so look at each one as it arrives."""
    send = requests.Session.send

    def watched(*arguments: Any, **options: Any) -> requests.Response:
        answer = send(*arguments, **options)
        if not answer.ok:
            _say(channel, headers={name: answer.headers.get(name, "") for name in ("Retry-After", "Date")})
        return answer

    requests.Session.send = watched  # type: ignore[method-assign]


def _say(channel: socket.socket, **fields: object) -> None:
    channel.sendall(encode(fields))
