"""How large a token may be. One that names many conversations passes the usual limits."""

from nextspeaker import UnauthenticatedError

MAX_TOKEN_BYTES = 128 * 2**10
# Well above that, so that it is we who refuse a token, and say why.
MAX_HEADER_BYTES = 4 * MAX_TOKEN_BYTES


def token_too_large(cause: str) -> UnauthenticatedError:
    message = f'the token is too large: {cause}; name fewer conversations in it, or "*"'
    return UnauthenticatedError(message, "TOKEN_TOO_LARGE")
