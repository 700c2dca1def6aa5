"""The keys that check tokens' signatures. A key decides its algorithms, and a token never does."""

import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric import ec, rsa
from cryptography.hazmat.primitives.serialization import load_pem_public_key
from jwt import PyJWTError
from jwt.algorithms import ECAlgorithm, OKPAlgorithm, RSAAlgorithm

from nextspeaker import InvalidInputError
from nextspeaker_service.config.schema import JwtConfig

_SHORTEST_SECRET = 32
_FEWEST_RSA_BITS = 2048
_HASH_BITS = (256, 384, 512)
_CURVE_ALGORITHMS = {"secp256k1": "ES256K", "secp384r1": "ES384", "secp521r1": "ES512"}
# `oct` is left out: a secret that is published lets anyone sign.
_JWK_READERS = {
    "RSA": RSAAlgorithm.from_jwk,
    "EC": ECAlgorithm.from_jwk,
    "OKP": OKPAlgorithm.from_jwk,
}


@dataclass(frozen=True, slots=True)
class SigningKey:
    material: Any  # a secret, or a public key
    algorithms: tuple[str, ...]
    id: str = ""


class UnusableKeyError(Exception):
    """Its message says why, and holds nothing of the key."""


def configured_key(config: JwtConfig, folder: str) -> SigningKey:
    if config.secret_env:
        if len(secret := os.environ.get(config.secret_env, "").strip()) < _SHORTEST_SECRET:
            message = f"auth.jwt.secret_env: {config.secret_env} is unset, or under 32 characters"
            raise InvalidInputError(message, "INVALID_CONFIG")
        # RFC 7518 asks for a secret that is as long as the hash.
        return SigningKey(secret, tuple(f"HS{it}" for it in _HASH_BITS if it <= 8 * len(secret)))
    try:
        key = load_pem_public_key(Path(folder, config.public_key_file).read_bytes())
    except (OSError, ValueError) as error:
        cause = getattr(error, "strerror", None) or "it is not a PEM public key"
        raise InvalidInputError(f"auth.jwt.public_key_file: {cause}", "INVALID_CONFIG") from None
    return SigningKey(key, _algorithms_of(key))


def published_key(jwk: Any) -> SigningKey:
    """One entry of an identity provider's key set."""
    if not isinstance(jwk, dict) or not isinstance(jwk.get("kid", ""), str):
        raise UnusableKeyError("it is malformed")
    if jwk.get("use", "sig") != "sig" or "verify" not in str(jwk.get("key_ops", "verify")):
        raise UnusableKeyError("it is not for signatures")
    if (read := _JWK_READERS.get(str(jwk.get("kty")))) is None:
        raise UnusableKeyError("its `kty` is not RSA, EC or OKP")
    if "d" in jwk:
        raise UnusableKeyError("its private half is published, so anyone can sign with it")
    try:
        key = read(jwk)
    except (PyJWTError, ValueError, TypeError):
        raise UnusableKeyError("it is malformed, or on an unknown curve") from None
    if isinstance(key, rsa.RSAPublicKey) and key.key_size < _FEWEST_RSA_BITS:
        raise UnusableKeyError(f"it has under {_FEWEST_RSA_BITS:,} bits")
    algorithms = tuple(it for it in _algorithms_of(key) if jwk.get("alg") in (None, it))
    if not algorithms:
        raise UnusableKeyError(f"its `alg` is not one of {', '.join(_algorithms_of(key))}")
    return SigningKey(key, algorithms, jwk.get("kid", ""))


def _algorithms_of(public_key: object) -> tuple[str, ...]:
    if isinstance(public_key, rsa.RSAPublicKey):
        return tuple(f"{padding}{bits}" for padding in ("RS", "PS") for bits in _HASH_BITS)
    if isinstance(public_key, ec.EllipticCurvePublicKey):
        return (_CURVE_ALGORITHMS.get(public_key.curve.name, "ES256"),)
    return ("EdDSA",)
