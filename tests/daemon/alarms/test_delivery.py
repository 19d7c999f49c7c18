import json
import time
from base64 import b64encode

import pytest

from streamseg.daemon.alarms import delivery as delivery_module
from streamseg.daemon.alarms.delivery import Delivery
from streamseg.daemon.alarms.rules import AlarmChange
from streamseg.daemon.alarms.targets import DeliveryError, send
from streamseg.daemon.config import NotifyConfig
from streamseg.daemon.loading import load_config
from streamseg.timeline.records import to_json
from tests.daemon.harness import Webhook, source, table
from tests.servers import wait_for
from tests.support import CLIP, run


def alarm(name, state="tripped"):
    return AlarmChange("dead_air", state, 30, 0, "too quiet").record(name)


def configure(folder, *targets):
    (path := folder / "c.toml").write_text(source("a", CLIP) + "".join(table("[[notify]]", **each) for each in targets))
    return path


def test_a_webhook_gets_the_record_a_sentence_and_its_credentials():
    with Webhook() as hook:
        send(NotifyConfig(webhook=hook.url.replace("//", "//me:p%40ss@"), headers={"X-Key": "k"}), alarm("fm1"))
    assert hook.taken == [to_json(alarm("fm1")) | {"text": "fm1: dead_air tripped: too quiet"}]
    assert (hook.headers["Authorization"], hook.headers["X-Key"]) == (f"Basic {b64encode(b'me:p@ss').decode()}", "k")


def test_a_redirect_is_a_failure():
    with Webhook(lambda _: 302) as hook, pytest.raises(DeliveryError, match="HTTP 302"):
        send(NotifyConfig(webhook=hook.url), alarm("fm1"))


def test_a_command_gets_names_as_text(tmp_path):
    name, out = "$(touch x); 'é'", tmp_path / "out"
    script = '{ echo "$STREAMSEG_SOURCE"; cat; } > "$0"'
    send(NotifyConfig(command=["sh", "-c", script, str(out)], timeout_s=60), alarm(name))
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
        send(NotifyConfig(command=command, timeout_s=timeout_s), alarm("fm1"))


def test_retries_keep_each_alarm_in_order_and_hold_up_no_other(tmp_path, monkeypatch):
    monkeypatch.setattr(delivery_module, "FIRST_RETRY_S", 0.01)
    with Webhook(lambda alarm: 500 if alarm["source"] == "a" else 200) as hook:
        delivery = Delivery(load_config(configure(tmp_path, {"webhook": hook.url})))
        for record in (alarm("a"), alarm("a", "cleared"), alarm("b")):
            delivery.put(record)
        wait_for(lambda: hook.taken and len(hook.attempts) > 3)
        assert delivery.problems == ["cannot deliver alarms to the webhook at 127.0.0.1: answered HTTP 500"]
        hook.answer = lambda _: 200
        wait_for(lambda: not delivery.problems)
        delivery.close(time.monotonic() + 30)
    assert [each["text"].split(": too")[0] for each in hook.taken] == [
        "b: dead_air tripped",
        "a: dead_air tripped",
        "a: dead_air cleared",
    ]
    assert not list(tmp_path.glob("timelines/.outbox*"))


def test_the_test_alarm_tries_every_target_and_reports_each(tmp_path):
    with Webhook() as hook:
        result = run(
            "serve", "--config", configure(tmp_path, {"command": ["false"]}, {"webhook": hook.url}), "--test-alarm"
        )
    assert (result.returncode, result.stdout) == (1, "delivered to the webhook at 127.0.0.1\n")
    assert result.stderr == "streamseg: cannot deliver alarms to the command false: exit status 1\n"
    assert [each["state"] for each in hook.taken] == ["test"]
