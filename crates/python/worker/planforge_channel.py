"""The socket to the server, and the frames on it: a tag, a length in 8 bytes, and so many bytes."""

import os
import socket
import struct
import threading
import time
from typing import NoReturn

HEAD = struct.Struct("<cQ")
BATCH, END, MORE, FAILED = b"B", b"E", b"M", b"X"


class Channel:
    def __init__(self) -> None:
        # A function that reads its standard input must not take our frames.
        self.socket = socket.socket(fileno=os.dup(0))
        self.socket.setblocking(True)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        self.reader = self.socket.makefile("rb")
        threading.Thread(target=end_with, args=[os.getppid()], daemon=True).start()

    def send(self, tag: bytes, payload: bytes | memoryview = b"") -> None:
        self.socket.sendall(HEAD.pack(tag, len(payload)))
        if payload:
            self.socket.sendall(payload)

    def receive(self) -> tuple[bytes, bytes]:
        head = self.reader.read(HEAD.size)
        if len(head) < HEAD.size:
            os._exit(0)
        tag, length = HEAD.unpack(head)
        return tag, self.reader.read(length)

    def fail(self, message: str) -> NoReturn:
        """Says why, and takes what the server still sends until that ends us."""
        self.send(FAILED, message.encode(errors="replace"))
        while True:
            self.receive()


def end_with(parent: int) -> None:
    """A function that never returns must not outlive a server that was killed."""
    while os.getppid() == parent:
        time.sleep(1)
    os._exit(1)
