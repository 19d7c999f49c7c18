"""Has stored timelines read by a process of low priority, so that no request takes the interpreter from the audio."""

import asyncio
import json
import sys
from contextlib import suppress
from pathlib import Path

ANSWER_TIMEOUT_S = 60.0
MAX_ANSWER_BYTES = 1 << 24


class Historian:
    """The process starts with the first question, and ends when its standard input closes."""

    def __init__(self) -> None:
        self._process: asyncio.subprocess.Process | None = None
        self._turn = asyncio.Lock()
        self._asked = 0

    async def ask(self, source: str, folder: Path, start_utc: float, end_utc: float, bins: int) -> bytes | str:
        """The JSON of `history.history`, or a sentence on why there is none."""
        async with self._turn:
            self._asked += 1
            try:
                async with asyncio.timeout(ANSWER_TIMEOUT_S):
                    outcome, answer = await self._exchange([source, str(folder), start_utc, end_utc, bins])
            except (OSError, ValueError):
                await self.stop()
                return "the stored timeline could not be read"
        return answer if outcome == b"ok" else str(json.loads(answer))

    async def stop(self) -> None:
        process, self._process = self._process, None
        if process:
            with suppress(ProcessLookupError):
                process.kill()
            with suppress(TimeoutError):
                await asyncio.wait_for(process.communicate(), 1)

    async def _exchange(self, question: list[object]) -> tuple[bytes, bytes]:
        if not self._process or self._process.returncode is not None:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-P", "-m", "streamseg.daemon.web.history"),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                limit=MAX_ANSWER_BYTES,
                start_new_session=True,
            )
        assert self._process.stdin and self._process.stdout
        self._process.stdin.write(json.dumps([self._asked, *question]).encode() + b"\n")
        while True:  # Answers for clients that have left are passed over.
            number, outcome, answer = (await self._process.stdout.readline()).split(b" ", 2)
            if int(number) == self._asked:
                return outcome, answer
