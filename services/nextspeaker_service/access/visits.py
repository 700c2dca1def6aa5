"""What a caller may do and see through a front door, where they sit in one seat.

Each act is allowed as the RPC that it stands for is. Whatever the token, even an admin key, they
are shown no more than a token for staff in that seat would be, but for what the answer cost.
"""

from collections.abc import AsyncGenerator, Iterable
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, Self, TypeVar

from msgspec import structs

from nextspeaker import Attachment, NotFoundError, Usage, Waiting
from nextspeaker.api.hosting import name_key, seat_among, visits
from nextspeaker.api.hosting.serving import Scope, arguments, for_person
from nextspeaker.api.hosting.visits import Heard, Preview, Receipt, Said, Standing, Utterance
from nextspeaker_service.access import policy
from nextspeaker_service.access.admission import Admission
from nextspeaker_service.access.callers import Caller
from nextspeaker_service.wire.rpcs import RPCS

_Heard = TypeVar("_Heard", bound=Heard)
_Value = TypeVar("_Value")


class Transcript(NamedTuple):
    said: list[Said]
    standing: Standing
    last_seq: int  # to `hear` on from


class Visit:
    def __init__(self, admitted: Admission, visitor: visits.Visitor, named_seat: bool) -> None:
        self._admitted = admitted
        self._visitor = visitor
        self.conversation_id = visitor.place.conversation_id
        self.exists = visitor.place.exists
        self.seat = visitor.seat
        # A key that names no seat may stand for the whole back end, which can take any.
        self.could_take_any_seat = not (named_seat or admitted.caller.is_person)

    @classmethod
    async def open(
        cls,
        admitted: Admission,
        graph: str,
        conversation_id: str = "",
        *,
        seat: str = "",
        author: str = "",
        default_author: str = "",
        message_id: str = "",
        must_exist: bool = False,
    ) -> Self:
        """With no `conversation_id`, a new one, which a repeat of `message_id` finds again.

        A person's token has its own author, and refuses another `author` but not a default.
        """
        caller = admitted.caller
        author = author or caller.author or default_author
        author = arguments.identifier("author", author, optional=True)
        if not (conversation_id or must_exist):
            _check_may_start(caller)
            request = message_id and repr((graph, name_key(seat), author, message_id))
            conversation_id = arguments.new_conversation_id("", request)
        # As `seats`, since staff may give any `speaker`, which the engine then holds to these.
        seats = [seat] if seat else []
        asked = {"conversation_id": conversation_id, "seats": seats, "author": author}
        policy.permitted(caller, RPCS["PostMessage"].operation, asked)
        try:
            place = await visits.existing_place(admitted.engine, graph, conversation_id)
        except NotFoundError:
            if must_exist:
                raise
            _check_may_start(caller)
            place = await visits.new_place(admitted.engine, graph, conversation_id)
        if caller.is_person and not seat:
            present = {name_key(it) for it in place.seats}
            seat = next((it for it in caller.seats if name_key(it) in present), caller.seats[0])
        visitor = visits.Visitor(admitted.engine, place, seat_among(place.seats, seat), author)
        return cls(admitted, visitor, named_seat=bool(seat))

    def label(self, name: str) -> str:
        """One that the door itself gave the conversation. No other is for the caller to see."""
        return self._visitor.place.labels.get(name, "")

    async def say(self, utterance: Utterance) -> Receipt:
        may_resume = self._admitted.caller.scope >= RPCS["ResumeConversation"].operation.scope
        with self._room_to_hear(), self._admitted.within_trace():
            return await visits.say(self._visitor, utterance, may_resume=may_resume)

    async def said_last(self, fingerprint: str) -> bool:
        return await visits.said_last(self._visitor, fingerprint)

    async def decide(self, approval_id: str, approved: bool, text: str = "") -> Receipt:
        with self._room_to_hear(), self._admitted.within_trace():
            return await visits.decide(self._visitor, approval_id, approved, text)

    async def cancel(self) -> None:
        about = {"conversation_id": self.conversation_id}
        await self._admitted.call(RPCS["CancelConversation"].operation, about)

    def hear(self, after_seq: int, preview: Preview = Preview.ALL) -> AsyncGenerator[Heard, None]:
        """The answer that follows a receipt's `seq`. The last item is a `Standing`."""
        answer = partial(visits.hear, self._visitor, after_seq, preview)
        return self._admitted.watched(answer, self._shown)

    def hear_on(self, after_seq: int) -> AsyncGenerator[Heard, None]:
        """The same, once a conversation that had stopped at that event moves again."""
        answer = partial(visits.hear_on, self._visitor, after_seq, Preview.ALL)
        return self._admitted.watched(answer, self._shown)

    async def files_of(self, said: Said) -> list[Attachment]:
        """A message's attachments, with their data."""
        return [
            structs.replace(it, data=await visits.file_data(self._visitor, it))
            for it in said.message.attachments
        ]

    async def missed(self, receipt: Receipt) -> list[Said]:
        return [self._shown(it) for it in await visits.missed(self._visitor, receipt)]

    async def transcript(self, through_seq: int = 0) -> Transcript:
        said, standing, last_seq = await visits.transcript(self._visitor, through_seq)
        return Transcript([self._shown(it) for it in said], self._shown(standing), last_seq)

    def check_reply(self, size: int, instead: str) -> None:
        visits.check_reply(self._visitor, size, instead)

    async def stored_at(self, message_ids: Iterable[str]) -> dict[str, int]:
        return await visits.stored_at(self._visitor, message_ids) if self.exists else {}

    async def form(self) -> dict[str, Any] | None:
        return await visits.form(self._visitor)

    def check_room_to_hear(self) -> None:
        """For a door that cannot give `max_watchers` its HTTP status once it is streaming."""
        self._admitted.quota.check_room_to_watch()

    def _room_to_hear(self) -> AbstractContextManager[None]:
        """So that nothing is stored for a caller who would then be refused the answer."""
        return self._admitted.quota.watching()

    def _shown(self, heard: _Heard) -> _Heard:
        changes: dict[str, Any] = {}
        if isinstance(heard, Said):
            changes["message"] = self._for_seat(heard.message)
        elif isinstance(heard, Standing):
            changes["waits"] = tuple(self._for_seat(self._as_spelt_here(it)) for it in heard.waits)
            changes["paused"] = self._for_seat(heard.paused)
            changes["usage"] = Usage() if self._admitted.caller.is_person else heard.usage
        return replace(heard, **changes) if changes else heard

    def _as_spelt_here(self, waiting: Waiting) -> Waiting:
        is_own = self._visitor.sits_in(waiting.speaker)
        return structs.replace(waiting, speaker=self.seat) if is_own else waiting

    def _for_seat(self, value: _Value) -> _Value | None:
        return for_person(value, [self.seat], self._admitted.caller.scope >= Scope.STAFF)


def _check_may_start(caller: Caller) -> None:
    """A door starts one from the caller's own history and labels, which only a key may give."""
    policy.check_scope(caller, RPCS["RunConversation"].operation, "starting a conversation")
