"""Real tokens and certificates."""

import time

import jwt
import trustme

from nextspeaker.stores import open_store
from nextspeaker_service.access.keys import new_key

SECRET = "a secret of more than thirty-two characters"
AUTH = {"api_keys": True, "jwt": {"secret_env": "JWT_SECRET"}}


def token(secret=SECRET, algorithm="HS256", headers=None, **claims):
    """A claim of None is left out."""
    usual = {"tenant": "acme", "sub": "Ada", "seats": ["me"], "conversations": ["c"]}
    claims = {**usual, "exp": time.time() + 600, **claims}
    given = {name: value for name, value in claims.items() if value is not None}
    return jwt.encode(given, secret, algorithm, headers)


async def api_key(store, tenant="acme", *, admin=False):
    secret, key = new_key(tenant, "test", admin=admin)
    opened = await open_store(store)
    await opened.add_key(key)
    await opened.close()
    return secret


def write_certificates():
    authority = trustme.CA()
    certificate = authority.issue_cert("127.0.0.1")
    authority.cert_pem.write_to_path("ca.pem")
    certificate.cert_chain_pems[0].write_to_path("cert.pem")
    certificate.private_key_pem.write_to_path("key.pem")
    return {"cert_file": "cert.pem", "key_file": "key.pem"}
