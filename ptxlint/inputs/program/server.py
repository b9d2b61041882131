"""The socket that the stand-in devices connect to, in a folder that only this user can enter."""

import os
import selectors
import socket
import struct
from contextlib import suppress
from typing import NamedTuple

from ptxlint.inputs.program.host import Host, Peer
from ptxlint.inputs.program.messages import framed, take_message

_CREDENTIALS = struct.Struct("3i")
_CHUNK_BYTES = 1 << 20


class _Connection(NamedTuple):
    socket: socket.socket
    peer: Peer
    received: bytearray


class Server:
    def __init__(self, folder: str, host: Host) -> None:
        self._host = host
        self._listener = socket.socket(socket.AF_UNIX)
        # A socket's address holds 108 bytes, and the folder's path may be longer.
        opened = os.open(folder, os.O_PATH)
        try:
            self._listener.bind(f"/proc/self/fd/{opened}/socket")
        finally:
            os.close(opened)
        self._listener.listen(socket.SOMAXCONN)
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._listener, selectors.EVENT_READ)

    @property
    def peers(self) -> list[Peer]:
        return [key.data.peer for key in self._selector.get_map().values() if key.data]

    def serve(self, seconds: float) -> bool:
        """Handles what has come, or comes within `seconds`. False if nothing did."""
        ready = self._selector.select(seconds)
        for key, _ in ready:
            if key.data:
                self._read(key.data)
            else:
                self._accept()
        return bool(ready)

    def close(self) -> None:
        for key in self._selector.get_map().values():
            (key.data.socket if key.data else self._listener).close()
        self._selector.close()

    def _accept(self) -> None:
        accepted, _ = self._listener.accept()
        pid, _, _ = _CREDENTIALS.unpack(accepted.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, _CREDENTIALS.size))
        self._selector.register(accepted, selectors.EVENT_READ, _Connection(accepted, Peer(pid), bytearray()))

    def _read(self, connection: _Connection) -> None:
        data = b""
        with suppress(ConnectionError):
            data = connection.socket.recv(_CHUNK_BYTES)
        if not data:
            self._selector.unregister(connection.socket)
            connection.socket.close()
            return
        connection.received.extend(data)
        while message := take_message(connection.received):
            if (answer := self._host.answer(connection.peer, message)) is not None:
                with suppress(ConnectionError):
                    connection.socket.sendall(framed(answer))
