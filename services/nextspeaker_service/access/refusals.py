"""How an API key or a person's token is refused."""

from nextspeaker import UnauthenticatedError


def invalid_token(cause: str) -> UnauthenticatedError:
    return UnauthenticatedError(f"the token is not valid: {cause}", "TOKEN_INVALID")
