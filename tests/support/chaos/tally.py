"""How often each thing happened. A check of what never happened would prove nothing."""

from collections import Counter


def exercised(record):
    events = list(record.events())
    kinds = Counter(event.kind for event in events)
    messages = [event.message for event in events if event.message]
    verdicts = Counter(it.approval_decided.approved for it in events if it.approval_decided)
    cuts = {(it.conversation_id, it.time) for it in events if it.interrupted}
    posts = [it for it in events if it.message and it.message.role == "human"]
    return {
        "conversations": len(record.logs),
        "events": len(events),
        "streams": len(record.streams),
        "acknowledged calls": len(record.acks),
        "approvals": verdicts[True],
        "denials": verdicts[False],
        "tool runs": len(record.tool_runs),
        "tool runs repeated": _repeats(it.key for it in record.tool_runs),
        "tool results": sum(not it.tool_returned.is_error for it in events if it.tool_returned),
        "remote turns": sum(it.speaker == "pricing" for it in messages),
        "remote calls repeated": _repeats(it[:3] for it in record.remote_calls),
        "joins": kinds["joined"],
        "interruptions": sum((it.conversation_id, it.time) in cuts for it in posts),
        "queued posts": kinds["post_queued"],
        "takeovers": kinds["taken_over"],
        "turns in a model's place": sum(it.author.startswith("agent") for it in messages),
        "pauses": kinds["paused"],
        "migrations": kinds["graph_changed"],
        "feed items": len(record.followed),
        "webhooks": len(record.webhooks),
        "searches": len(record.searches),
        "erasures": len(record.erased),
    }


def _repeats(things):
    return sum(times - 1 for times in Counter(things).values())
