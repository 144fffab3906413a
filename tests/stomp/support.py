"""Two STOMP clients: stomp.py, and a raw socket for what it would not send or would hide."""

import socket
import ssl
from dataclasses import dataclass
from queue import Queue

import stomp

CONNECTIONS = {"1.0": stomp.Connection10, "1.1": stomp.Connection11, "1.2": stomp.Connection12}


class Client(stomp.ConnectionListener):
    def __init__(self, server, version="1.2", login=None, passcode=None):
        address = [("127.0.0.1", server.ports["stomp"])]
        self.version, self.messages, self.answers = version, Queue(), Queue()
        self.on_message = self.messages.put
        self.on_receipt = self.on_error = self.answers.put
        self.stomp = CONNECTIONS[version](address, auto_decode=False)
        if server.certificate:
            trusted = str(server.certificate.path)
            self.stomp.set_ssl(address, ca_certs=trusted, ssl_version=ssl.PROTOCOL_TLS_CLIENT)
        self.stomp.set_listener("test", self)
        self.stomp.connect(login, passcode, wait=True)

    def confirmed(self):
        answer = self.answers.get(timeout=20)
        assert answer.cmd == "RECEIPT", answer

    def send(self, destination, body, **headers):
        self.stomp.send(destination, body, headers={**headers, "receipt": "r"})
        self.confirmed()

    def subscribe(self, destination, **headers):
        headers = {**dashed(headers), "receipt": "r"}
        self.stomp.subscribe(destination, id="s", ack="client-individual", headers=headers)
        self.confirmed()

    def take(self):
        return self.messages.get(timeout=20)

    def settle(self, command, message):
        name, source = ("id", "ack") if self.version == "1.2" else ("message-id", "message-id")
        self.stomp.send_frame(command, {name: message.headers[source], "receipt": "r"})
        self.confirmed()

    def close(self):
        self.stomp.transport.disconnect_socket()


def dashed(headers):
    return {name.replace("_", "-"): str(value) for name, value in headers.items()}


def frame(command, body=b"", **headers):
    """Escapes nothing."""
    lines = [command, *(f"{name}:{value}" for name, value in dashed(headers).items())]
    return "\n".join(lines).encode() + b"\n\n" + body + b"\0"


@dataclass
class Frame:
    command: str
    lines: list[str]
    headers: dict[str, str]
    body: bytes


class Wire:
    def __init__(self, server):
        self.socket = socket.create_connection(("127.0.0.1", server.ports["stomp"]), timeout=20)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        if server.tls:
            self.socket = server.tls.wrap_socket(self.socket, server_hostname="localhost")
        self.file = self.socket.makefile("rb")
        self.write = self.socket.sendall

    def send(self, command, body=b"", **headers):
        self.write(frame(command, body, **headers))

    def call(self, command, body=b"", **headers):
        self.send(command, body, receipt="r", **headers)
        self.expect("RECEIPT")

    def subscribe(self, destination, id="s", **headers):
        self.call("SUBSCRIBE", destination=destination, id=id, ack="client-individual", **headers)

    def expect(self, command):
        while (first := self.file.readline()) == b"\n":
            pass
        assert first, f"closed before {command}"
        lines = []
        while line := self.file.readline()[:-1]:
            lines.append(line.decode())
        headers = dict(line.split(":", 1) for line in lines)
        body = self.file.read(int(headers.get("content-length", 0)))
        assert self.file.read(1) == b"\0"
        got = Frame(first.decode().strip(), lines, headers, body)
        assert got.command == command, got
        return got

    def refused(self, naming):
        error = self.expect("ERROR")
        assert naming in error.body.decode()
        assert self.file.read() == b"", "an ERROR is the last frame"
        return error

    def close(self):
        self.file.close()
        self.socket.close()
