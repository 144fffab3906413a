"""A TCP proxy between two loopback ports, which is slow and fails as networks do."""

import contextlib
import queue
import socket
import struct
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from .ports import free_port

PIECE_BYTES = 512 << 10


@dataclass
class Trap:
    marker: bytes
    lets_request_through: bool
    cut: Callable[[], None]


class Wire:
    """One direction, whose rate all connections share."""

    def __init__(self, bytes_per_second: float) -> None:
        self._rate, self._free_at, self._lock = bytes_per_second, 0.0, threading.Lock()

    def carry(self, size: int) -> None:
        with self._lock:
            # A sleep that overshoots must not cost the rate.
            self._free_at = max(self._free_at, time.monotonic() - 0.003) + size / self._rate
            done_at = self._free_at
        _sleep_until(done_at)


@dataclass
class Link:
    client: socket.socket
    server: socket.socket
    before_next_answer: Callable[[], None] | None = None
    used_at: float = field(default_factory=time.monotonic)
    is_forgotten: bool = False


class Line:
    """What is on its way to one end of one connection. An empty piece is the close."""

    def __init__(self, proxy: "Proxy", link: Link, receiver: socket.socket, wire: Wire) -> None:
        self._proxy, self._link, self._receiver, self._wire = proxy, link, receiver, wire
        self._pieces: queue.Queue[tuple[float, bytes]] = queue.Queue(16)
        threading.Thread(target=self._deliver, daemon=True).start()

    def send(self, data: bytes) -> None:
        link, now = self._link, time.monotonic()
        link.is_forgotten |= now - link.used_at > self._proxy.forgets_after
        link.used_at = now
        if not (data and link.is_forgotten):
            self._wire.carry(len(data))
            self._pieces.put((time.monotonic() + self._proxy.round_trip / 2, data))

    def drain(self) -> None:
        self._pieces.join()

    def _deliver(self) -> None:
        data = b"first"
        while data:
            due, data = self._pieces.get()
            _sleep_until(due)
            self._proxy.flowing.wait()
            with contextlib.suppress(OSError):
                self._receiver.sendall(data) if data else self._receiver.shutdown(socket.SHUT_WR)
            self._pieces.task_done()


class Proxy:
    def __init__(
        self, target_port: int, round_trip: float = 0, bytes_per_second: float = float("inf")
    ) -> None:
        self.round_trip = round_trip
        #: As a NAT does, it silently drops a connection that has been idle for this long.
        self.forgets_after = float("inf")
        #: So many of the next connections are reset.
        self.refusals = 0
        self._to_server, self._to_client = Wire(bytes_per_second), Wire(bytes_per_second)
        self.target = "127.0.0.1", target_port
        self.port = free_port()
        self.is_cut = False
        self._is_refusing = False
        self.flowing = threading.Event()
        self.flowing.set()
        self._trap: Trap | None = None
        self._links: list[Link] = []
        self._lock = threading.Lock()
        self._listener = socket.create_server(("127.0.0.1", self.port))
        threading.Thread(target=self._accept, daemon=True).start()

    def reset(self) -> None:
        """Breaks every connection, and each new one."""
        with self._lock:
            self.is_cut = self._is_refusing = True
            while self._links:
                link = self._links.pop()
                _abort(link.client)
                _abort(link.server)

    def black_hole(self) -> None:
        """Passes nothing, not even a close. As with TCP, it all arrives late after `heal`."""
        self.flowing.clear()
        self.is_cut = True

    def forget_all(self) -> None:
        """Nothing more passes on the connections that are open, and nobody is told."""
        for link in self._links:
            link.is_forgotten = True

    def heal(self) -> None:
        self.is_cut = self._is_refusing = False
        self.flowing.set()

    def cut_amid_request(self, marker: bytes, cut: Callable[[], None]) -> None:
        """Calls `cut` once the server has a request up to the middle of `marker`."""
        self._trap = Trap(marker, False, cut)

    def cut_before_answer(self, marker: bytes, cut: Callable[[], None]) -> None:
        """Calls `cut` once the server has answered a request with `marker`, unheard."""
        self._trap = Trap(marker, True, cut)

    def close(self) -> None:
        self.reset()
        self.flowing.set()
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                self._connect(self._listener.accept()[0])

    def _connect(self, client: socket.socket) -> None:
        with self._lock:
            if self._is_refusing or self.refusals:
                self.refusals = max(self.refusals - 1, 0)
                _abort(client)
                return
            try:
                link = Link(client, socket.create_connection(self.target))
            except ConnectionError:
                _abort(client)
                return
            self._links.append(link)
        for end, carry in [(link.client, self._carry_requests), (link.server, self._carry_answers)]:
            end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            threading.Thread(target=carry, args=[link], daemon=True).start()

    def _carry_requests(self, link: Link) -> None:
        line = Line(self, link, link.server, self._to_server)
        with contextlib.suppress(OSError):
            while data := link.client.recv(PIECE_BYTES):
                line.send(self._spring_trap(link, line, data))
        line.send(b"")

    def _carry_answers(self, link: Link) -> None:
        line = Line(self, link, link.client, self._to_client)
        with contextlib.suppress(OSError):
            while data := link.server.recv(PIECE_BYTES):
                if cut := link.before_next_answer:
                    link.before_next_answer = None
                    cut()
                line.send(data)
        line.send(b"")

    def _spring_trap(self, link: Link, line: Line, data: bytes) -> bytes:
        """Returns what is still to be passed on."""
        trap = self._trap
        if not trap or trap.marker not in data:
            return data
        self._trap = None
        if trap.lets_request_through:
            link.before_next_answer = trap.cut
            return data
        middle = data.index(trap.marker) + len(trap.marker) // 2
        line.send(data[:middle])
        line.drain()
        trap.cut()
        return data[middle:]


def _sleep_until(moment: float) -> None:
    if (left := moment - time.monotonic()) > 0:
        time.sleep(left)


def _abort(end: socket.socket) -> None:
    """Sends a reset. The shutdown wakes the thread whose read keeps the socket open."""
    with contextlib.suppress(OSError):
        end.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        end.shutdown(socket.SHUT_RD)
    end.close()
