"""The little of Kafka's protocol that the tests speak themselves."""

import contextlib
import socket
import struct
import threading

from walpost_lab.ports import HOST

_PRODUCE = 0
_ALTER_CLIENT_QUOTAS = 49


def _read_frame(stream) -> bytes:
    size = stream.read(4)
    return size + stream.read(int.from_bytes(size)) if size else b""


def _string(text: str) -> bytes:
    return struct.pack(">h", len(text)) + text.encode()


def set_producer_quota(kafka, client_id: str, bytes_per_second: int | None) -> None:
    """None removes it. Python's admin client has no call for this."""
    request = struct.pack(">hhi", _ALTER_CLIENT_QUOTAS, 0, 1) + _string("tests")
    request += struct.pack(">ii", 1, 1) + _string("client-id") + _string(client_id)
    request += struct.pack(">i", 1) + _string("producer_byte_rate")
    request += struct.pack(">d??", bytes_per_second or 0, bytes_per_second is None, False)
    with socket.create_connection((HOST, kafka.brokers[0].ports["PLAINTEXT"])) as broker:
        broker.sendall(struct.pack(">i", len(request)) + request)
        (error,) = struct.unpack_from(">h", _read_frame(broker.makefile("rb")), 16)
    assert error == 0


class BatchSpoiler:
    """Stands before a proxied broker, and makes one batch fail with an error that is retried.

    That batch waits here until `release`, so that later ones can line up behind it. It then goes on
    under the name of a topic that does not exist.
    """

    def __init__(self, kafka) -> None:
        self.caught = threading.Event()
        self.release = threading.Event()
        self._topic = b""
        self._proxy = kafka.proxies[0]
        self._broker_port = self._proxy.target_port
        self._listener = socket.create_server((HOST, 0))

    def spoil_next_batch(self, topic: str) -> None:
        self._topic = topic.encode()

    def __enter__(self):
        self._proxy.target_port = self._listener.getsockname()[1]
        threading.Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_) -> None:
        self.release.set()
        self._proxy.target_port = self._broker_port
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                broker = socket.create_connection((HOST, self._broker_port))
                for pump in ((client, broker, self._spoil), (broker, client, bytes)):
                    threading.Thread(target=self._pump, args=pump, daemon=True).start()

    def _pump(self, source, sink, change) -> None:
        with contextlib.suppress(OSError), sink, source.makefile("rb") as stream:
            while frame := _read_frame(stream):
                sink.sendall(change(frame))
            sink.shutdown(socket.SHUT_RDWR)

    def _spoil(self, frame: bytes) -> bytes:
        topic = self._topic
        if not topic or int.from_bytes(frame[4:6]) != _PRODUCE or topic not in frame[:200]:
            return frame
        self._topic = b""
        self.caught.set()
        self.release.wait()
        return frame.replace(topic, topic[:-1] + b"_", 1)
