"""`nextspeaker approve` and `nextspeaker deny`."""

import shlex
from collections.abc import Callable
from typing import Annotated

import typer
from typer import Argument, Option

from nextspeaker import Conversation, RefusedError
from nextspeaker.api.hosting import DEFAULT_STORE, printable
from nextspeaker_service.cli.flags import Author, ConversationId, RequestId, ServerFlag, StoreFlag
from nextspeaker_service.cli.process import command
from nextspeaker_service.cli.sources import connect, source_flags
from nextspeaker_service.cli.terminal.calls import whole_call
from nextspeaker_service.cli.terminal.standing import after_command, standing

_UNDECIDED = 2  # so that a script which leaves out the id does not go on as if it had decided

app = typer.Typer()


def _deciding(verb: str, *, approved: bool) -> Callable[..., None]:
    @command
    async def decide(
        conversation_id: ConversationId,
        approval_id: Annotated[
            str, Argument(metavar="[APPROVAL_ID]", help="Without it, the call is only shown.")
        ] = "",
        text: Annotated[str, Option(help="The reason. The model is told a denial's.")] = "",
        author: Author = "",
        request_id: RequestId = "",
        store: StoreFlag = DEFAULT_STORE,
        server: ServerFlag = "",
    ) -> int:
        async with connect(store, server) as source:
            if not approval_id:
                given = {"--text": text, "--author": author, "--request-id": request_id}
                flags = [word for pair in given.items() if pair[1] for word in pair]
                flags += source_flags(store, server)
                _show_pending(await source.get(conversation_id), verb, flags)
                return _UNDECIDED
            conversation = await source.decide_approval(
                conversation_id,
                approval_id,
                approved,
                author=author,
                text=text,
                request_id=request_id,
            )
        print("Approved." if approved else "Denied.", after_command(source, conversation))
        return 0

    return decide


def _show_pending(conversation: Conversation, verb: str, flags: list[str]) -> None:
    waiting = conversation.waiting
    if not (waiting and waiting.approval):
        raise RefusedError(f"no tool call awaits approval. {standing(conversation)}", "NO_APPROVAL")
    line = shlex.join(["nextspeaker", verb, conversation.id, waiting.approval.id, *flags])
    print(whole_call(waiting))
    print(printable(f"\nNothing is decided yet. To {verb} this call:\n{line}"))


app.command("approve", help="Let a tool call that awaits approval run.")(
    _deciding("approve", approved=True)
)
app.command("deny", help="Refuse a tool call that awaits approval.")(
    _deciding("deny", approved=False)
)
