"""Reads what a client sends."""

import io
import struct
from dataclasses import dataclass

from support.tds.engine.scope import constant
from support.tds.errors import Unsupported
from support.tds.values.collations import from_utf16
from support.tds.values.types import MAX, make_type

ENCRYPTION_OPTION = 1
NTEXT, NVARCHAR = 0x63, 0xE7


@dataclass
class Login:
    version: int
    packet_size: int
    read_only: bool
    user: str
    password: str
    program: str
    database: str
    encrypted: bool = False  # All that follows it is, too.


class Reader(io.BytesIO):
    def number(self, size):
        return int.from_bytes(self.read(size), "little")

    def text(self, size):
        return from_utf16(self.read(2 * self.number(size)))


def prelogin_encryption(data):
    for at in range(0, data.index(0xFF), 5):
        option, offset, _ = struct.unpack_from(">BHH", data, at)
        if option == ENCRYPTION_OPTION:
            return data[offset]
    raise Unsupported("a prelogin without the encryption option")


def login(data):
    def field(at):
        offset, length = struct.unpack_from("<HH", data, at)
        return data[offset : offset + 2 * length]

    password = bytes((byte ^ 0xA5) >> 4 | ((byte ^ 0xA5) & 15) << 4 for byte in field(44))
    texts = map(from_utf16, [field(40), password, field(48), field(68)])
    return Login(*struct.unpack_from("<II", data, 4), bool(data[26] & 0x20), *texts)


def _past_headers(data):
    return data[int.from_bytes(data[:4], "little") :]


def batch(data):
    return from_utf16(_past_headers(data))


def _chunked_text(reader):
    if reader.number(8) == 256**8 - 1:
        return None
    return from_utf16(b"".join(iter(lambda: reader.read(reader.number(4)), b"")))


def _parameter(reader):
    code = reader.number(1)
    width = 4 if code == NTEXT else 2
    null, longest = 256**width - 1, reader.number(width)
    if code not in (NTEXT, NVARCHAR):
        raise Unsupported("parameters other than ntext and nvarchar")
    reader.read(5)  # The collation.
    if (code, longest) == (NVARCHAR, null):
        return constant(make_type("nvarchar", MAX), _chunked_text(reader))
    type = make_type("ntext") if code == NTEXT else make_type("nvarchar", longest // 2)
    size = reader.number(width)
    return constant(type, None if size == null else from_utf16(reader.read(size)))


def call(data):
    """A procedure's name, and the values of its arguments."""
    data = _past_headers(data)
    reader = Reader(data)
    if data.startswith(b"\xff\xff"):
        number = reader.number(4) >> 16
        name = "sp_executesql" if number == 10 else f"number {number}"
    else:
        name = reader.text(2)
    reader.read(2)
    arguments = []
    while reader.tell() < len(data):
        reader.text(1)
        reader.read(1)
        arguments.append(_parameter(reader))
    return name, arguments
