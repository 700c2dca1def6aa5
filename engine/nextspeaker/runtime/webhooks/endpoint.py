"""One signed request to a receiver, as Standard Webhooks has it."""

import hashlib
import os
from datetime import UTC, datetime

import aiohttp
import msgspec
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook

from nextspeaker.authoring.config.webhooks import TYPE_PREFIX, WebhookConfig
from nextspeaker.base.text import quoted
from nextspeaker.conversation.feed import FeedItem
from nextspeaker.errors import InvalidInputError


class DeliveryError(Exception):
    """Its message is stored and shown, so it holds nothing of the URL's query or of the answer."""


class Endpoint:
    def __init__(self, config: WebhookConfig) -> None:
        self._config = config
        self._signer = _signer_for(config)

    async def send(self, session: aiohttp.ClientSession, item: FeedItem) -> None:
        """Raises DeliveryError unless the receiver answers 2xx."""
        config, now, name = self._config, datetime.now(UTC), self._id_of(item)
        body = msgspec.json.encode(
            {"type": TYPE_PREFIX + item.change, "timestamp": item.time, "data": item}
        )
        headers = {
            "content-type": "application/json",
            "webhook-id": name,
            "webhook-timestamp": str(int(now.timestamp())),
            "webhook-signature": self._signer.sign(name, now, body),
        }
        limit = aiohttp.ClientTimeout(total=config.timeout)
        try:
            async with session.post(
                config.url, data=body, headers=headers, timeout=limit, allow_redirects=False
            ) as response:
                status = response.status
        except TimeoutError:
            raise DeliveryError(f"no answer within {config.timeout:g} s") from None
        except aiohttp.ClientConnectorError as error:
            raise DeliveryError(f"cannot connect: {_cause(error.os_error)}") from None
        except (aiohttp.ClientError, ValueError) as error:
            raise DeliveryError(f"the request failed: {type(error).__name__}") from None
        if not 200 <= status < 300:
            advice = "; redirects are not followed" if 300 <= status < 400 else ""
            raise DeliveryError(f"it answered {status}{advice}")

    def _id_of(self, item: FeedItem) -> str:
        """The same on every try and replica, and unlike that of any other store's item."""
        identity = (self._config.tenant, item.cursor, item.conversation_id, item.time)
        return f"msg_{hashlib.sha256(msgspec.json.encode(identity)).hexdigest()[:32]}"


def _signer_for(config: WebhookConfig) -> Webhook:
    try:
        return Webhook(os.environ.get(config.secret_env, "").strip())
    except EmptyWebhookSecretError:
        fault = "is not set"
    except ValueError:
        fault = "is not base64"
    message = (
        f"{config.secret_env}, the secret of the webhook {quoted(config.receiver)}, {fault}; "
        'make one with `echo "whsec_$(openssl rand -base64 32)"`'
    )
    raise InvalidInputError(message, "INVALID_CONFIG")


def _cause(error: OSError) -> str:
    """asyncio words every failure to connect as "Connect call failed"."""
    return (
        os.strerror(error.errno)
        if isinstance(error, ConnectionError) and error.errno
        else str(error)
    )
