"""Guarantees about who speaks, and when."""

from collections import defaultdict

from support.guarantees.record import marks_in


def turn_in(event):
    """A group's turn is its `joined`, and an interrupted turn is taken again."""
    message = event.message
    if message and message.turn and not (message.interrupted or message.group):
        return message
    return event.joined


def every_handoff_an_edge(record):
    """Of the version that the conversation had then. Only whoever has the floor takes a turn."""
    for event in record.events():
        if version := event.started or event.graph_changed:
            edges = record.edges[version.graph_version]
        if event.started:
            floor = event.started.speaker
        elif handoff := event.handoff:
            if handoff.speaker != floor or (floor, handoff.next) not in edges:
                yield event
            floor = handoff.next
        elif (turn := turn_in(event)) and turn.speaker != floor:
            yield event


def groups_join_whole(record):
    """With enough replies, one at most from each member, and each as it was first stored."""
    for log in record.logs.values():
        needed, replied, said = 0, [], []
        for event in log:
            if event.members_asked:
                needed = event.members_asked.join
            elif reply := event.member_replied:
                replied.append((reply.speaker, reply.message.text))
            elif event.message and event.message.group:
                said.append((event.message.speaker, event.message.text))
            elif event.joined:
                if sorted(said) != sorted(replied) or not needed <= len(dict(said)) == len(said):
                    yield event
                replied, said = [], []


def interruptions_are_heard(record):
    """The reply that was under way is never finished: the next had the post in its prompt."""
    for log in record.logs.values():
        owed, cut = defaultdict(set), None
        for event in log:
            if event.interrupted:
                cut = event
            elif not (message := event.message) or message.interrupted:
                continue
            elif message.role == "human" and cut and cut.time == event.time:  # in one commit
                owed[cut.interrupted.speaker].update(marks_in(message.text))
            elif message.role == "ai" and (posts := owed.pop(message.speaker, None)):
                prompts = (record.heard.get(mark, set()) for mark in marks_in(message.text))
                if not all(posts <= prompt for prompt in prompts):
                    yield event


def queued_posts_are_said(record):
    for log in (log for log in record.logs.values() if log and log[-1].ended):
        said = {mark for it in log if it.message for mark in marks_in(it.message.text)}
        for event in log:
            if event.post_queued and not said.issuperset(marks_in(event.post_queued.message.text)):
                yield event


def no_model_speaks_while_taken_over(record):
    for log in record.logs.values():
        taken = set()
        for event in log:
            if event.taken_over:
                taken.update(event.taken_over.speakers)
            elif event.handed_back:
                taken.difference_update(event.handed_back.speakers)
            elif _model_acting_in(event) in taken:
                yield event


def _model_acting_in(event):
    """A member speaks when its reply is stored, and not at the join."""
    if event.tool_called:
        return event.tool_called.speaker
    message = event.member_replied.message if event.member_replied else turn_in(event)
    return message.speaker if getattr(message, "role", "") == "ai" else None
