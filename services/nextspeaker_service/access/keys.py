"""API keys. Only a digest is stored, so a key is shown once."""

import hashlib
import re
import secrets

from nextspeaker.api.hosting.archive import ApiKey

KEY = re.compile(r"nsk_([0-9a-f]{12})_[\w-]{43}", re.ASCII)


def new_key(tenant: str, name: str, *, admin: bool) -> tuple[str, ApiKey]:
    key_id = secrets.token_hex(6)
    secret = f"nsk_{key_id}_{secrets.token_urlsafe(32)}"
    return secret, ApiKey(key_id, digest(secret), tenant, name, admin)


def digest(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()
