"""Engine's methods that read conversations."""

from collections.abc import AsyncGenerator, Mapping
from datetime import datetime
from functools import partial

from msgspec.structs import replace

from nextspeaker.api import arguments, listings, message_pages, past_prompts, viewing
from nextspeaker.api.engine_base import EngineBase
from nextspeaker.api.memory_window import MemoryReader
from nextspeaker.api.views import Page
from nextspeaker.conversation.events import Event, Message, unwrapped
from nextspeaker.conversation.state import Status
from nextspeaker.conversation.values import Attachment
from nextspeaker.conversation.views import Conversation, Prompt, Window
from nextspeaker.plan.names import name_key
from nextspeaker.runtime.watch import stream
from nextspeaker.search.hearing import listener
from nextspeaker.search.terms import query_terms
from nextspeaker.stores.reading import data_of, log_of
from nextspeaker.stores.records import ConversationQuery, no_attachment


class ReadingMethods(EngineBase):
    async def watch(
        self,
        conversation_id: str,
        *,
        after_seq: int = 0,
        follow: bool = False,
        viewer: str = "",
        skip_deltas: bool = False,
    ) -> AsyncGenerator[Event, None]:
        """The events after `after_seq`, until it is not running or, with `follow`, has ended.

        With a `viewer`, it skips what that speaker may not hear.
        """
        address, runtime = self._address(conversation_id), self._runtime
        with runtime.hub.queue(address, wants_deltas=not skip_deltas) as queue:
            head = await runtime.journal.load(address)
            arguments.check_cursor(after_seq, head.last_seq)
            viewpoint = await viewing.viewpoint_of(runtime.catalog, head, viewer)
            async for event in stream(runtime.store, queue, head, after_seq, follow=follow):
                if viewpoint.is_behind(event):
                    await viewing.catch_up(viewpoint, runtime.catalog, self._tenant, event)
                if heard := viewpoint.event(event):
                    yield heard

    async def get(self, conversation_id: str) -> Conversation:
        return await self._view(await self._load(conversation_id))

    async def list_conversations(
        self,
        *,
        status: Status | str | None = None,
        graph: str = "",
        awaiting: str = "",
        page_size: int = 0,
        page_token: str = "",
        labels: Mapping[str, str] | None = None,
        author: str = "",
        query: str = "",
        viewer: str = "",
        updated_after: datetime | None = None,
        updated_before: datetime | None = None,
        order_by: str = "",
        with_total_size: bool = False,
        needs_person: bool = False,
        forked_from: str = "",
    ) -> Page[Conversation]:
        """Newest first, or with `order_by="update_time"`, the last active first.

        With `awaiting`, that seat's inbox. With a `query`, those that have all of its words in
        their task, or in messages that `viewer` hears. With `needs_person`, those that wait for
        anyone or are paused, each family once.
        """
        name = partial(arguments.identifier, optional=True)
        query = self._config.input_limits.checked_text("query", query).strip()
        wanted = ConversationQuery(
            limit=arguments.page_size(page_size),
            status=arguments.status(status),
            graph=name("graph", graph) or None,
            awaiting=name_key(name("awaiting", awaiting).strip()) or None,
            labels=arguments.labels(labels),
            author=name("author", author),
            terms=query_terms(query),
            heard_by=(listener(viewer),) if name("viewer", viewer) else (),
            updated_after=arguments.time("updated_after", updated_after),
            updated_before=arguments.time("updated_before", updated_before),
            order_by=arguments.order(order_by),
            needs_person=arguments.flag("needs_person", needs_person),
            forked_from=arguments.conversation_id(forked_from) if forked_from else None,
        )
        if query and not wanted.terms:
            return Page(())
        counts = arguments.flag("with_total_size", with_total_size)
        return await listings.conversations(self._runtime, self._tenant, wanted, page_token, counts)

    async def list_messages(
        self,
        conversation_id: str,
        *,
        speaker: str = "",
        author: str = "",
        viewer: str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> Page[Message]:
        """Oldest first, but a post follows a reply that never saw it. Queued posts come last."""
        state = await self._load(conversation_id)
        return await message_pages.messages(
            self._runtime, state, speaker, author, viewer, page_size, page_token
        )

    async def get_attachment(
        self, conversation_id: str, attachment_id: str, *, viewer: str = ""
    ) -> Attachment:
        """An attachment with its `data`, if `viewer` hears an event that holds it."""
        file = await self._find_attachment(conversation_id, attachment_id, viewer)
        data = await data_of(self._runtime.store, self._address(conversation_id), file.id)
        return replace(file, data=data)

    async def get_memory(
        self,
        conversation_id: str,
        *,
        viewer: str = "",
        kind: str = "",
        format: str = "",
        max_messages: int = 0,
        max_tokens: int = 0,
        page_size: int = 0,
        page_token: str = "",
    ) -> Window:
        """What `viewer` remembers. `kind`, `format` and the sizes are laid over its `memory` keys.

        With a `page_size` or a `page_token`, it gives one page of that, oldest first.
        """
        state = await self._load(conversation_id)
        plan = await self._runtime.catalog.plan_of(state)
        keys = {
            "kind": kind,
            "format": format,
            "max_messages": max_messages,
            "max_tokens": max_tokens,
        }
        viewer = arguments.viewer(plan, viewer)
        async with self._large_call() as load:
            reader = MemoryReader(self._runtime.store, plan, state, viewer, keys, load)
            if page_size or page_token:
                return await reader.page(page_size, page_token)
            return await reader.whole()

    async def get_prompt(self, conversation_id: str, turn: int) -> Prompt:
        """What models were sent in a turn, rebuilt from the log. No model is called."""
        state = await self._load(conversation_id)
        async with self._large_call() as load:
            return await past_prompts.rebuilt(self._runtime, state, turn, load)

    async def _find_attachment(
        self, conversation_id: str, attachment_id: str, viewer: str = ""
    ) -> Attachment:
        state = await self._load(conversation_id)
        attachment_id = arguments.identifier("attachment_id", attachment_id)
        viewpoint = await viewing.viewpoint_of(self._runtime.catalog, state, viewer)
        async for event in log_of(self._runtime.store, state):
            files: tuple[Attachment, ...] = getattr(unwrapped(event.body), "attachments", ())
            for file in files:
                if file.id == attachment_id and viewpoint.event(event):
                    return file
        raise no_attachment(attachment_id)
