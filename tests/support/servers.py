"""What the tests' servers share: ports, waiting, and serving from a thread."""

import socket
import threading
import time

_reserved = []


def free_port():
    """It refuses connections until a server listens there, and the kernel gives it to no other."""
    holder = socket.socket()
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    _reserved.append(holder)
    return holder.getsockname()[1]


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.01)
    return result


class InThread:
    """Has a server of `socketserver` serve for the length of a `with`."""

    daemon_threads = True

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
