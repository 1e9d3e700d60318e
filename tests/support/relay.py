"""A loopback TCP relay that stands in for a slow link, and counts what the server sends."""

import socket
import socketserver
import threading
import time
from contextlib import suppress


class Relay(socketserver.ThreadingTCPServer):
    daemon_threads = True

    def __init__(self, server_port, bytes_per_second=None):
        super().__init__(("127.0.0.1", 0), None)
        self.server_port = server_port
        self.bytes_per_second = bytes_per_second
        self.port = self.server_address[1]
        self.received = 0
        self.link = threading.Lock()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def url(self, direct):
        return direct.replace(f":{self.server_port}/", f":{self.port}/")

    def finish_request(self, request, client_address):
        with socket.create_connection(("127.0.0.1", self.server_port)) as server:
            for end in request, server:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=self.pump, args=[request, server], daemon=True).start()
            self.pump(server, request, self.carry)

    def carry(self, size):
        with self.link:
            self.received += size
            if self.bytes_per_second:
                time.sleep(size / self.bytes_per_second)

    @staticmethod
    def pump(source, sink, on_bytes=None):
        with suppress(OSError):
            while data := source.recv(1 << 16):
                if on_bytes:
                    on_bytes(len(data))
                sink.sendall(data)
            sink.shutdown(socket.SHUT_WR)
