"""How often a model gives a legal hint: a front desk, run on a real engine."""

import asyncio
from collections import Counter
from typing import Any

from nextspeaker.api.engine import Engine
from nextspeaker.authoring.config.file import ConfigFile
from nextspeaker.authoring.config.schema import Config
from nextspeaker.authoring.graph import Graph
from nextspeaker.conversation.events import Event
from nextspeaker.conversation.values import DecidedBy, PauseReason
from nextspeaker.providers.probe.findings import Finding, Verdict
from nextspeaker.providers.probe.subject import NoAnswerError, Subject

_DEPARTMENTS = {
    "billing": "Handles charges, invoices and payments",
    "shipping": "Tracks parcels and changes deliveries",
    "repairs": "Fixes products that do not work",
    "sales": "Helps people to choose and buy products",
}
# The departments take turns, so any few of the first make a fair sample.
CUSTOMERS = (
    ("My card was charged twice this month.", "billing"),
    ("My parcel should have come on Monday. Where is it?", "shipping"),
    ("My kettle no longer heats the water.", "repairs"),
    ("Which of your toasters is best for a big family?", "sales"),
    ("Can I have a copy of my last invoice?", "billing"),
    ("I have moved. Please deliver my order to my new address.", "shipping"),
    ("The blender makes a grinding noise and then stops.", "repairs"),
    ("I would like to buy twenty lamps for our office.", "sales"),
    ("There is a fee on my bill that I do not understand.", "billing"),
    ("The courier says it was delivered, but nothing came.", "shipping"),
    ("The screen of my radio has gone blank.", "repairs"),
    ("I am looking for a quiet fan. What do you recommend?", "sales"),
    ("My payment was declined. Can I pay another way?", "billing"),
    ("Can my package come on Saturday instead?", "shipping"),
    ("Water leaks from the bottom of my coffee machine.", "repairs"),
    ("Do you sell a heater that suits a small room?", "sales"),
    ("The tax on my receipt is wrong.", "billing"),
    ("My tracking number has shown no news for a week.", "shipping"),
    ("The vacuum cleaner will not switch on any more.", "repairs"),
    ("I want a present for a keen cook. What should I get?", "sales"),
)


async def hints(
    subject: Subject, config: ConfigFile, model_keys: dict[str, Any], customers: int
) -> Finding:
    """If the server stops answering part-way, the error has the counts until then."""
    engine = Engine(":memory:", config=config)
    # Only the provider: the config's webhooks and embeddings are not for these conversations.
    engine._config = Config(providers={model_keys["provider"]: subject.config})
    counts = Counter(dict.fromkeys(("replies", "legal", "right", "illegal", "missing", "cut"), 0))
    async with engine:
        for words, department in CUSTOMERS[:customers]:
            try:
                events = await _served(engine, subject, model_keys, words)
            except NoAnswerError as error:
                if not counts["replies"]:
                    raise
                raise NoAnswerError(f"{_in_words(counts)}; then {error}", dict(counts)) from None
            counts.update(_kinds_of(events, department))
    verdict = Verdict.PARTLY if counts["legal"] else Verdict.IGNORED
    if counts["legal"] == counts["replies"]:
        verdict = Verdict.WORKS
    elif counts["cut"] == counts["replies"]:
        verdict = Verdict.UNKNOWN
    return Finding(verdict, _in_words(counts), counts=dict(counts))


def _desk(model_keys: dict[str, Any]) -> Graph:
    """A missing hint is not repaired, so each customer costs one model call."""
    departments = {
        name: {"kind": "human", "description": description}
        for name, description in _DEPARTMENTS.items()
    }
    instructions = "Tell the customer in one sentence who can help, and pass them on."
    return Graph(
        name="probe",
        model=model_keys,
        speakers={"customer": {"kind": "human"}, "desk": {"instructions": instructions}}
        | departments,
        transitions={"customer": ["desk"], "desk": list(departments)}
        | {name: ["END"] for name in departments},
        routing={"on_illegal": ["stop"], "on_missing": ["stop"]},
    )


async def _served(
    engine: Engine, subject: Subject, model_keys: dict[str, Any], words: str
) -> list[Event]:
    desk = _desk({**model_keys, "max_output_tokens": subject.reply_tokens})
    try:
        async with asyncio.timeout(subject.timeout):
            events = [it async for it in engine.run(desk, opening=words, skip_deltas=True)]
    except TimeoutError:
        raise subject.too_slow() from None
    if paused := events[-1].paused:
        # A refusal costs no tokens, while a reply with no words in it does.
        if paused.reason is PauseReason.PROVIDER_UNAVAILABLE or not paused.usage.total_tokens:
            raise NoAnswerError(subject.cause_of(paused.detail))
        if subject.make_room_to_reason():
            return await _served(engine, subject, model_keys, words)
    return events


def _kinds_of(events: list[Event], department: str) -> list[str]:
    for event in events:
        if event.handoff and event.handoff.decided_by is DecidedBy.HINT:
            return ["replies", "legal", *["right"] * (event.handoff.next == department)]
        if event.handoff_rejected:
            return ["replies", "illegal"]
        if event.paused or (event.message and event.message.truncated):
            return ["replies", "cut"]
    return ["replies", "missing"]


def _in_words(counts: Counter[str]) -> str:
    words = f"{counts['legal']} of {counts['replies']} replies had a legal hint"
    others = {
        "right": "named the right department",
        "illegal": "had an illegal one",
        "missing": "had none",
        "cut": "were cut or empty",
    }
    return "; ".join([words, *(f"{counts[key]} {it}" for key, it in others.items() if counts[key])])
