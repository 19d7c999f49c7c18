"""For guest.sh: a silent station that wants a password, and a webhook that writes what it gets to standard output."""

import struct
import time
from base64 import b64encode
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count

RATE = 16_000
ENDLESS_WAV = struct.pack(
    "<4si4s4sihhiihh4si", b"RIFF", -1, b"WAVE", b"fmt ", 16, 1, 1, RATE, 2 * RATE, 2, 16, b"data", -1
)


class Station(BaseHTTPRequestHandler):
    def do_GET(self):
        if self.headers["Authorization"] != "Basic " + b64encode(b"listener:open/sesame").decode():
            self.send_error(401)
            return
        self.send_response(200)
        self.send_header("Content-Type", "audio/wav")
        self.end_headers()
        self.wfile.write(ENDLESS_WAV)
        began = time.monotonic()
        for tenth in count():
            time.sleep(max(0, began + tenth / 10 - time.monotonic()))
            self.wfile.write(bytes(2 * RATE // 10))

    def do_POST(self):
        print(self.path, self.rfile.read(int(self.headers["Content-Length"])).decode(), flush=True)
        self.send_response(204)
        self.end_headers()


ThreadingHTTPServer(("127.0.0.1", 8000), Station).serve_forever()
