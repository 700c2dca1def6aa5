"""Addresses and certificates, with errors that say what is wrong. gRPC's say only "failed"."""

import ipaddress
import os
import socket
import ssl
from pathlib import Path
from typing import NamedTuple

from nextspeaker import InvalidInputError
from nextspeaker.api.hosting import quoted
from nextspeaker_service.config.schema import TlsConfig

_HIGHEST_PORT = 65_535


class Endpoint(NamedTuple):
    host: str  # an IPv6 address is in brackets
    port: int

    @property
    def bare_host(self) -> str:
        return self.host.strip("[]")

    @property
    def is_loopback(self) -> bool:
        found = socket.getaddrinfo(self.bare_host, self.port)
        return all(ipaddress.ip_address(it[4][0]).is_loopback for it in found)

    def listen(self) -> socket.socket:
        family = socket.AF_INET6 if self.host.startswith("[") else socket.AF_INET
        return socket.create_server((self.bare_host, self.port), family=family)


def free_endpoint(listen: str) -> Endpoint:
    host, _, port = listen.rpartition(":")
    if not host or not port.isdecimal() or int(port) > _HIGHEST_PORT:
        raise cannot_listen(listen, "write HOST:PORT, such as 127.0.0.1:50051")
    endpoint = Endpoint(host, int(port))
    try:
        endpoint.listen().close()
    except (OSError, ValueError, TypeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number).lower() if number > 0 else "the host is unknown"
        raise cannot_listen(listen, cause) from None
    return endpoint


def cannot_listen(listen: str, cause: str) -> InvalidInputError:
    return InvalidInputError(f"cannot listen on {quoted(listen)}: {cause}", "CANNOT_LISTEN")


def read_pem(key: str, path: str | os.PathLike[str]) -> bytes:
    try:
        return Path(path).read_bytes()
    except OSError as error:
        raise InvalidInputError(f"{key}: cannot read {path}: {error.strerror}", "BAD_TLS") from None


def key_and_chain(tls: TlsConfig, folder: str) -> tuple[bytes, bytes]:
    chain, key = Path(folder, tls.cert_file), Path(folder, tls.key_file)
    pair = read_pem("server.tls.key_file", key), read_pem("server.tls.cert_file", chain)
    try:
        ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER).load_cert_chain(chain, key, password="")
    except ssl.SSLError:
        message = "server.tls: these are not a PEM certificate and its unencrypted key"
        raise InvalidInputError(message, "BAD_TLS") from None
    return pair
