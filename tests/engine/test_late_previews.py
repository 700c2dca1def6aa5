"""Another replica's preview is kept as a model's cut-off words only if it is of this attempt."""

import pytest

from nextspeaker import Delta, Engine
from nextspeaker.conversation.state import Address
from nextspeaker.stores.coordination import Previewed
from support.conversations import graph_of, human


@pytest.fixture
async def engine(model):
    """It drives nothing. Its model has been interrupted once, in turn 2."""
    async with Engine(":memory:", drive=False) as engine:
        speakers = {"me": human(when_busy="interrupt"), "bot": {}}
        await engine.create(graph_of(speakers), conversation_id="c")
        await engine.post("c", "Hello.")
        await engine.post("c", "In French.")
        yield engine


def preview(engine, text, turn, restarts):
    delta = Delta(speaker="bot", turn=turn, attempt=1, text=text)
    news = Previewed(Address("default", "c"), delta, 0, restarts=restarts)
    engine._runtime.hub.hear(news, "a replica")


@pytest.mark.parametrize(
    ("turn", "restarts", "kept"), [(2, 1, ["So far"]), (2, 0, []), (1, 0, []), (1, 1, [])]
)
async def test_words_of_an_earlier_attempt_are_not_stored_again(engine, turn, restarts, kept):
    await anext(watch := engine.watch("c"))
    preview(engine, "So far", turn, restarts)
    await engine.take_over("c", "sam")
    said = await engine.list_messages("c")
    assert [it.text for it in said if it.speaker == "bot"] == kept
    await watch.aclose()


async def test_a_new_attempt_is_shown_although_its_replica_counts_from_one_again(engine):
    await anext(watch := engine.watch("c", follow=True))
    preview(engine, "Old words", 2, 1)
    await engine.post("c", "In German.")
    while not (await anext(watch)).interrupted:
        pass
    preview(engine, "Neu", 2, 2)
    while (event := await anext(watch)).delta is None or event.delta.text == "Old words":
        pass
    assert (event.delta.text, event.delta.attempt) == ("Neu", 2)
    await watch.aclose()
