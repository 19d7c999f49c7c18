"""Runs the real daemon, and a webhook for it to call."""

import json
import os
import signal
import subprocess
import threading
import time
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from prometheus_client.parser import text_string_to_metric_families

from tests.servers import wait_for
from tests.support import STREAMSEG, records

ANY_PORT = '[http]\nlisten = "127.0.0.1:0"\n'


def table(header, **keys):
    return f"{header}\n" + "".join(f"{key} = {json.dumps(value, default=str)}\n" for key, value in keys.items())


def source(name, url, **keys):
    return table("[[source]]", name=name, url=url, **keys)


def whole_lines(path):
    return records(path.read_text().rpartition("\n")[0])


def get(port, path, **headers):
    """The status, body and headers of the answer."""
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    request = urllib.request.Request(f"http://127.0.0.1:{port}{path}", headers=headers)
    try:
        answer = urllib.request.urlopen(request, timeout=60)
    except urllib.error.HTTPError as error:
        answer = error
    with answer:
        return answer.status, answer.read().decode(), answer.headers


class Daemon:
    def __init__(self, folder, text, *, program=STREAMSEG, **environment):
        self.folder, self.config = folder, folder / "streamseg.toml"
        self.config.write_text(text)
        self.log_file = folder / f"{time.monotonic_ns()}.log"
        with self.log_file.open("w") as log:
            command = [*program, "serve", "--config", self.config]
            self.process = subprocess.Popen(command, stderr=log, env=os.environ | environment)

    def __enter__(self):
        try:
            wait_for(lambda: self.process.poll() is not None or '"started"' in self.log_file.read_text())
            assert self.process.poll() is None, self.log_file.read_text()
            self.port = self.events("started")[0]["port"]
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.process.kill()
        self.process.wait()
        print(self.log_file.read_text())
        assert "Traceback" not in self.log_file.read_text()

    def stop(self):
        self.process.terminate()
        return self.process.wait(60)

    def reload(self, text):
        """Return the log's verdict."""
        before = len(self.events("reloaded", "reload_failed"))
        self.config.write_text(text)
        self.process.send_signal(signal.SIGHUP)
        return wait_for(lambda: self.events("reloaded", "reload_failed")[before:])[0]

    def events(self, *names):
        return [line for line in whole_lines(self.log_file) if line.get("event") in names]

    def timeline(self, name, *types):
        paths = sorted((self.folder / "timelines" / name).glob("*.jsonl"))
        return [record for path in paths for record in whole_lines(path) if not types or record["type"] in types]

    def alarms(self, name):
        return [(record["alarm"], record["state"]) for record in self.timeline(name, "alarm")]

    def metric(self, name, **labels):
        families = text_string_to_metric_families(get(self.port, "/metrics")[1])
        samples = (sample for family in families for sample in family.samples if sample.name == f"streamseg_{name}")
        return sum(sample.value for sample in samples if labels.items() <= sample.labels.items())


class Webhook(ThreadingHTTPServer):
    """`answer` gives the status for each alarm."""

    def __init__(self, answer=lambda alarm: 204):
        super().__init__(("127.0.0.1", 0), _Receiver)
        self.answer, self.attempts, self.taken, self.headers = answer, [], [], None
        self.answer_headers = {"Location": "/elsewhere"}
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """A daemon that is killed hangs up."""


class _Receiver(BaseHTTPRequestHandler):
    def do_POST(self):
        alarm = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        self.server.headers = self.headers
        self.server.attempts.append(alarm)
        if (status := self.server.answer(alarm)) < 300:
            self.server.taken.append(alarm)
        self.send_response(status)
        for name, value in self.server.answer_headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, *_):
        pass
