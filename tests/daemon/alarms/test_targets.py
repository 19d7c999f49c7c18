import email.policy
import json
import socket
import threading
import time
from base64 import b64encode
from contextlib import closing, suppress

import pytest
import requests
from aiosmtpd.controller import Controller

from streamseg.child import encode, receive
from streamseg.daemon.alarms import apprise_process
from streamseg.daemon.alarms.targets import DeliveryError, Sender
from streamseg.daemon.config import NotifyConfig
from streamseg.timeline.records import AlarmRecord, to_json
from tests.daemon.harness import Webhook
from tests.servers import free_port

TITLE = "<b>Кино</b> & [x](y) @channel <!here>"
ALARM = AlarmRecord("fm1", "dead_air", "tripped", "too quiet", 30, 0, title=TITLE)


def send(alarm=ALARM, **keys):
    with closing(Sender(NotifyConfig(**{"timeout_s": 60} | keys))) as sender:
        sender.send(alarm)


def test_a_webhook_gets_the_record_a_sentence_and_its_credentials():
    with Webhook() as hook:
        send(webhook=hook.url.replace("//", "//me:p%40ss@"), headers={"X-Key": "k"})
    assert hook.taken == [to_json(ALARM) | {"text": "fm1: dead_air tripped: too quiet"}]
    assert (hook.headers["Authorization"], hook.headers["X-Key"]) == (f"Basic {b64encode(b'me:p@ss').decode()}", "k")


def test_a_redirect_is_a_failure():
    with Webhook(lambda _: 302) as hook, pytest.raises(DeliveryError, match="HTTP 302"):
        send(webhook=hook.url)


def test_a_command_gets_names_as_text(tmp_path):
    name, out = "$(touch x); 'é'", tmp_path / "out"
    script = '{ echo "$STREAMSEG_SOURCE"; cat; } > "$0"'
    send(AlarmRecord(name, "dead_air", "tripped", "", 30, 0), command=["sh", "-c", script, str(out)])
    variable, record = out.read_text().splitlines()
    assert variable == json.loads(record)["source"] == name


@pytest.mark.parametrize(
    ("command", "timeout_s", "cause"),
    [
        (["sh", "-c", "echo no pager >&2; exit 3"], 60, "exit status 3: no pager"),
        (["sleep", "600"], 0.1, "still running after 0.1 s"),
        (["/no/such/program"], 60, "No such file"),
    ],
)
def test_a_failed_command_names_the_cause(command, timeout_s, cause):
    with pytest.raises(DeliveryError, match=cause):
        send(command=command, timeout_s=timeout_s)


@pytest.mark.parametrize(("key", "scheme"), [("webhook", "http"), ("url", "json")])
def test_an_answer_that_trickles_in_ends_at_the_time_out(key, scheme):
    def trickle():
        with suppress(OSError), server.accept()[0] as connection:
            connection.sendall(b"HTTP/1.1 200 OK\r\nX-Slow: ")
            while connection.send(b"z"):
                time.sleep(0.05)

    with socket.create_server(("127.0.0.1", 0)) as server:
        threading.Thread(target=trickle, daemon=True).start()
        with pytest.raises(DeliveryError, match=r"no whole answer within 0\.5 s"):
            send(**{key: f"{scheme}://127.0.0.1:{server.getsockname()[1]}/"}, timeout_s=0.5)


def test_mail_arrives_with_a_subject_and_the_title_as_it_is():
    class Mailbox(list):
        async def handle_DATA(self, _server, _session, envelope):
            self.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
            return "250 OK"

    mailbox = Mailbox()
    server = Controller(mailbox, "127.0.0.1", free_port(), server_hostname="localhost", ready_timeout=60)
    server.start()
    try:
        send(url=f"mailto://127.0.0.1:{server.port}?from=monitor@example.org&to=engineer@example.org")
    finally:
        server.stop()
    [mail] = mailbox
    assert (mail["Subject"], mail["To"]) == ("fm1: dead_air tripped", "engineer@example.org")
    assert mail.get_content_type() == "text/plain"
    assert mail.get_content().splitlines() == ["too quiet", f"On air: {TITLE}"]


def test_mattermost_gets_a_post_that_it_takes_and_its_refusal_is_passed_on():
    with Webhook(lambda post: 400 if "type" in post else 200) as hook:
        url = f"mmost://127.0.0.1:{hook.server_port}/3ccdd113474722377935511fc85d3dd4"
        with closing(Sender(NotifyConfig(url=url, timeout_s=60))) as sender:
            sender.send(ALARM)
            hook.answer, hook.answer_headers = lambda _: 429, {"Retry-After": "30"}
            with pytest.raises(DeliveryError, match=r"the mmost service: .*429") as refusal:
                sender.send(ALARM)
    assert hook.taken[0]["text"].splitlines() == [
        "fm1: dead_air tripped",
        "too quiet",
        "On air: \\<b\\>Кино\\</b\\> & \\[x\\](y) @\u200bchannel \\<!here\\>",
    ]
    assert refusal.value.retry_after_s == 30
    assert "3ccdd" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "needed", "escaped"),
    [
        ("slack://T1JJ3T3L2/A1BRTD4JD/TIiajkdnlazkcOXrIdevi7FQ", "attachments", "&lt;!here&gt;"),
        (f"discord://{'1' * 24}/{'t' * 64}", "content", "\\\\<!here\\\\>"),
        ("tgram://123456789:abcdefg_hijklmnop/100", "chat_id", "&lt;!here&gt;"),
        ("workflows://teams.invalid:443/T1JJ3T3L2/A1BRTD4JD", "attachments", "\\\\[x\\\\]"),
    ],
)
def test_chat_services_get_their_own_form_with_the_text_escaped(url, needed, escaped, monkeypatch):
    posts = []

    def take(_session, request, **_):
        posts.append(json.loads(request.body))
        answer = requests.Response()
        answer.status_code, answer._content = 200, b"ok"
        return answer

    order = {"url": url, "type": "failure", "timeout_s": 0, "title": "fm1: dead_air tripped", "body": TITLE}
    monkeypatch.setattr(requests.Session, "send", take)
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(encode(order) + encode(None))
        apprise_process.main(theirs)
        assert [receive(ours), receive(ours)] == [{"started": True}, {"cause": None}]
    [post] = posts
    assert needed in post
    assert escaped in json.dumps(post)
    assert "@channel" not in json.dumps(post)
    assert "http" not in json.dumps(post).replace("http://adaptivecards.io/schemas", "")
