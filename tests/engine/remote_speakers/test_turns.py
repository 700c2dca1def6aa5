"""What a remote speaker is sent, and what its answer may do."""

import base64
import dataclasses
import json

from nextspeaker import Attachment, Message, Turn
from nextspeaker_protos.v1 import events_pb2, speakers_pb2
from support.conversations import (
    bodies,
    graph_of,
    human,
    outline,
    play,
    settle,
    shown,
)
from support.model_server import Gate
from support.remote_speakers import alone, with_choice
from support.remotes import GrpcService, status

TURN_FIELDS = {it.name for it in dataclasses.fields(Turn)} - {"_reader"}


async def test_an_answer_speaks_routes_and_sets(engine, remote):
    remote.will(remote.says("It is 3. NEXT: a", next="b", variables={"n": 3}))
    events = await play(engine, with_choice(remote.speaker(sets="n"), variables={"n": 0}))
    assert outline(events)[:2] == ["r: It is 3.", "r -> b (hint)"]
    assert repr(bodies(events, "message")[0].variables) == "{'n': 3}"
    assert shown(events)[0] == "It is 3."


async def test_next_cannot_leave_the_graph(engine, remote):
    remote.will(remote.says("Hi.", next="c"))
    events = await play(engine, with_choice(remote.speaker()))
    assert outline(events) == ["r: Hi.", "r -x c (no_edge)", "ended (no_handoff)"]


async def test_no_answer_passes(engine, remote):
    remote.will(None)
    assert outline(await play(engine, alone(remote.speaker())))[0] == "r passed"


async def test_data_must_fit_the_output(engine, remote):
    speaker = remote.speaker(output={"n": "integer", "sizes": "list of integer"}, sets="n")
    data = {"n": 2, "sizes": [1]}
    remote.will(remote.says("", data={"n": "two"}), remote.says("Two.", data=data))
    events = await play(engine, alone(speaker, variables={"n": 0}))
    assert "does not fit the output of 'r'" in events[-1].paused.detail
    await engine.resume("c")
    [message] = bodies(await settle(engine), "message")
    assert (message.text, message.variables) == ("Two.", {"n": 2})
    assert json.dumps(message.data, sort_keys=True) == json.dumps(data)


async def test_an_answer_may_have_files(engine, remote):
    data = b"\x89PNG" if isinstance(remote, GrpcService) else base64.b64encode(b"\x89PNG").decode()
    remote.will(remote.says("See.", attachments=[{"name": "a.png", "data": data}]))
    [file] = bodies(await play(engine, alone(remote.speaker())), "message")[0].attachments
    assert file.media_type == "image/png"
    assert (await engine.get_attachment("c", file.id)).data == b"\x89PNG"


async def told_by_a_person(engine, remote):
    remote.will(None)
    speakers = {
        "secret": {"kind": "script", "replies": "Psst.", "audience": "me"},
        "me": human(),
        "r": remote.speaker(),
    }
    graph = graph_of(speakers, transitions={"secret": "me", "me": "r"}, variables={"n": 1})
    await play(engine, graph, task="Count.")
    await engine.post("c", "Hi.", attachments=[Attachment("a.txt", data=b"abc")])
    await settle(engine)
    return remote.received[0].body


async def test_the_json_has_every_field_and_only_what_the_speaker_hears(engine, http):
    turn = await told_by_a_person(engine, http)
    assert turn.keys() == TURN_FIELDS
    assert (turn["number"], turn["task"], turn["variables"]) == (3, "Count.", {"n": 1})
    assert (turn["allowed"], turn["passages"]) == (["END"], [])
    [message] = turn["messages"]
    assert message.keys() == set(Message.__struct_fields__)
    assert (message["role"], message["text"], message["data"]) == ("human", "Hi.", {})
    assert (message["attachments"][0]["size"], message["usage"]["cost"]) == (3, 0)
    assert http.received[0].headers["content-type"] == "application/json"


async def test_the_request_has_every_field_and_only_what_the_speaker_hears(engine, rpc):
    turn = await told_by_a_person(engine, rpc)
    assert set(speakers_pb2.TakeTurnRequest.DESCRIPTOR.fields_by_name) == TURN_FIELDS
    assert (turn.number, turn.task, turn.variables["n"], turn.allowed) == (3, "Count.", 1, ["END"])
    [message] = turn.messages
    assert (message.role, message.text) == (events_pb2.ROLE_HUMAN, "Hi.")
    assert message.attachments[0].size == 3


async def test_it_is_sent_the_last_fifty_messages_unless_memory_says_otherwise(engine, http):
    http.will({"text": "Again."})
    keys = {"transitions": {"r": "r"}, "limits": {"max_turns": 53}}
    for memory, wanted in ((None, 50), ("full", 52)):
        await play(engine, alone(http.speaker(memory=memory), **keys), conversation_id=f"c{wanted}")
        assert len(http.received[-1].body["messages"]) == wanted


async def test_it_is_sent_passages_and_may_cite_them(engine, remote):
    await engine.put_document("help", "refunds", text="Refunds take five days.")
    remote.will(remote.says("Five days [1]."))
    graph = alone(remote.speaker(knowledge="help"), knowledge={"help": {}}, task="Refunds?")
    [message] = bodies(await play(engine, graph), "message")
    assert "five days" in str(remote.received[0].body)
    assert [it.document_id for it in message.sources] == ["refunds"]


async def test_nulls_and_unknown_fields_are_passed_over(engine, http):
    nulls = dict.fromkeys(["next", "variables", "data", "attachments"])
    http.will({"text": "Hi.", "mood": "fine", "date": "today", "context": {}, **nulls})
    assert outline(await play(engine, alone(http.speaker())))[0] == "r: Hi."


async def test_a_byte_order_mark_is_passed_over(engine, http):
    http.will(status(200, '\ufeff{"text": "Hi."}'))
    assert outline(await play(engine, alone(http.speaker())))[0] == "r: Hi."


async def test_it_is_told_the_tenant(engine, remote):
    remote.will(None)
    await play(engine.for_tenant("acme"), alone(remote.speaker()))
    [(headers, turn, *_)] = remote.received
    assert (turn["tenant"] if isinstance(turn, dict) else turn.tenant) == "acme"
    assert headers["nextspeaker-tenant"] == "acme"


async def test_a_pause_lets_it_finish_and_a_cancellation_does_not(engine, rpc):
    rpc.will([paying := Gate(), "Paid."], ["Stuck", stuck := Gate()])
    await engine.create(alone(rpc.speaker(), transitions={"r": "r"}), conversation_id="c")
    await paying.reached.wait()
    await engine.pause("c")
    paying.open()
    await engine.resume("c")
    await stuck.reached.wait()
    await engine.cancel("c")
    await stuck.abandoned.wait()
    assert "r: Paid." in outline(await settle(engine))
    assert len(rpc.received) == 2
