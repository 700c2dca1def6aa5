"""What members remember: summaries, and messages that are recalled."""

import json

from support.conversations import bodies, first, graph_of, human, play, settle
from support.group_graphs import group
from support.model_server import Gate, Refusal, says

SUMMING_UP = {"memory": {"kind": "summary", "max_tokens": 200}}


async def test_members_who_need_the_same_summary_make_one_call_for_it(engine, model):
    model.otherwise = lambda _: "In short."
    speakers = {"host": ["word " * 40], "panel": group(*"abc"), **dict.fromkeys("abc", SUMMING_UP)}
    edges = {"host": [{"to": "host", "max": 7}, {"to": "panel", "when": "turns == 8"}]}
    events = await play(engine, graph_of(speakers, transitions=edges))
    assert (len(bodies(events, "summarized")), len(model.requests)) == (1, 4)
    assert all("In short." in model.prompts_of(name)[0] for name in "abc")


async def test_no_summary_tells_a_member_of_later_posts(engine, model):
    model.otherwise = lambda body: "It says SECRET." if "SECRET" in json.dumps(body) else "Fine."
    model.will_as("a", Refusal(400))
    await play(engine, graph_of({"panel": group("a", "me"), "a": SUMMING_UP, "me": human()}))
    for text in ("SECRET", *["word " * 60] * 4):
        await engine.post("c", text, keep_floor=True)
    await engine.resume("c")
    assert bodies(await settle(engine), "member_replied")[0].message.text == "Fine."


async def test_a_members_child_recalls_other_conversations_but_not_a_fellows(engine, model):
    recalling = {"memory": {"recall": {"by": "user"}}}
    child = graph_of({"clerk": {}, "judge": recalling}, transitions={"clerk": "judge"})
    members = {name: {"kind": "graph", "graph": child} for name in "ab"}
    labels = {"user": "ann"}
    graph = graph_of({"panel": group(*members), **members})
    model.otherwise = lambda _: "The contract is GREEN."
    await play(engine, graph, conversation_id="earlier", labels=labels)
    model.will_as("clerk", "Judge the contract.", says(gate := Gate(), "Judge the contract now."))
    model.will_as("judge", "The contract is PURPLE.", "Agreed.")
    await engine.create(graph, conversation_id="c", labels=labels)
    await first(engine.watch("c"), "member_replied")
    gate.open()
    await settle(engine)
    prompt = model.prompts_of("judge")[-1]
    assert ("GREEN" in prompt, "PURPLE" in prompt) == (True, False)
