import logging
import time
from dataclasses import replace

import pytest

from streamseg.daemon.alarms.supervisor import LOG_BURST, Supervisor
from streamseg.daemon.loading import load_config
from streamseg.grid import Missing
from streamseg.live.monitor import Update
from tests.daemon.harness import source

UP = Update(
    records=[], blocks=[], label=None, up=True, reason=None, detail=None, title=None,
    lag_s=0, position_s=100, position_utc=1100, reported_utc=1000, ended=False,
)  # fmt: skip
DOWN = replace(UP, up=False, reason="stalled", detail="nothing received", position_s=110, position_utc=1110)


@pytest.fixture
def supervisor(tmp_path):
    (path := tmp_path / "c.toml").write_text(source("fm1", "mic"))
    return Supervisor(load_config(path).sources["fm1"], {}, print)


def test_an_outage_counts_from_the_last_audio_and_not_from_when_it_was_noticed(supervisor):
    now = time.monotonic()
    supervisor.take(UP, now)
    supervisor.take(replace(DOWN, blocks=[Missing(160_000, "stalled")], down_since_utc=1100), now + 0.1)
    [alarm] = [alarm for s in range(1, 60) for alarm in supervisor.take(replace(DOWN, now_utc=1110 + s), now + 0.1 + s)]
    assert (alarm.start, alarm.start_utc, alarm.since_utc) == (130, 1130, 1100)
    supervisor.take(replace(DOWN, blocks=[Missing(880_000, "stalled")]), now + 65)
    assert (supervisor.status().totals.gaps, supervisor.status().totals.gap_s) == ({"stalled": 1}, {"stalled": 65})


def test_an_hour_of_flapping_gives_one_alarm_and_no_flood_in_the_log(supervisor, caplog):
    caplog.set_level(logging.INFO)
    now = time.monotonic()
    alarms = [alarm for second in range(3600) for alarm in supervisor.take(UP if second % 3 else DOWN, now + second)]
    assert [alarm.state for alarm in alarms] == ["tripped"]
    assert LOG_BURST < len(caplog.records) <= LOG_BURST + 31
