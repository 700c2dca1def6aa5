"""A resume adopts work that another process may have left, and repeats none of its own."""

from nextspeaker import Engine
from support.conversations import graph_of, human, settle, until


async def test_a_turn_that_ends_before_its_resume_returns_is_not_taken_again(monkeypatch):
    runs, activations = [], []

    def work(turn):
        runs.append(turn.number)
        return "Done."

    async def adopt_late(state):
        await until(lambda: runs and not dispatcher.is_driving(state.address))
        new_activation = dispatcher._new_activation
        monkeypatch.setattr(
            dispatcher, "_new_activation", lambda it: activations.append(it) or new_activation(it)
        )

    async with Engine(":memory:") as engine:
        dispatcher = engine._runtime.dispatcher
        await engine.create(graph_of({"a": work, "me": human()}), conversation_id="c", paused=True)
        monkeypatch.setattr(dispatcher._coordinator, "adopt", adopt_late)
        await engine.resume("c")
        assert (await settle(engine))[-1].waiting
    assert (runs, activations) == ([1], [])
