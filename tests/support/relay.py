"""A TCP relay on loopback that counts what the server sends, and can slow it to a link's rate."""

import socket
import threading
import time
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from support.servers import InThread

CHUNK_BYTES = 64 * 1024
# A sleep ends late. The link may make up for this much of it, so that the rate holds.
CATCH_UP_SECONDS = 0.005


class Relay(InThread, ThreadingTCPServer):
    """All connections share the rate. It adds no latency, and leaves requests unlimited."""

    def __init__(self, server_port: int) -> None:
        super().__init__(("127.0.0.1", 0), _Connection)
        self.server_port = server_port
        self.port = self.server_address[1]
        self.bits_per_second: float | None = None
        self.sent_bytes = 0
        self._free_at = 0.0
        self._lock = threading.Lock()

    def url(self, direct: str) -> str:
        return direct.replace(f":{self.server_port}/", f":{self.port}/")

    def carry(self, size: int) -> None:
        """Waits until the link would have carried `size` more bytes."""
        with self._lock:
            self.sent_bytes += size
            if not self.bits_per_second:
                return
            now = time.monotonic()
            start = max(self._free_at, now - CATCH_UP_SECONDS)
            self._free_at = start + 8 * size / self.bits_per_second
            wait = self._free_at - now
        time.sleep(max(0, wait))


class _Connection(BaseRequestHandler):
    server: Relay

    def handle(self) -> None:
        with socket.create_connection(("127.0.0.1", self.server.server_port)) as database:
            requests = threading.Thread(target=_pump, args=(self.request, database), daemon=True)
            requests.start()
            _pump(database, self.request, self.server)
            requests.join()


def _pump(source: socket.socket, sink: socket.socket, link: Relay | None = None) -> None:
    with suppress(OSError):  # Either side may hang up.
        sink.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while chunk := source.recv(CHUNK_BYTES):
            if link:
                link.carry(len(chunk))
            sink.sendall(chunk)
    with suppress(OSError):
        sink.shutdown(socket.SHUT_RDWR)
