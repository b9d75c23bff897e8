"""Stands in for a model server: model_server.py SOCKET_PATH|HOST.

It prints its address, then a line of JSON for each request. A request's "work" says what to do.
"""

import http.server
import json
import os
import select
import socket
import socketserver
import subprocess
import sys
import threading
import time

MEETING = threading.Barrier(2)
WRITING = threading.Lock()


def log(entry):
    with WRITING:
        print(json.dumps(entry), flush=True)


def burn(seconds):
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass


class Handler(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def do_POST(self):
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        log({"path": self.path, "headers": dict(self.headers), "body": body.decode()[:1000]})
        self.request_json = json.loads(body or "{}")
        getattr(self, self.request_json.get("work", "echo"))()

    do_GET = do_POST

    def echo(self):
        body = json.dumps({"path": self.path}).encode()
        self.send_response(self.request_json.get("status", 200))
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("X-Private", "for the host")
        self.end_headers()
        self.wfile.write(body)

    def burn(self):
        burn(self.request_json["seconds"])
        self.echo()

    def burn_in_child(self):
        code = f"import time\nwhile time.process_time() < {self.request_json['seconds']}: pass"
        subprocess.run([sys.executable, "-ISc", code], check=True)
        self.echo()

    def run(self):
        subprocess.run(self.request_json["argv"], stdout=subprocess.DEVNULL, check=True)
        self.echo()

    def burn_together(self):
        MEETING.wait(30)
        burn(self.request_json["seconds"])
        MEETING.wait(30)
        self.echo()

    def burn_until_cancelled(self):
        for _ in range(3000):
            if select.select([self.connection], [], [], 0)[0]:
                burn(self.request_json["seconds"])
                log("cancelled")
                return
            burn(0.005)

    def hold(self):
        if select.select([self.connection], [], [], 60)[0]:
            log("cancelled")

    def begin_stream(self):
        self.wfile.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/event-stream\r\n"
            b"Transfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n"
        )

    def stream(self):
        self.begin_stream()
        MEETING.wait(30)
        self.wfile.write(b"9\r\ndata: 2\n\n\r\n0\r\n\r\n")

    def meet(self):
        MEETING.wait(30)
        self.echo()

    def babble(self):
        self.wfile.write(b"not HTTP\r\n\r\n")

    def die(self):
        os._exit(1)


def main(place):
    if place.startswith("/"):
        kind, address = socketserver.ThreadingUnixStreamServer, place
    else:
        kind, address = socketserver.ThreadingTCPServer, (place, 0)
        kind.address_family = socket.AF_INET6 if ":" in place else socket.AF_INET
    kind.request_queue_size = 256
    with kind(address, Handler) as server:
        log(place if place.startswith("/") else server.server_address[1])
        server.serve_forever()


if __name__ == "__main__":
    main(sys.argv[1])
