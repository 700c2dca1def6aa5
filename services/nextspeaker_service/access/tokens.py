"""Checking a person's token, which is a JWT, and reading its claims."""

from contextlib import aclosing, suppress
from typing import TYPE_CHECKING, Annotated, Any, Literal

import jwt
import msgspec

from nextspeaker import UnauthenticatedError
from nextspeaker.api.hosting import excerpt
from nextspeaker.api.hosting.serving import Host, logger
from nextspeaker_service.access.refusals import invalid_token
from nextspeaker_service.access.signing_keys import SigningKey, configured_key
from nextspeaker_service.config.schema import JwtConfig

if TYPE_CHECKING:
    from nextspeaker_service.access.identity_provider import IdentityProvider

_LEEWAY_SECONDS = 5
_REQUIRED = ("exp", "sub", "tenant", "seats", "conversations")
_PUBLIC_KEY_ALGORITHMS = ("RS", "PS", "ES", "EdDSA")  # how their names start

_Name = Annotated[str, msgspec.Meta(min_length=1, max_length=128)]


class Claims(msgspec.Struct):
    sub: _Name
    tenant: _Name
    seats: Annotated[tuple[_Name, ...], msgspec.Meta(min_length=1)]
    conversations: tuple[_Name, ...] | Literal["*"]
    # An issuer may already use these two names for something else.
    staff: Any = False
    steer: Any = False


class TokenReader:
    def __init__(self, config: JwtConfig, host: Host) -> None:
        self._config = config
        self._keys: SigningKey | IdentityProvider
        if config.jwks_url:
            from nextspeaker_service.access import identity_provider

            self._keys = identity_provider.IdentityProvider(config, host)
        else:
            self._keys = configured_key(config, host.config_file.folder)

    def start(self) -> None:
        if isinstance(self._keys, SigningKey):
            return
        self._keys.follow()
        if not (self._config.issuer and self._config.audience):
            logger().warning(
                "set auth.jwt.issuer and audience: the provider's keys may sign for other apps too"
            )

    async def claims_of(self, token: str) -> Claims:
        try:
            payload = await self._verified(token)
            if missing := [f"`{name}`" for name in _REQUIRED if payload.get(name) is None]:
                raise invalid_token(f"its issuer must add these claims: {', '.join(missing)}")
            return msgspec.convert(payload, Claims)
        except jwt.ExpiredSignatureError:
            raise UnauthenticatedError("the token has expired", "TOKEN_EXPIRED") from None
        except (jwt.PyJWTError, msgspec.ValidationError, UnicodeError) as error:
            raise invalid_token(self._cause(error)) from None

    async def _verified(self, token: str) -> dict[str, Any]:
        if isinstance(self._keys, SigningKey):
            return self._decoded(token, self._keys)
        # Only these two are read. `jku`, `x5u` and `jwk` would let a token choose its own key.
        header = jwt.get_unverified_header(token)
        key_id, algorithm = header.get("kid", ""), str(header.get("alg"))
        if not algorithm.startswith(_PUBLIC_KEY_ALGORITHMS):
            raise invalid_token("its `alg` is not one for a public key")
        async with aclosing(self._keys.keys_for(key_id, algorithm)) as keys:
            async for key in keys:
                with suppress(jwt.InvalidSignatureError):
                    return self._decoded(token, key)
        raise invalid_token("no key that the server has from its identity provider signed it")

    def _decoded(self, token: str, key: SigningKey) -> dict[str, Any]:
        return jwt.decode(
            token,
            key.material,
            key.algorithms,
            audience=self._config.audience,
            issuer=self._config.issuer,
            leeway=_LEEWAY_SECONDS,
        )

    def _cause(self, error: Exception) -> str:
        match error:
            case jwt.DecodeError() | UnicodeError():  # whose messages may quote the token
                return "it is malformed, or its signature is wrong"
            case jwt.InvalidAudienceError() if self._config.audience is None:
                return "it has an `aud`, so the server needs that as auth.jwt.audience"
            case jwt.InvalidAudienceError():
                return "its `aud` is not the server's auth.jwt.audience"
            case jwt.InvalidIssuerError():
                return "its `iss` is not the server's auth.jwt.issuer"
        return excerpt(str(error), 400)
