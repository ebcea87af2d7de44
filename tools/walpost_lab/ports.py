"""Loopback ports that stay free while a server is down."""

import random
import socket

HOST = "127.0.0.1"

# Below the kernel's ephemeral range, so that no outgoing connection takes a stopped server's port.
_PORTS = range(20000, 32000)
_claims: list[socket.socket] = []
_random = random.SystemRandom()


def free_port() -> int:
    """Returns an unused port, which no other lab picks for as long as this process lives."""
    for port in _random.sample(_PORTS, 1000):
        claim = socket.socket(socket.AF_UNIX)
        try:
            claim.bind(f"\0walpost-lab-port-{port}")
            with socket.socket() as probe:
                probe.bind((HOST, port))
        except OSError:
            claim.close()
            continue
        _claims.append(claim)
        return port
    raise OSError(f"no free loopback port from {_PORTS.start} to {_PORTS.stop}")
