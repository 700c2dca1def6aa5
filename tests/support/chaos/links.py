"""A TCP proxy on loopback, which stands for the network between a replica and one service."""

import asyncio
import socket
import struct

_RESET_ON_CLOSE = struct.pack("ii", 1, 0)


class Link:
    """What it holds back is delivered when it heals, however late, as TCP would send it again."""

    def __init__(self, target_port):
        self.target_port = target_port
        self.ends = set()
        self.holds_requests = self.holds_answers = self.refuses = False
        self.harmed = 0  # how often it has held bytes back, or reset a connection

    async def __aenter__(self):
        loop = asyncio.get_running_loop()
        self._server = await loop.create_server(lambda: _End(self), "127.0.0.1", 0)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *_):
        self._server.close()
        self.reset()

    def reset(self):
        """Every connection, and each new one until it heals."""
        self.refuses = True
        for end in list(self.ends):
            end.reset()
            self.harmed += 1

    def heal(self):
        self.holds_requests = self.holds_answers = self.refuses = False
        for end in list(self.ends):
            end.forward()


class _End(asyncio.Protocol):
    """One of a connection's two sockets. The one that the link accepted makes the other."""

    def __init__(self, link, peer=None):
        self._link, self._peer, self._is_caller = link, peer, peer is None
        self._unsent, self._is_closed = bytearray(), False

    def connection_made(self, transport):
        self.transport = transport
        self._link.ends.add(self)
        if self._link.refuses:
            self._link.harmed += 1
            self.reset()
        elif self._is_caller:
            self._connecting = asyncio.create_task(self._connect())

    def data_received(self, data):
        self._unsent += data
        self._link.harmed += self._is_held()
        self.forward()

    def connection_lost(self, error):
        self._is_closed = True
        self.forward()

    def forward(self):
        if self._is_held() or not self._peer:
            return
        if self._unsent and not self._peer.transport.is_closing():
            self._peer.transport.write(bytes(self._unsent))
        self._unsent.clear()
        if self._is_closed:
            self._peer.transport.close()
            self._link.ends.discard(self)

    def reset(self):
        self._unsent.clear()
        self._link.ends.discard(self)
        if not self.transport.is_closing():
            own = self.transport.get_extra_info("socket")
            own.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, _RESET_ON_CLOSE)
            self.transport.abort()

    def _is_held(self):
        return self._link.holds_requests if self._is_caller else self._link.holds_answers

    async def _connect(self):
        try:
            _, self._peer = await asyncio.get_running_loop().create_connection(
                lambda: _End(self._link, self), "127.0.0.1", self._link.target_port
            )
        except OSError:
            self.reset()
        else:
            self.forward()
