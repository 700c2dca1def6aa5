"""From a bearer token to a caller."""

import hmac
import os
from dataclasses import dataclass
from pathlib import Path
from time import monotonic
from typing import Annotated, Any, Literal

import msgspec

from nextspeaker import InvalidInputError, UnauthenticatedError
from nextspeaker.api.hosting import DEFAULT_TENANT
from nextspeaker.api.hosting.archive import ApiKey
from nextspeaker.api.hosting.serving import Host, Scope
from nextspeaker_service.access import keys
from nextspeaker_service.config.schema import AuthConfig, JwtConfig
from nextspeaker_service.wire.header_limits import MAX_TOKEN_BYTES, token_too_large

_KEY_CACHE_SECONDS = 2
_LEEWAY_SECONDS = 5
_SHORTEST_SECRET = 32
_HASH_BITS = (256, 384, 512)
_CURVE_ALGORITHMS = {"secp256k1": "ES256K", "secp384r1": "ES384", "secp521r1": "ES512"}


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
        return self.scope <= Scope.STAFF


_ANYONE = Caller(DEFAULT_TENANT, Scope.ADMIN)
_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]


class _Claims(msgspec.Struct):
    sub: _Name
    tenant: _Name
    seats: Annotated[tuple[_Name, ...], msgspec.Meta(min_length=1)]
    conversations: tuple[_Name, ...] | Literal["*"]
    staff: Any = False  # an issuer may already use this name for something else


class Authenticator:
    def __init__(self, config: AuthConfig, host: Host) -> None:
        self._host = host
        self._config = config
        self._jwt_key = _jwt_key(config.jwt, host.config_file.folder) if config.jwt else None
        self._known: dict[str, tuple[ApiKey, float]] = {}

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
        return self._person(token)

    async def _back_end(self, key_id: str, token: str) -> Caller:
        if self._known.get(key_id, (None, 0))[1] < monotonic():
            if stored := await self._host.api_key(key_id):
                self._known[key_id] = stored, monotonic() + _KEY_CACHE_SECONDS
            else:
                self._known.pop(key_id, None)
        key, _ = self._known.get(key_id, (None, 0))
        if key is None or not hmac.compare_digest(key.digest, keys.digest(token)):
            raise _invalid("it is unknown, or has been revoked")
        return Caller(key.tenant, Scope.ADMIN if key.admin else Scope.BACK_END)

    def _person(self, token: str) -> Caller:
        import jwt

        if not (self._jwt_key and (config := self._config.jwt)):
            raise _invalid("it is not an API key")
        try:
            payload = jwt.decode(
                token,
                *self._jwt_key,
                audience=config.audience,
                issuer=config.issuer,
                leeway=_LEEWAY_SECONDS,
                options={"require": ["exp"]},
            )
            claims = msgspec.convert(payload, _Claims)
        except jwt.ExpiredSignatureError:
            raise UnauthenticatedError("the token has expired", "TOKEN_EXPIRED") from None
        except jwt.DecodeError:  # whose message may quote the token
            raise _invalid("it is malformed, or its signature is wrong") from None
        except (jwt.PyJWTError, msgspec.ValidationError) as error:
            raise _invalid(str(error)) from None
        scope = Scope.STAFF if claims.staff is True else Scope.PERSON
        return Caller(claims.tenant, scope, claims.sub, claims.seats, claims.conversations)


def _invalid(cause: str) -> UnauthenticatedError:
    return UnauthenticatedError(f"the token is not valid: {cause}", "TOKEN_INVALID")


def _jwt_key(config: JwtConfig, folder: str) -> tuple[Any, list[str]]:
    """The key decides the algorithms, and never the token."""
    if config.secret_env:
        if len(secret := os.environ.get(config.secret_env, "").strip()) < _SHORTEST_SECRET:
            message = f"auth.jwt.secret_env: {config.secret_env} is unset, or under 32 characters"
            raise InvalidInputError(message, "INVALID_CONFIG")
        # RFC 7518 asks for a secret that is as long as the hash.
        return secret, [f"HS{bits}" for bits in _HASH_BITS if bits <= 8 * len(secret)]

    from cryptography.hazmat.primitives.asymmetric import ec, rsa
    from cryptography.hazmat.primitives.serialization import load_pem_public_key

    try:
        key = load_pem_public_key(Path(folder, config.public_key_file).read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is not a PEM public key"
        raise InvalidInputError(f"auth.jwt.public_key_file: {cause}", "INVALID_CONFIG") from None
    if isinstance(key, rsa.RSAPublicKey):
        return key, [f"{padding}{bits}" for padding in ("RS", "PS") for bits in _HASH_BITS]
    if isinstance(key, ec.EllipticCurvePublicKey):
        return key, [_CURVE_ALGORITHMS.get(key.curve.name, "ES256")]
    return key, ["EdDSA"]
