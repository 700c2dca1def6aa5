"""From a bearer token to a caller."""

import hmac
from dataclasses import dataclass
from time import monotonic
from typing import Literal

from nextspeaker import UnauthenticatedError
from nextspeaker.api.hosting import DEFAULT_TENANT
from nextspeaker.api.hosting.archive import ApiKey
from nextspeaker.api.hosting.serving import Host, Scope
from nextspeaker_service.access import keys
from nextspeaker_service.access.refusals import invalid_token
from nextspeaker_service.config.schema import AuthConfig
from nextspeaker_service.wire.header_limits import MAX_TOKEN_BYTES, token_too_large

_KEY_CACHE_SECONDS = 2


@dataclass(frozen=True, slots=True)
class Caller:
    tenant: str
    scope: Scope
    author: str = ""
    seats: tuple[str, ...] = ()
    conversations: tuple[str, ...] | Literal["*"] = ()

    @property
    def is_person(self) -> bool:
        """A customer or one of the staff, and not a key."""
        return self.scope < Scope.BACK_END

    @property
    def is_staff(self) -> bool:
        return self.is_person and self.scope >= Scope.STAFF


_ANYONE = Caller(DEFAULT_TENANT, Scope.ADMIN)


@dataclass(slots=True)
class _KnownKey:
    key: ApiKey
    read_time: float
    is_being_read: bool = False


class Authenticator:
    def __init__(self, config: AuthConfig, host: Host) -> None:
        self._host = host
        self._config = config
        self._known: dict[str, _KnownKey] = {}
        self._tokens = None
        if config.jwt:
            from nextspeaker_service.access.tokens import TokenReader

            self._tokens = TokenReader(config.jwt, host)

    def start(self) -> None:
        if self._tokens:
            self._tokens.start()

    async def identify(self, authorization: str) -> Caller:
        if not self._config.is_on:
            return _ANYONE
        scheme, _, token = authorization.strip().partition(" ")
        if scheme.lower() != "bearer" or not (token := token.strip()):
            raise UnauthenticatedError("send `authorization: Bearer TOKEN`", "TOKEN_MISSING")
        if len(token) > MAX_TOKEN_BYTES:
            raise token_too_large(f"it has {len(token):,} bytes, and may have {MAX_TOKEN_BYTES:,}")
        if self._config.api_keys and (found := keys.KEY.fullmatch(token)):
            return await self._back_end(found[1], token)
        return await self._person(token)

    async def _back_end(self, key_id: str, token: str) -> Caller:
        key = await self._key(key_id)
        if key is None or not hmac.compare_digest(key.digest, keys.digest(token)):
            raise invalid_token("it is unknown, or has been revoked")
        return Caller(key.tenant, Scope.ADMIN if key.admin else Scope.BACK_END)

    async def _key(self, key_id: str) -> ApiKey | None:
        """One caller reads a busy key again early, or all of them would when it expires."""
        if known := self._known.get(key_id):
            age = monotonic() - known.read_time
            if age < (_KEY_CACHE_SECONDS if known.is_being_read else _KEY_CACHE_SECONDS / 2):
                return known.key
            known.is_being_read = True
        read_time = monotonic()  # before the read, or a slow one would outlast a revocation
        if key := await self._host.api_key(key_id):
            self._known[key_id] = _KnownKey(key, read_time)
        else:
            self._known.pop(key_id, None)
        return key

    async def _person(self, token: str) -> Caller:
        if self._tokens is None:
            raise invalid_token("it is not an API key")
        claims = await self._tokens.claims_of(token)
        scope = Scope.PERSON
        if claims.staff is True:
            scope = Scope.STEERING if claims.steer is True else Scope.STAFF
        return Caller(claims.tenant, scope, claims.sub, claims.seats, claims.conversations)
