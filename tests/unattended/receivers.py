"""Local servers for notifications to arrive at."""

import email
import email.policy
import json
import socket
import threading
import time
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from aiosmtpd.controller import Controller


class Receiver(ThreadingHTTPServer):
    """It keeps every call, and gives the `answer`: a status, "hang", or "drip" for a byte at a time."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answer, self.calls, self.released = 200, [], threading.Event()
        self.url = f"http://127.0.0.1:{self.server_port}/hook"

    def events(self, kind=None):
        found = [json.loads(body) for _, _, body in self.calls]
        return [event for event in found if kind in (None, event["type"])]


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        server.calls.append(
            (self.path, dict(self.headers), self.rfile.read(int(self.headers["content-length"])))
        )
        if server.answer == "hang":
            server.released.wait(60)
        elif server.answer == "drip":
            self.wfile.write(b"HTTP/1.1 200 OK\r\nX: ")
            while not server.released.wait(0.05):
                self.wfile.write(b"x")
        else:
            self.send_response(server.answer)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    def log_message(self, *_):
        pass


@contextmanager
def receiving():
    with Receiver() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield server
        finally:
            server.released.set()
            server.shutdown()


class Mailbox:
    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self.port = spare.getsockname()[1]
        self.url, self.messages = (
            f"mailto://127.0.0.1:{self.port}?from=tg@bank.example&to=desk@bank.example",
            [],
        )
        self.refusing = False

    async def handle_DATA(self, server, session, envelope):
        if self.refusing:
            return "451 Try later"
        self.messages.append(email.message_from_bytes(envelope.content, policy=email.policy.default))
        return "250 OK"

    def texts(self):
        return [message.get_body(("plain",)).get_content() for message in self.messages]


@contextmanager
def mail_server():
    box = Mailbox()
    server = Controller(box, hostname="127.0.0.1", port=box.port, server_hostname="localhost")
    server.start()
    try:
        yield box
    finally:
        server.stop()


def eventually(holds, seconds=60):
    deadline = time.monotonic() + seconds
    while not holds():
        assert time.monotonic() < deadline
        time.sleep(0.01)
