"""A TCP proxy that breaks the network in the ways that networks break."""

import asyncio
import contextlib
import math
import threading
import time
from collections.abc import Coroutine
from dataclasses import dataclass
from typing import Self

from walpost_lab.ports import HOST, free_port

_CHUNK_BYTES = 256 * 1024
_CHUNKS_IN_FLIGHT = 64


@dataclass(eq=False)
class Link:
    """One client's connection, and ours to the server on its behalf."""

    ends: list[asyncio.StreamWriter]
    swallowed: bool

    def close(self) -> None:
        for end in self.ends:
            end.transport.abort()


class Proxy:
    """Forwards `port` to `target_port`, both on loopback. Any thread may call it."""

    def __init__(self, target_port: int) -> None:
        self.target_port = target_port
        self.host, self.port = HOST, free_port()
        self.address = f"{self.host}:{self.port}"
        self.carried_bytes = 0  # In both directions, over all connections.
        self._links: set[Link] = set()
        self._swallowing = False
        self._refusing = False
        self._delay_seconds = 0.0
        self._ration_bytes = math.inf
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)

    def swallow(self) -> None:
        """Drops every byte and every close, both ways, and tells neither side.

        Connections that are caught by this stay dead after `heal`, as when a firewall forgets them.
        """
        self._swallowing = True
        for link in list(self._links):
            link.swallowed = True

    def swallow_one(self, client_port: int) -> None:
        """The same for the one connection that the server sees coming from `client_port`."""
        for link in self._links_from(client_port):
            link.swallowed = True

    def cut_one(self, client_port: int) -> None:
        """Closes the one connection that the server sees coming from `client_port`."""
        for link in self._links_from(client_port):
            self._loop.call_soon_threadsafe(link.close)

    def cut(self, *, stay_down: bool = False) -> None:
        """Closes every connection. With `stay_down`, also closes new ones until `heal`."""
        self._refusing = stay_down
        self._call(self._close_links())

    def delay(self, seconds: float) -> None:
        """Adds latency in each direction."""
        self._delay_seconds = seconds

    def ration(self, size_bytes: int) -> None:
        """Holds back, until `heal`, what a connection carries past this size in either direction.

        This keeps a client at a known point inside a large result, however fast it is.
        """
        self._ration_bytes = size_bytes

    def heal(self) -> None:
        self._swallowing = self._refusing = False
        self._ration_bytes = math.inf
        self._delay_seconds = 0

    def __enter__(self) -> Self:
        self._thread.start()
        self._call(self._listen())
        return self

    def __exit__(self, *_: object) -> None:
        self._call(self._shut_down())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def opening(self, client: asyncio.StreamReader) -> bytes:
        """What the server is sent first. A subclass may read and rewrite the client's greeting."""
        return b""

    def _links_from(self, client_port: int) -> list[Link]:
        links = list(self._links)
        return [k for k in links if k.ends[-1].get_extra_info("sockname")[1] == client_port]

    def _call(self, work: Coroutine[None, None, None]) -> None:
        asyncio.run_coroutine_threadsafe(work, self._loop).result()

    async def _listen(self) -> None:
        self._server = await asyncio.start_server(self._serve, self.host, self.port)

    async def _close_links(self) -> None:
        for link in self._links:
            link.close()
        self._links.clear()

    async def _shut_down(self) -> None:
        self._server.close()
        await self._close_links()
        tasks = asyncio.all_tasks() - {asyncio.current_task()}
        await asyncio.gather(*tasks, return_exceptions=True)

    async def _serve(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        link = Link([client], self._swallowing)
        self._links.add(link)
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            if link.swallowed:
                await self._pump(link, from_client, client)
            elif not self._refusing:
                opening = await self.opening(from_client)
                from_server, server = await asyncio.open_connection(HOST, self.target_port)
                link.ends.append(server)
                server.write(opening)
                await asyncio.gather(
                    self._pump(link, from_client, server), self._pump(link, from_server, client)
                )
        link.close()
        self._links.discard(link)

    async def _pump(
        self, link: Link, source: asyncio.StreamReader, sink: asyncio.StreamWriter
    ) -> None:
        in_flight: asyncio.Queue[tuple[float, bytes]] = asyncio.Queue(_CHUNKS_IN_FLIGHT)
        delivery = asyncio.create_task(self._deliver(link, in_flight, sink))
        with contextlib.suppress(OSError):
            while chunk := await source.read(_CHUNK_BYTES):
                await in_flight.put((time.monotonic() + self._delay_seconds, chunk))
        await in_flight.put((0, b""))
        await delivery
        if not link.swallowed:
            sink.close()

    async def _deliver(
        self, link: Link, in_flight: asyncio.Queue[tuple[float, bytes]], sink: asyncio.StreamWriter
    ) -> None:
        carried_bytes = 0
        while True:
            due, chunk = await in_flight.get()
            if not chunk:
                return
            await asyncio.sleep(due - time.monotonic())
            carried_bytes += len(chunk)
            self.carried_bytes += len(chunk)
            while carried_bytes > self._ration_bytes and not sink.is_closing():
                await asyncio.sleep(0.02)
            if not link.swallowed and not sink.is_closing():
                sink.write(chunk)
                with contextlib.suppress(OSError):
                    await sink.drain()
