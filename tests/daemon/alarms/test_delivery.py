import threading
import time

import pytest

from streamseg.daemon.alarms import courier
from streamseg.daemon.alarms.delivery import Delivery
from streamseg.daemon.alarms.messages import trial_alarm
from streamseg.daemon.alarms.targets import Sender
from streamseg.daemon.loading import load_config
from streamseg.timeline.records import AlarmRecord
from tests.daemon.harness import Webhook, source, table
from tests.servers import wait_for
from tests.support import CLIP, run

SINCE_UTC = time.time()


def alarm(name, state="tripped", kind="dead_air"):
    return AlarmRecord(name, kind, state, "too quiet", time.time(), SINCE_UTC)


def told(hook):
    return [f"{each['source']} {each['state']}" for each in hook.taken]


@pytest.fixture
def configure(tmp_path):
    def configure(*targets):
        text = source("a", CLIP) + source("b", CLIP) + "".join(table("[[notify]]", **each) for each in targets)
        (tmp_path / "c.toml").write_text(text)
        return load_config(tmp_path / "c.toml")

    return configure


@pytest.fixture
def deliver(configure):
    def deliver(*targets):
        started.append(Delivery(configure(*targets)))
        return started[-1]

    started = []
    yield deliver
    for delivery in started:
        delivery.close(time.monotonic() + 30)


def test_retries_keep_each_alarm_in_order_and_hold_up_no_other(deliver, tmp_path, monkeypatch):
    monkeypatch.setattr(courier, "FIRST_RETRY_S", 0.01)
    with Webhook(lambda alarm: 500 if alarm["source"] == "a" else 200) as hook:
        delivery = deliver({"webhook": hook.url})
        for record in (alarm("a"), alarm("a", "cleared"), alarm("b"), alarm("b", "cleared")):
            delivery.put(record)
        wait_for(lambda: len(hook.taken) == 2 and len(hook.attempts) > 4)
        assert delivery.problems == ["cannot deliver alarms to the webhook at 127.0.0.1: answered HTTP 500"]
        hook.answer = lambda _: 200
        wait_for(lambda: not delivery.problems)
        delivery.close(time.monotonic() + 30)
    assert told(hook) == ["b tripped", "b cleared", "a tripped", "a cleared"]
    assert not list(tmp_path.glob("timelines/.outbox*"))


@pytest.mark.parametrize(
    ("headers", "pauses_s"), [({}, [0.05, 0.1, 0.2, 0.4]), ({"Retry-After": "1"}, [1])], ids=["own", "asked"]
)
def test_a_target_gets_its_pause_however_many_alarms_wait(deliver, monkeypatch, headers, pauses_s):
    monkeypatch.setattr(courier, "FIRST_RETRY_S", 0.05)
    times, all_waiting = [], threading.Event()

    def answer(_):
        all_waiting.wait(60)
        times.append(time.monotonic())
        return 429 if len(times) <= len(pauses_s) else 200

    with Webhook(answer) as hook:
        hook.answer_headers = headers
        delivery = deliver({"webhook": hook.url})
        for number in range(60):
            delivery.put(alarm(str(number)))
        all_waiting.set()
        wait_for(lambda: len(hook.taken) == 60)
    assert len(hook.attempts) == 60 + len(pauses_s)
    assert all(times[index + 1] - times[index] >= pause_s for index, pause_s in enumerate(pauses_s))


@pytest.mark.parametrize("how", ["reload", "restart", "two reloads"])
def test_a_corrected_address_gets_what_waited_and_no_other_target_gets_it_again(deliver, configure, how):
    with Webhook(lambda _: 404) as wrong, Webhook() as right, Webhook() as other:
        delivery = deliver({"webhook": wrong.url}, kept := {"webhook": other.url})
        delivery.put(alarm("a"))
        wait_for(lambda: wrong.attempts and other.taken)
        if how == "two reloads":
            delivery.configure(configure(kept))
        delivery.put(alarm("a", "cleared"))
        if how == "restart":
            delivery.put(trial_alarm())  # Once this has arrived, the clear is known to be delivered.
            wait_for(lambda: len(other.taken) == 3)
            delivery.close(time.monotonic() + 30)
            delivery = deliver({"webhook": right.url}, kept)
        else:
            delivery.configure(configure({"webhook": right.url}, kept))
        delivery.put(alarm("b"))
        wait_for(lambda: {"a cleared", "b tripped"} <= set(told(right)) and "b tripped" in told(other))
    for hook in (right, other):
        assert [each for each in told(hook) if each.startswith("a")] == ["a tripped", "a cleared"]


def test_a_target_hears_only_of_its_sources_and_alarms(deliver):
    with Webhook() as hook:
        delivery = deliver({"webhook": hook.url, "sources": ["a"], "alarms": ["dead_air"]})
        for record in (alarm("b"), alarm("a", kind="stuck"), alarm("a"), trial_alarm()):
            delivery.put(record)
        wait_for(lambda: "streamseg test" in told(hook))
    assert told(hook) == ["a tripped", "streamseg test"]


def test_reminders_go_on_after_a_restart_and_end_with_the_clear(deliver):
    first = deliver()
    first.put(alarm("a"))
    first.close(time.monotonic() + 30)
    with Webhook() as hook:
        delivery = deliver({"webhook": hook.url, "repeat_s": 0.05})
        wait_for(lambda: len(hook.taken) >= 2)
        delivery.put(alarm("a", "cleared"))
        delivery.put(alarm("b"))
        wait_for(lambda: told(hook).count("b tripped") >= 4)
    assert hook.taken[0]["message"].startswith("not cleared after ")
    assert [each for each in told(hook) if each.startswith("a")][-2:] == ["a tripped", "a cleared"]


@pytest.mark.filterwarnings("ignore::pytest.PytestUnhandledThreadExceptionWarning")
def test_a_courier_that_dies_is_a_problem_and_its_alarms_are_kept(deliver, tmp_path, monkeypatch):
    monkeypatch.setattr(Sender, "send", lambda *_: 1 / 0)
    delivery = deliver({"command": ["true"]})
    delivery.put(alarm("a", "cleared"))
    assert "the command true has died" in wait_for(lambda: delivery.problems)[0]
    delivery.save()
    assert "too quiet" in next(tmp_path.glob("timelines/.outbox*")).read_text()


def test_the_test_alarm_tries_every_target_and_reports_each(configure):
    with Webhook() as hook:
        result = run("serve", "--config", configure({"command": ["false"]}, {"webhook": hook.url}).path, "--test-alarm")
    assert (result.returncode, result.stdout) == (1, "delivered to the webhook at 127.0.0.1\n")
    assert result.stderr == "streamseg: cannot deliver alarms to the command false: exit status 1\n"
    assert [each["state"] for each in hook.taken] == ["test"]
