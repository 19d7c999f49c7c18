import asyncio
import os
import time
from functools import partial

import psutil
import pytest

from streamseg.daemon.web import readers
from streamseg.errors import StreamsegError
from tests.servers import wait_for


def test_a_reader_that_dies_or_hangs_is_replaced_and_none_outlives_the_pool(monkeypatch):
    async def scenario():
        pool, ids = readers.ReaderPool(), []
        for fault, timeout_s in [(partial(os._exit, 1), 60), (partial(time.sleep, 600), 0.1)]:
            ids.append(int(await pool.ask(os.getpid)))
            with monkeypatch.context() as patch, pytest.raises(StreamsegError, match="could not be read"):
                patch.setattr(readers, "ANSWER_TIMEOUT_S", timeout_s)
                await pool.ask(fault)
        assert int(await pool.ask(partial(os.nice, 0))) >= 10
        ids.append(int(await pool.ask(os.getpid)))
        pool.stop()
        return ids

    ids = asyncio.run(scenario())
    assert len(set(ids)) == 3
    wait_for(lambda: not any(map(psutil.pid_exists, ids)))
