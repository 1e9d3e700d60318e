"""A relay on loopback that holds a connection once the client has sent some text."""

import re
import socket
import threading
from contextlib import suppress
from socketserver import BaseRequestHandler, ThreadingTCPServer

from support.servers import InThread, wait_until


class Trap(InThread, ThreadingTCPServer):
    def __init__(self, server_port, pattern, forward):
        """With `forward`, the text still arrives, and only the reply is lost."""
        super().__init__(("127.0.0.1", 0), _Trapped)
        self.server_port, self.port = server_port, self.server_address[1]
        self.pattern, self.forward = re.compile(pattern.encode()), forward
        self.sprung, self.closing, self.released = (threading.Event() for _ in range(3))

    def disarm(self):
        """Cuts the connection that is held, and lets later ones through."""
        self.closing.set()

    def __exit__(self, *_):
        self.disarm()
        super().__exit__()
        if self.sprung.is_set():
            wait_until(self.released.is_set)


class _Trapped(BaseRequestHandler):
    def handle(self):
        trap, self.muted, seen = self.server, False, b""
        with socket.create_connection(("127.0.0.1", trap.server_port)) as server, suppress(OSError):
            for side in server, self.request:
                side.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            answering = threading.Thread(target=self.answer, args=[server], daemon=True)
            answering.start()
            while not self.muted and (chunk := self.request.recv(65536)):
                # Without its zeros, UTF-16 reads as ASCII.
                seen = seen[-20:] + chunk.replace(b"\0", b"")
                self.muted = bool(trap.pattern.search(seen)) and not trap.closing.is_set()
                if trap.forward or not self.muted:
                    server.sendall(chunk)
            if self.muted:
                self.hold(server, answering)
            server.shutdown(socket.SHUT_RDWR)

    def hold(self, server, answering):
        trap = self.server
        if not trap.forward:
            trap.sprung.set()
        trap.closing.wait()
        # Until the server has hung up too, the next run could meet this session's locks.
        with suppress(OSError):
            server.shutdown(socket.SHUT_WR)
        answering.join()
        trap.released.set()

    def answer(self, server):
        with suppress(OSError):
            while chunk := server.recv(65536):
                if not self.muted:
                    self.request.sendall(chunk)
                elif self.server.forward:
                    self.server.sprung.set()
