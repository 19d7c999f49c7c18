"""`streamseg serve`: the daemon."""

import logging
import os
import time
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, NoReturn

import typer

from streamseg.cli.options import complain
from streamseg.errors import UsageError

if TYPE_CHECKING:
    from streamseg.daemon.config import Config

LOG_DRAIN_S = 0.3


def serve(
    config: Annotated[Path, typer.Option(metavar="FILE", help="The sources, alarms and outputs, in TOML.")],
    check: Annotated[bool, typer.Option("--check", help="Report every mistake in the file, and exit.")] = False,
    no_credentials: Annotated[
        bool, typer.Option("--no-credentials", help="With --check: take every ${NAME} on trust, without reading it.")
    ] = False,
    test_alarm: Annotated[
        bool, typer.Option("--test-alarm", help="Send a test alarm to each notify target, and exit.")
    ] = False,
) -> None:
    """Monitor many live sources: timelines, alarms, a web page and metrics.

    SIGHUP applies a changed configuration. SIGUSR1 sends a test alarm. SIGTERM and Ctrl-C finish the timelines.
    """
    from streamseg.daemon.loading import ConfigError, load_config, missing_parts

    if no_credentials and (test_alarm or not check):
        raise UsageError("--no-credentials goes only with --check")
    try:
        loaded = load_config(config, read_credentials=not no_credentials)
        if check and (missing := list(missing_parts(loaded))):
            raise ConfigError(config, missing)
    except ConfigError as error:
        for mistake in error.mistakes:
            complain(mistake)
        raise typer.Exit(error.exit_status) from None
    if check:
        print(f"{config}: OK, {loaded.summary}")
    if test_alarm:
        _send_test_alarm(loaded)
    if not (check or test_alarm):
        _run(loaded)


def _send_test_alarm(config: "Config") -> None:
    from streamseg.daemon.alarms.messages import trial_alarm
    from streamseg.daemon.alarms.targets import DeliveryError, Sender

    if not config.notify:
        raise UsageError(f"{config.path}: there is no [[notify]] table")
    failed = False
    for target in config.notify:
        try:
            with closing(Sender(target)) as sender:
                sender.send(trial_alarm())
            print(f"delivered to {target.title}")
        except DeliveryError as error:
            complain(error)
            failed = True
    raise typer.Exit(failed)


def _run(config: "Config") -> NoReturn:
    from streamseg.daemon.logs import LogWriter
    from streamseg.daemon.service import Service

    logs = LogWriter()
    service = Service(config)
    try:
        status = 0 if service.run() else 1
    except Exception:
        logging.getLogger(__name__).critical("the audio loop failed", exc_info=True, extra={"event": "crashed"})
        status = 1
    logs.drain(time.monotonic() + LOG_DRAIN_S)
    os._exit(status)  # An orderly exit would wait for any thread that hangs on a disk or a client.
