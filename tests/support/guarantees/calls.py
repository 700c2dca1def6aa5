"""Guarantees about calls to tools and remote speakers, as those services saw them."""

import json
from collections import defaultdict, deque

from support.guarantees.record import marks_in


def no_tool_without_its_approval(record):
    """Each idempotency key uses up one earlier yes, which was to exactly its arguments."""
    unused, arguments_of = defaultdict(deque), {}
    for consent in record.consents.values():
        unused[_canonical(consent.arguments)].append(consent.time)
    for run in record.tool_runs:
        arguments = _canonical(run.arguments)
        if run.key not in arguments_of:
            arguments_of[run.key] = arguments
            if not unused[arguments] or unused[arguments].popleft() > run.time:
                yield run
        elif arguments_of[run.key] != arguments:
            yield run


def one_key_a_turn(record):
    """A remote speaker gets the same key however often it is asked, and for no other turn."""
    key_of, turn_of = {}, {}
    for call in record.remote_calls:
        turn = call.conversation, call.turn, call.speaker
        if key_of.setdefault(turn, call.key) != call.key:
            yield call
        if turn_of.setdefault(call.key, turn) != turn:
            yield call


def results_are_real(record):
    """What is stored as a service's answer is one that it gave, to that very turn or call."""
    turns = {it.mark: (it.conversation, it.turn, it.speaker) for it in record.remote_calls}
    remotes = {it.speaker for it in record.remote_calls}
    runs, asked, used_keys = {it.mark: it for it in record.tool_runs}, {}, set()
    for event in record.events():
        name = event.conversation_id
        if (message := event.message) and message.speaker in remotes:
            given_to = [turns.get(mark) for mark in marks_in(message.text)]
            if given_to != [(name, message.turn, message.speaker)]:
                yield event
        elif call := event.tool_called:
            asked[call.speaker, call.call_id] = _canonical(call.arguments)
        elif (result := event.tool_returned) and not result.is_error:
            run, arguments = runs.get(result.result), asked[result.speaker, result.call_id]
            if not run or run.key in used_keys or _canonical(run.arguments) != arguments:
                yield event
            else:
                used_keys.add(run.key)


def _canonical(arguments):
    return json.dumps(json.loads(arguments), sort_keys=True)
