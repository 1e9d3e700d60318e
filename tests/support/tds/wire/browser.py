"""The SQL Server Browser of [MC-SQLR], which tells the port of a named instance."""

import errno
from contextlib import contextmanager
from socketserver import BaseRequestHandler, UDPServer

from support.servers import InThread

PORT = 1434


class _Request(BaseRequestHandler):
    def handle(self):
        data, socket = self.request
        wanted = data[1:].rstrip(b"\0").decode().upper()
        if port := self.server.instances.get(wanted):
            text = f"ServerName;TEST;InstanceName;{wanted};IsClustered;No;Version;15.0;tcp;{port};;"
            socket.sendto(
                b"\5" + len(text).to_bytes(2, "little") + text.encode(), self.client_address
            )


class _Browser(InThread, UDPServer):
    pass


def _on_a_free_address():
    """Its port is fixed, so each browser needs a loopback address of its own."""
    for last in range(2, 255):
        try:
            return _Browser((f"127.0.14.{last}", PORT), _Request)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
    raise OSError("no loopback address is free")


@contextmanager
def browser():
    """Gives its address, and the ports of instances by their name in capitals, to be filled in."""
    with _on_a_free_address() as server:
        server.instances = {}
        yield server.server_address[0], server.instances
