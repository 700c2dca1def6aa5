"""Engine's methods that act on a conversation which has started."""

import asyncio
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from nextspeaker.api import arguments
from nextspeaker.api.engine_base import EngineBase
from nextspeaker.base.json_values import plain_data
from nextspeaker.conversation import approvals, commands, posts, takeovers
from nextspeaker.conversation.attachments import Attachments, accepted
from nextspeaker.conversation.state import State
from nextspeaker.conversation.views import Conversation
from nextspeaker.runtime.journal import Decide, Receipt

_PREVIEW_SECONDS = 0.5


class SteeringMethods(EngineBase):
    async def post(
        self,
        conversation_id: str,
        text: str = "",
        *,
        speaker: str = "",
        author: str = "",
        next: str = "",
        keep_floor: bool = False,
        audience: Sequence[str] = (),
        variables: Mapping[str, Any] | None = None,
        data: Mapping[str, Any] | None = None,
        attachments: Attachments = (),
        expected_turn: int = 0,
        request_id: str = "",
        seats: Sequence[str] = (),
    ) -> int:
        """Speak through a human seat: by default the awaited one. Gives the message's `seq`.

        It is the seat's turn if the seat has the floor and `keep_floor` is false. With `seats`, it
        is refused unless it is for one of them, or for a model that `author` has taken over.
        """
        limits = self._config.input_limits
        post = posts.Post(
            text=limits.checked_text("text", text),
            speaker=limits.checked_text("speaker", speaker),
            author=arguments.identifier("author", author, optional=True),
            next=limits.checked_text("next", next or ""),
            keep_floor=keep_floor,
            audience=arguments.names("audience", audience),
            variables=arguments.mapping(variables),
            expected_turn=arguments.not_negative("expected_turn", expected_turn),
            data=plain_data(data),
            attachments=accepted(attachments, limits),
            seats=arguments.names("seats", seats),
        )
        decide = partial(posts.post, post=post, limits=limits)
        state = await self._runtime.journal.act_if_overdue(await self._load(conversation_id))
        may_interrupt = (await self._runtime.catalog.plan_of(state)).has_interrupting_seat
        commit = self._commit_cutting_off if may_interrupt else self._commit
        return (await commit(state, "post", decide, request_id)).seq

    async def decide_approval(
        self,
        conversation_id: str,
        approval_id: str,
        approved: bool,
        *,
        author: str = "",
        text: str = "",
        seats: Sequence[str] = (),
        request_id: str = "",
    ) -> Conversation:
        """Let the tool call of `waiting.approval` run, or deny it and tell the model `text`.

        With `seats`, it is refused unless the seat that was asked is one of them.
        """
        decide = partial(
            approvals.decide,
            approval_id=arguments.identifier("approval_id", approval_id),
            approved=arguments.flag("approved", approved),
            author=arguments.identifier("author", author, optional=True),
            text=self._config.input_limits.checked_text("text", text),
            seats=arguments.names("seats", seats),
        )
        state = await self._runtime.journal.act_if_overdue(await self._load(conversation_id))
        return await self._view((await self._commit(state, "decide", decide, request_id)).state)

    async def hand_off(
        self, conversation_id: str, next: str, *, request_id: str = ""
    ) -> Conversation:
        """Choose the next speaker, or END, while the `manual` step waits."""
        decide = partial(
            commands.choose_next, wanted=self._config.input_limits.checked_text("next", next)
        )
        return await self._command(conversation_id, "hand_off", decide, request_id)

    async def pause(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        """Pause at once. A model call that is under way is dropped, and made again on resuming."""
        return await self._command(conversation_id, "pause", commands.pause, request_id)

    async def resume(
        self, conversation_id: str, *, turns: int = 0, request_id: str = ""
    ) -> Conversation:
        """Go on; with `turns`, pause again after so many."""
        decide = partial(commands.resume, turns=arguments.not_negative("turns", turns))
        state = await self._load(conversation_id)
        state = (await self._commit(state, "resume", decide, request_id)).state
        await self._runtime.dispatcher.adopt(state)
        return await self._view(state)

    async def cancel(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        """End it now. The part of a reply that was already shown is kept, marked `truncated`."""
        state = await self._load(conversation_id)
        receipt = await self._commit_cutting_off(state, "cancel", commands.cancel, request_id)
        return await self._view(receipt.state)

    async def take_over(
        self,
        conversation_id: str,
        author: str,
        speakers: Sequence[str] = (),
        *,
        request_id: str = "",
    ) -> Conversation:
        """Put `author` in the place of those models, or of all. Each then waits for a post.

        A model that is speaking stops at once, and its words so far are kept, marked `interrupted`.
        """
        decide = partial(
            takeovers.take_over,
            author=arguments.identifier("author", author),
            spellings=arguments.names("speakers", speakers),
        )
        state = await self._load(conversation_id)
        receipt = await self._commit_cutting_off(state, "take_over", decide, request_id)
        return await self._view(receipt.state)

    async def hand_back(self, conversation_id: str, *, request_id: str = "") -> Conversation:
        """Let the models speak for themselves again. One that is awaited speaks at once."""
        return await self._command(conversation_id, "hand_back", takeovers.hand_back, request_id)

    async def migrate(
        self,
        conversation_id: str,
        renames: Mapping[str, str] | None = None,
        *,
        dry_run: bool = False,
        request_id: str = "",
    ) -> Conversation:
        """Move it to its graph's current version, while it waits or is paused.

        `renames` maps speakers' old names to their new ones. With `dry_run`, it is refused or
        answered in the same way, but nothing is stored.
        """
        from nextspeaker.api import migrating  # few programs ever need it

        renames, request = arguments.renames(renames), self._request(request_id, "migrate")
        state = await self._load(conversation_id)
        if arguments.flag("dry_run", dry_run):
            return await migrating.preview(self._runtime, state, renames)
        return await self._view(await migrating.migrate(self._runtime, state, renames, request))

    async def _commit_cutting_off(
        self, state: State, method: str, decide: Decide, request_id: str
    ) -> Receipt:
        """Another replica may be writing a reply. It sends what it has to a new watcher."""
        runtime = self._runtime
        with ExitStack() as watching:
            previews = [
                watching.enter_context(runtime.hub.queue(level.address, wants_deltas=True))
                for level in await runtime.journal.with_live_children(state)
                if runtime.dispatcher.is_shared
                and level.runnable
                and not runtime.dispatcher.is_driving(level.address)
            ]
            with suppress(TimeoutError):
                async with asyncio.timeout(_PREVIEW_SECONDS):
                    for queue in previews:
                        await queue.take()
            return await self._commit(state, method, decide, request_id)

    async def _commit(self, state: State, method: str, decide: Decide, request_id: str) -> Receipt:
        return await self._runtime.journal.commit(state, decide, self._request(request_id, method))

    async def _command(
        self, conversation_id: str, method: str, decide: Decide, request_id: str
    ) -> Conversation:
        state = await self._load(conversation_id)
        return await self._view((await self._commit(state, method, decide, request_id)).state)
