"""Logins that a test judges, in front of real servers. They stand in for the clouds' own checks."""

import asyncio
import contextlib
import struct
from collections.abc import Callable

from walpost_lab.ports import HOST
from walpost_lab.proxy import Link, Proxy

_SASL_HANDSHAKE, _API_VERSIONS, _SASL_AUTHENTICATE = 17, 18, 36
_AUTHENTICATION_FAILED = 58
_End = tuple[asyncio.StreamReader, asyncio.StreamWriter]


def _string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


def _frame(body: bytes) -> bytes:
    return struct.pack(">i", len(body)) + body


async def _read_frame(reader: asyncio.StreamReader) -> bytes:
    return await reader.readexactly(int.from_bytes(await reader.readexactly(4), "big"))


class KafkaGate(Proxy):
    """Asks for a SASL login ahead of one broker's plain listener, and advertises itself instead.

    `accepts` gets a password of PLAIN or a token of OAUTHBEARER. Those that pass are `accepted`.
    """

    def __init__(self, target_port: int, accepts: Callable[[str], bool]) -> None:
        super().__init__(target_port)
        self.accepts = accepts
        self.accepted: list[str] = []

    async def _serve(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        link = Link([client], swallowed=False)
        self._links.add(link)
        with contextlib.suppress(OSError, asyncio.IncompleteReadError):
            from_server, server = await asyncio.open_connection(HOST, self.target_port)
            link.ends.append(server)
            await self._log_in((from_client, client), (from_server, server))
            await asyncio.gather(
                self._readdress(from_client, server), self._readdress(from_server, client)
            )
        link.close()
        self._links.discard(link)

    async def _readdress(self, source: asyncio.StreamReader, target: asyncio.StreamWriter) -> None:
        real, own = (HOST.encode() + struct.pack(">i", p) for p in (self.target_port, self.port))
        while True:
            target.write(_frame((await _read_frame(source)).replace(real, own)))

    async def _log_in(self, client: _End, server: _End) -> None:
        while True:
            request = await _read_frame(client[0])
            kind, version, _, name_size = struct.unpack_from(">hhih", request)
            number, body = request[4:8], request[10 + name_size :]
            if kind == _API_VERSIONS:
                server[1].write(_frame(request))
                client[1].write(_frame(await _read_frame(server[0])))
            elif kind == _SASL_HANDSHAKE:
                client[1].write(_frame(number + struct.pack(">hi", 0, 1) + body))
            elif kind == _SASL_AUTHENTICATE:
                text = body[4:].decode()
                bearer = text.partition("auth=Bearer ")[2].partition("\1")[0]
                secret = bearer or text.rpartition("\0")[2]
                passed = await asyncio.to_thread(self.accepts, secret)
                verdict = struct.pack(">h", 0 if passed else _AUTHENTICATION_FAILED)
                verdict += _string("" if passed else "the gate refuses this login")
                # No more data for the client, and since version 1 no limit on the session.
                client[1].write(_frame(number + verdict + bytes(12 if version else 4)))
                if passed:
                    self.accepted.append(secret)
                    return
                await client[0].read()
                raise ConnectionRefusedError
            else:
                raise ConnectionRefusedError


def _ber_items(data: bytes) -> list[bytes]:
    """The contents of the elements that follow each other in `data`."""
    items = []
    while data:
        start = 2 + (data[1] & 0x7F if data[1] & 0x80 else 0)
        size = int.from_bytes(data[2:start], "big") if data[1] & 0x80 else data[1]
        items.append(data[start : start + size])
        data = data[start + size :]
    return items


class PasswordDirectory(Proxy):
    """As much of LDAP as PostgreSQL needs to ask for a password in the clear, as RDS does.

    `accepts` gets the user and the password.
    """

    def __init__(self, accepts: Callable[[str, str], bool]) -> None:
        super().__init__(0)
        self.accepts = accepts
        self.hba_method = f'ldap ldapserver={HOST} ldapport={self.port} ldapprefix=""'

    async def _serve(self, from_client: asyncio.StreamReader, client: asyncio.StreamWriter) -> None:
        (message,) = _ber_items(await from_client.read(1 << 16))
        number, bind = _ber_items(message)
        _, user, password = _ber_items(bind)
        passed = await asyncio.to_thread(self.accepts, user.decode(), password.decode())
        result = 0 if passed else 49
        client.write(b"\x30\x0c\x02\x01" + number + b"\x61\x07\x0a\x01%c\x04\x00\x04\x00" % result)
        await from_client.read(1 << 16)
        client.close()
