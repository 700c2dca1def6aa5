"""Reading a conversation's attachments, for its models and its code."""

import asyncio
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from weakref import WeakKeyDictionary

from msgspec.structs import replace

from nextspeaker.base.log import logger
from nextspeaker.conversation.state import Address
from nextspeaker.conversation.values import Attachment
from nextspeaker.errors import NotFoundError
from nextspeaker.memory.files import Texts, is_document
from nextspeaker.memory.parts import Image, PromptMessage
from nextspeaker.speakers.documents import text_of
from nextspeaker.stores import Store
from nextspeaker.stores.reading import data_of
from nextspeaker.tools import functions
from nextspeaker.tools.threads import NoThreadError, Threads

_MOST_IMAGES = 8  # in one prompt; older ones are only named
_READING_SECONDS = 20
_TEXTS_KEPT = 32
_READING_THREADS = 16

# A document would otherwise be parsed again for each turn. An id is a hash of the content.
_texts: OrderedDict[str, str | None] = OrderedDict()
# Apart from those of users' functions, so that neither can use up the other's.
_readers: WeakKeyDictionary[asyncio.AbstractEventLoop, Threads] = WeakKeyDictionary()


class Attachments:
    def __init__(self, store: Store, address: Address) -> None:
        self._store = store
        self._address = address
        self._loop = asyncio.get_running_loop()

    async def read(self, attachment_id: str) -> bytes:
        try:
            return await data_of(self._store, self._address, attachment_id)
        except NotFoundError as error:  # to an activation, that would mean its own conversation
            raise LookupError(str(error)) from None

    def read_from_thread(self, attachment_id: str) -> bytes:
        if asyncio._get_running_loop() is self._loop:
            raise RuntimeError("in an async function, use `await turn.read_async(attachment)`")
        return asyncio.run_coroutine_threadsafe(self.read(attachment_id), self._loop).result()

    async def texts_of(self, files: Iterable[Attachment]) -> Texts:
        return {file.id: await self._text_of(file) for file in files if is_document(file)}

    async def fill_images(self, messages: Sequence[PromptMessage]) -> None:
        places = [
            (message.parts, index, part)
            for message in messages
            for index, part in enumerate(message.parts)
            if isinstance(part, Image)
        ]
        for parts, index, image in places[-_MOST_IMAGES:]:
            parts[index] = replace(image, data=await self.read(image.attachment_id))

    async def _text_of(self, file: Attachment) -> str | None:
        if file.id in _texts:
            _texts.move_to_end(file.id)
            return _texts[file.id]
        readers = _readers.setdefault(self._loop, Threads(_READING_THREADS))
        text: str | None
        try:
            async with readers.reserved(self._address.tenant, text_of, _READING_SECONDS) as thread:
                data = await self.read(file.id)
                async with asyncio.timeout(_READING_SECONDS):
                    text = await functions.call(text_of, data, file.media_type, thread=thread)
        except NoThreadError:
            logger().warning("earlier attachments are still being read", attachment=file.id)
            return None
        except TimeoutError:
            logger().warning("gave up reading an attachment", attachment=file.id)
            text = None
        _texts[file.id] = text
        if len(_texts) > _TEXTS_KEPT:
            _texts.popitem(last=False)
        return text
