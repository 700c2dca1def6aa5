"""Speakers with an `output`."""

import json
from dataclasses import dataclass
from typing import Literal, TypedDict

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel

from nextspeaker import Attachment, Engine, InvalidInputError, RefusedError, Reply
from nextspeaker.plan.output import Output
from nextspeaker.replies.typed import TypedReader
from support.conversations import bodies, graph_of, human, outline, play, settle, shown, until
from support.model_server import Gate, Refusal, calls, says
from support.replies import cuts_of
from support.stores import with_each_store

TEXT = {"output": {"text": "string"}}
VERDICT = {"output": {"ok": "boolean", "score": "integer", "text": "string"}}
ON_VERDICT = {"a": [{"to": "b", "when": "!data.ok"}, {"to": "c", "when": "data.ok"}]}
OTHERS = {"b": ["B."], "c": ["C."]}


def reply(**fields):
    return json.dumps(fields)


def schema_sent(model, index=0):
    return model.requests[index]["response_format"]["json_schema"]


@with_each_store
async def test_a_verdict_is_data_that_guards_read_and_that_sets_variables(engine, model):
    model.will(reply(ok=True, score=9, text="Good.", next=None))
    speakers = {"a": VERDICT | {"sets": "score"}, **OTHERS}
    events = await play(engine, graph_of(speakers, transitions=ON_VERDICT, variables={"Score": 0}))
    assert outline(events)[:2] == ["a: Good.", "a -> c (only)"]
    assert (await engine.list_messages("c"))[0].data == {"ok": True, "score": 9, "text": "Good."}
    assert (await engine.get("c")).variables == {"Score": 9}
    assert schema_sent(model) == {
        "name": "reply",
        "strict": True,
        "schema": {
            "type": "object",
            "properties": {
                "ok": {"type": "boolean"},
                "score": {"type": "integer"},
                "text": {"type": "string"},
                "next": {"type": ["string", "null"], "enum": ["b", "c", "END", None]},
            },
            "required": ["ok", "score", "text", "next"],
            "additionalProperties": False,
        },
    }


@pytest.mark.parametrize(
    ("edges", "keys", "choices"),
    [
        (["b", "c"], {}, ["b", "c", "END"]),
        (["b", "END"], {}, ["b", "END"]),
        (["b", {"to": "c", "when": "turns > 5"}, "END"], {}, ["b", "END"]),
        (["b", {"to": "c", "when": "text.contains('x')"}, "END"], {}, ["b", "c", "END"]),
        (["b"], {}, None),
        (["b"], {"rules": {"to": "b", "through": "a"}}, ["b", "END"]),
        (["b", "c"], {"routing": {"hints": False, "on_missing": "stop"}}, None),
    ],
)
async def test_next_lists_the_edges_that_are_or_may_be_open(engine, model, edges, keys, choices):
    model.will(reply(text="Hi.", next="b"))
    events = await play(engine, graph_of({"a": TEXT, **OTHERS}, transitions={"a": edges}, **keys))
    asked = schema_sent(model)["schema"]["properties"].get("next")
    assert asked == (choices and {"type": "string", "enum": choices})
    assert bodies(events, "message")[0].data == {"text": "Hi."}


@pytest.mark.parametrize(
    ("named", "routed"),
    [
        ({"next": "C"}, "a -> c (hint)"),
        ({"next": "z"}, "a -x z (unknown_speaker)"),
        ({"next": None}, "a -> b (round_robin)"),
        ({}, "a -> b (round_robin)"),
    ],
)
async def test_next_is_the_hint_and_nothing_in_the_text_is(engine, model, named, routed):
    text = " <think>a</think> NEXT: c\nTERMINATE "
    model.will(reply(text=text, **named))
    routing = {"on_missing": "round_robin", "on_illegal": "stop"}
    graph = graph_of({"a": TEXT, **OTHERS}, transitions={"a": ["b", "c"]}, routing=routing)
    assert outline(await play(engine, graph))[:2] == [f"a: {text}", routed]


@pytest.mark.parametrize(
    "dress",
    [
        "```json\n%s\n```",
        "Here it is: %s Hope that helps {you}.",
        '<think>Perhaps {"text": "No."}</think>%s',
        'Like {"a": 1}? No: %s',
        'In the form {"text": "..."}: %s',
    ],
)
async def test_a_fence_or_a_few_words_round_the_json_are_forgiven(engine, model, dress):
    model.will(says(*(dress % reply(text="Hi </think> {x}."))))
    events = await play(engine, graph_of({"a": TEXT}))
    assert outline(events)[0] == "a: Hi </think> {x}."
    assert shown(events) == ["Hi </think> {x}."]


async def test_the_words_arrive_before_the_reply_ends(engine, model):
    model.will(says('{"text": "Hel', gate := Gate(), 'lo \\u00e9."}'))
    events = []
    async for event in engine.run(graph_of({"a": TEXT})):
        events.append(event)
        if event.delta:
            gate.open()
    assert [it.text for it in bodies(events, "delta")] == ["Hel", "lo é."]


@given(st.text(), st.booleans(), st.data())
def test_the_deltas_add_up_to_the_text_wherever_the_json_is_cut(text, escaped, data):
    reader = TypedReader(Output(schema_json='{"properties": {"text": {}}}'))
    written = json.dumps({"n": 1, "text": text, "next": "b"}, ensure_ascii=escaped)
    assert ("".join(map(reader.feed, cuts_of(written, data))), reader.restarts) == (text, 0)


async def test_with_no_field_text_the_text_is_the_json(engine, model):
    model.will(reply(ok=True, next="b"))
    events = await play(engine, graph_of({"a": {"output": {"ok": "boolean"}}, "b": ["TERMINATE"]}))
    assert (outline(events)[0], shown(events)[0]) == ('a: {"ok":true}', '{"ok":true}')


@pytest.mark.parametrize(
    ("bad", "cause"),
    [
        ("Looks fine to me.", "no JSON object"),
        (says(), "no JSON object"),
        (reply(ok="yes", score=1, text="Bad."), 'ok: "yes" is not of type "boolean"'),
        (reply(ok=True, text="Bad."), '"score" is a required property'),
        (reply(ok=True, score=2**60, text="Bad."), "would lose digits"),
        ('{"ok": true, "score": NaN, "text": "Bad."}', "finite numbers"),
        (
            says('{"ok": true, "x": {"ok": true, "score": 1, "text": ""}, "te', finish="length"),
            "cut",
        ),
    ],
)
async def test_a_bad_reply_is_rejected_and_the_model_is_told_why(engine, model, bad, cause):
    model.will(bad, reply(ok=True, score=1, text="Good."))
    events = await play(engine, graph_of({"a": VERDICT}))
    assert outline(events) == ["reply_rejected", "a: Good.", "ended (completed)"]
    assert cause in bodies(events, "reply_rejected")[0].detail
    assert cause in model.requests[1]["messages"][-1]["content"]
    assert (shown(events), events[-1].ended.usage.model_calls) == (["Good."], 2)


@pytest.mark.parametrize(("keys", "tries"), [({}, 3), ({"output_retries": 0}, 1)])
async def test_when_its_tries_run_out_it_pauses_and_a_resume_gives_as_many(
    engine, model, keys, tries
):
    model.otherwise = lambda body: "No."
    lines = ["reply_rejected"] * tries + ["paused (speaker_failed)"]
    assert outline(await play(engine, graph_of({"a": TEXT | keys}))) == lines
    await engine.resume("c")
    assert outline(await settle(engine)) == [*lines, "resumed", *lines]


async def test_every_try_counts_toward_the_budget(engine, model):
    model.otherwise = lambda body: "No."
    events = await play(engine, graph_of({"a": TEXT}, limits={"max_total_tokens": 20}))
    assert outline(events) == ["reply_rejected"] * 2 + ["ended (max_total_tokens)"]


async def test_after_a_crash_the_model_is_still_told_why_and_has_no_more_tries(model, store):
    model.will("No.", says(Gate()), "No.", "No.")
    async with Engine(store) as engine:
        await engine.create(graph_of({"a": TEXT}), conversation_id="c")
        await until(lambda: len(model.requests) == 2)
    async with Engine(store, recover=True) as engine:
        assert outline(await settle(engine)).count("reply_rejected") == 3
    assert model.prompt(1) == model.prompt(2)


async def test_a_server_that_takes_no_schema_has_it_in_the_prompt(engine, model):
    model.will(Refusal(400, "response_format is not supported"), reply(text="Hi."))
    assert (await engine.ask(graph_of({"a": TEXT}), "Go")).text == "Hi."
    assert "response_format" not in model.requests[1]
    assert '"required":["text"]' in model.prompt(1)


async def test_the_schema_is_enforced_only_once_no_tool_may_be_called(engine, model):
    model.will(calls(("t", {}), text='{"text": "Hm."}'), "It is x.", reply(text="It is x."))
    events = await play(engine, graph_of({"a": TEXT | {"tools": "t"}}, tools={"t": lambda: "x"}))
    sent = [("tools" in body, "response_format" in body) for body in model.requests]
    assert sent == [(True, False), (True, False), (False, True)]
    assert (outline(events)[-2], shown(events)) == ("a: It is x.", ["It is x."])


async def test_a_model_sees_its_own_turns_as_json_and_others_as_words(engine, model):
    model.will(
        reply(ok=True, score=1, text="Good."), "Thanks.", reply(ok=True, score=2, text="So.")
    )
    await play(engine, graph_of({"a": VERDICT, "b": {}}, limits={"max_turns": 3}))
    assert ("a: «Good.»" in model.prompt(1), "score" in model.prompt(1)) == (True, False)
    assert model.requests[2]["messages"][2]["content"] == '{"ok":true,"score":1,"text":"Good."}'


class Part(BaseModel):
    name: str
    note: str = "none"
    parts: list["Part"] = []


@dataclass
class Score:
    value: int
    grade: Literal["a", "b"]


class Flags(TypedDict):
    urgent: bool


@pytest.mark.parametrize(
    ("kind", "written", "data"),
    [
        (
            Part,
            {"name": "x", "note": None, "parts": [{"name": "y", "note": None, "parts": None}]},
            {"name": "x", "parts": [{"name": "y"}]},
        ),
        (Score, {"value": 1, "grade": "a"}, {"value": 1, "grade": "a"}),
        (Flags, {"urgent": True}, {"urgent": True}),
    ],
)
async def test_a_python_type_is_an_output(engine, model, kind, written, data):
    model.will(json.dumps(written))
    assert (await engine.ask(graph_of({"a": {"output": kind}}), "Go")).data == data
    assert schema_sent(model)["strict"]


GATE = {"transitions": ON_VERDICT, "rules": {"to": "c", "through": "a"}}


@pytest.mark.parametrize(("ok", "target"), [(True, "c"), (False, "b")])
@pytest.mark.parametrize("kind", ["llm", "script", "function", "human", "graph"])
async def test_a_guard_on_a_gates_data_is_its_own_word(engine, model, kind, ok, target):
    data = {"ok": ok, "score": 1, "text": "So."}
    model.will(reply(**data))
    script = {"kind": "script", "replies": reply(**data)} | VERDICT
    speaker = {
        "function": {"call": lambda _: Reply(data=data)},
        "script": script,
        "graph": {"graph": graph_of({"inner": script}, name="child")},
    }.get(kind, {})
    graph = graph_of({"a": {"kind": kind, **VERDICT, **speaker}, **OTHERS}, **GATE)
    assert graph.warnings == ()
    await play(engine, graph)
    if kind == "human":
        await engine.post("c", data=data)
    assert outline(await settle(engine))[-4:-2] == ["a: So.", f"a -> {target} (only)"]


@pytest.mark.parametrize("when", ["!has(data.ok)", "turns > 0"])
async def test_silence_and_guards_on_other_things_are_not_a_gates_word(engine, when):
    data = {"ok": True, "score": 1, "text": "So."}
    speak = (lambda _: None) if "has" in when else (lambda _: data)
    speakers = {"a": {"kind": "function", "call": speak, **VERDICT}, "c": ["C."]}
    keys = {"transitions": {"a": [{"to": "c", "when": when}]}, "rules": GATE["rules"]}
    assert outline(await play(engine, graph_of(speakers, **keys)))[-1] == "ended (no_handoff)"


async def test_a_form_is_checked_stored_and_shown_to_models(client, model):
    form = human(output={"amount": "number", "why": ["broken", "late"]}, sets="amount")
    speakers = {"me": form, "bot": {}}
    await client.put_graph(
        json.dumps({"name": "g", "speakers": speakers, "variables": {"amount": 0}})
    )
    await play(client, "g")
    for data, words in [({"amount": 5, "why": "no"}, "why:"), (None, "required property")]:
        with pytest.raises(InvalidInputError, match=words):
            await client.post("c", "Please.", data=data)
    with pytest.raises(RefusedError, match="only a turn"):
        await client.post("c", data={"amount": 5, "why": "late"}, keep_floor=True)
    model.will("Done.")
    await client.ask("g", "Please.", conversation_id="c", data={"amount": 5.5, "why": "late"})
    posted = (await client.list_messages("c"))[0]
    assert (posted.text, posted.data["why"], posted.variables) == (
        "Please.",
        "late",
        {"amount": 5.5},
    )
    assert '"why":"late"' in model.prompt()


@pytest.mark.parametrize(
    ("keys", "words"), [({}, "has no `output`"), ({"output": {"n": "string"}}, "n: 1 is not")]
)
async def test_a_functions_data_is_checked_too(engine, keys, words):
    speaker = {"kind": "function", "call": lambda _: Reply(data={"n": 1}), **keys}
    assert words in (await play(engine, graph_of({"a": speaker})))[-1].paused.detail


async def test_data_that_would_take_too_long_to_check_is_refused(engine):
    schema = {"type": "object", "properties": {"a": {"anyOf": [{"$ref": "#"}] * 3}}}
    await play(engine, graph_of({"me": human(output_schema=schema)}))
    with pytest.raises(InvalidInputError, match="too deeply nested to check"):
        await engine.post("c", data=json.loads('{"a":' * 20 + "1" + "}" * 20))
    await engine.post("c", data={"a": {"a": {}}})


async def test_an_empty_field_text_does_not_show_the_other_fields(engine, model):
    model.will(reply(text=None, risk=9))
    fields = {"properties": {"text": {"type": "string"}, "risk": {"type": "integer"}}}
    for schema in (fields, {"type": "object", "allOf": [fields]}):
        model.will(reply(risk=9))
        assert (await engine.ask(graph_of({"a": {"output_schema": schema}}), "Go")).text == ""


async def test_guards_can_do_arithmetic_on_numbers_however_they_were_written(engine, model):
    model.will('{"n": 3.0, "x": 2}')
    edges = {"a": {"to": "b", "when": "data.n % 2 == 1 && data.x * 0.5 == 1.0"}}
    speakers = {"a": {"output": {"n": "integer", "x": "number"}}, "b": ["B."]}
    assert (await engine.ask(graph_of(speakers, transitions=edges), "Go")).text == "B."


async def test_a_summary_has_a_documents_text_and_not_a_forms_data(engine, model):
    model.otherwise = lambda body: "Noted."
    speakers = {
        "me": human(output={"card": "string"}),
        "bot": {"memory": {"kind": "summary", "max_tokens": 99}},
    }
    await play(engine, graph_of(speakers))
    await engine.pause("c")
    note = Attachment("a.txt", data=b"Order 77")
    await engine.post("c", "Mine.", data={"card": "4242"}, attachments=[note])
    await engine.post("c", "word " * 95)
    await engine.resume("c")
    await settle(engine)
    assert [it in model.prompt(0) for it in ("running summary", "Order 77", "4242")] == [
        True,
        True,
        False,
    ]
