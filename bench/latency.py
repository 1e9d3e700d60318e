"""A relay on loopback that makes an HTTP server seem far away."""

import asyncio
import threading
from contextlib import suppress
from typing import Self

METHODS = (b"GET ", b"PUT ", b"HEAD ", b"POST ", b"DELETE ")


class Distance:
    """Every reply arrives `seconds` late, and a new connection takes as long again."""

    def __init__(self, server_port: int, seconds: float) -> None:
        self.server_port = server_port
        self.seconds = seconds
        self.requests = 0
        self._loop = asyncio.new_event_loop()
        self._server = self._loop.run_until_complete(
            asyncio.start_server(self._serve, "127.0.0.1", 0)
        )
        self.endpoint = f"http://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    def __enter__(self) -> Self:
        threading.Thread(target=self._loop.run_forever, daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        self._loop.call_soon_threadsafe(self._server.close)

    async def _serve(self, asked: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        await asyncio.sleep(self.seconds)
        replies, server = await asyncio.open_connection("127.0.0.1", self.server_port)
        await asyncio.gather(self._pass_on(asked, server), self._hold_back(replies, client))

    async def _pass_on(self, asked: asyncio.StreamReader, server: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await asked.read(1 << 16):
                self.requests += chunk.startswith(METHODS)
                server.write(chunk)
        server.close()

    async def _hold_back(self, replies: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        with suppress(OSError):
            while chunk := await replies.read(1 << 16):
                self._loop.call_later(self.seconds, client.write, chunk)
        self._loop.call_later(self.seconds, client.close)
