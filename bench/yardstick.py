"""The least that reading can cost: binary COPY, with the bytes thrown away unparsed."""

import os
import re
import socket
import struct
import time
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import psycopg
from checks import expect
from measure import Run
from shapes import Table

WAKE_BYTES = 256 * 1024
TAIL_BYTES = 64
TERMINATE = b"X\0\0\0\4"


class Copied(NamedTuple):
    run: Run
    received_bytes: int


def copy(url: str, queries: Sequence[str], expected_rows: int) -> Copied:
    """Runs the queries at once, a connection each. The time includes connecting."""
    started = time.perf_counter()
    with ThreadPoolExecutor(len(queries)) as pool:
        rows, sizes = zip(*pool.map(lambda query: _drain(url, query), queries), strict=True)
    seconds = time.perf_counter() - started
    expect("rows copied", sum(rows), expected_rows)
    return Copied(Run(seconds, peak_mb=0), sum(sizes))


def copy_keys(url: str, table: Table, expected_rows: int) -> Copied:
    return copy(url, [f"SELECT {table.key}, xmin FROM {table.name}"], expected_rows)


def _drain(url: str, query: str) -> tuple[int, int]:
    """The rows and bytes that the server sent.

    libpq would allocate and copy each row, on cores that the server needs, so it only logs in.
    The request ends with a goodbye: the server then closes the socket after its answer, which lets
    us sleep until much has arrived.
    """
    statement = f"COPY ({query}) TO STDOUT (FORMAT binary)\0".encode()
    with (
        closing(psycopg.connect(url, sslmode="disable", gssencmode="disable")) as connection,
        socket.socket(fileno=os.dup(connection.fileno())) as stream,
    ):
        stream.setblocking(True)
        stream.setsockopt(socket.SOL_SOCKET, socket.SO_RCVLOWAT, WAKE_BYTES)
        stream.sendall(b"Q" + struct.pack("!I", 4 + len(statement)) + statement + TERMINATE)
        buffer = bytearray(4 * WAKE_BYTES)
        received, tail = 0, b""
        while size := stream.recv_into(buffer):
            received += size
            tail = tail[-TAIL_BYTES:] + buffer[max(0, size - TAIL_BYTES) : size]
    completed = re.search(rb"COPY (\d+)\0Z\0\0\0\x05I\Z", tail)
    return int(completed[1]) if completed else 0, received
