"""The checker catches each way of spoiling a real record, and blames the right guarantee."""

import pickle
from copy import copy

import pytest
from msgspec.structs import replace

from nextspeaker import TakenOver
from support.chaos.rounds import play_round
from support.chaos.tally import exercised
from support.guarantees import GUARANTEES, violations
from support.guarantees.record import Ack, Stream, marks_in

SPOILERS = []


def breaks(guarantee):
    return lambda spoil: SPOILERS.append((guarantee, spoil)) or spoil


def whole_logs(record):
    kept = (log for name, log in record.logs.items() if name not in record.erased)
    return [log for log in kept if log and log[-1].ended]


def first(record, kind, condition=lambda body: True):
    events = (it for log in whole_logs(record) for it in log if it.kind == kind)
    return next(it for it in events if condition(it.body))


def rewrite(record, event, body=None, **changes):
    """In its log, as if nobody had seen it or been told of it before."""
    name = event.conversation_id
    record.logs[name][event.seq - 1] = replace(event, body=body or replace(event.body, **changes))
    record.streams = [it for it in record.streams if it.conversation != name]
    record.acks = [it for it in record.acks if it.conversation != name]


def watch(record, *seqs, after_seq=0):
    log = whole_logs(record)[0]
    record.streams.append(Stream(log[0].conversation_id, after_seq, [log[it - 1] for it in seqs]))


@breaks("ordered")
def events_swap(record):
    watch(record, 1, 3, 2)


@breaks("unique")
def an_event_is_sent_twice(record):
    watch(record, 1, 2, 2)


@breaks("unique")
def a_post_is_stored_twice(record):
    post = first(record, "message", lambda it: it.speaker == "me")
    rewrite(record, post, text=f"{post.message.text} {post.message.text}")


@breaks("unique")
def a_turn_is_taken_twice(record):
    rewrite(record, first(record, "joined"), turn=1)


@breaks("gap_free")
def an_event_is_skipped(record):
    watch(record, 1, 3)


@breaks("resumable")
def a_stream_resumes_late(record):
    watch(record, 4, 5, after_seq=2)


@breaks("nothing_acknowledged_lost")
def a_post_is_lost(record):
    record.acks.append(Ack(whole_logs(record)[0][0].conversation_id, 3, "Not stored"))


@breaks("nothing_acknowledged_lost")
def a_conversation_is_lost(record):
    record.acks.append(record.acks[0]._replace(conversation="lost"))


@breaks("nothing_acknowledged_lost")
def history_forks(record):
    streams = record.streams
    rewrite(record, first(record, "started"), task="Another")
    record.streams = streams


@breaks("everything_finishes")
def a_conversation_is_given_up(record):
    rewrite(record, first(record, "ended"), reason="cancelled")


@breaks("errors_are_clear")
def a_server_crashes(record):
    record.errors.append("the server ended by itself")


@breaks("every_handoff_an_edge")
def a_handoff_leaves_the_graph(record):
    rewrite(record, first(record, "handoff"), next="you")


@breaks("every_handoff_an_edge")
def handoffs_follow_the_other_version(record):
    record.edges = dict(zip(record.edges, reversed(record.edges.values()), strict=True))


@breaks("groups_join_whole")
def a_stored_reply_is_replaced(record):
    joined = first(record, "joined")
    log = record.logs[joined.conversation_id]
    reply = next(it for it in log if it.member_replied)
    rewrite(record, reply, message=replace(reply.body.message, text="An earlier one"))


@breaks("groups_join_whole")
def a_group_joins_early(record):
    joined = first(record, "joined")
    for event in record.logs[joined.conversation_id]:
        if event.members_asked:
            rewrite(record, event, join=3)


@breaks("interruptions_are_heard")
def interrupted_replies_go_on(record):
    notes = (it.message for it in record.events() if it.message and not it.message.turn)
    unheard = {mark for it in notes for mark in marks_in(it.text)}
    record.heard = {reply: marks - unheard for reply, marks in record.heard.items()}


@breaks("queued_posts_are_said")
def a_queued_post_is_dropped(record):
    queued = first(record, "post_queued")
    rewrite(record, queued, message=replace(queued.body.message, text="post999999"))


@breaks("no_model_speaks_while_taken_over")
def a_takeover_is_ignored(record):
    reply = first(record, "message", lambda it: it.role == "ai" and it.speaker == "pricing")
    log = record.logs[reply.conversation_id]
    first_post = next(it for it in log if it.message and it.message.speaker == "me")
    rewrite(record, first_post, TakenOver(author="sam", speakers=("pricing",)))
    record.searches = []


@breaks("no_tool_without_its_approval")
def one_approval_is_used_again(record):
    record.tool_runs += [record.tool_runs[0]._replace(key=key, mark=key) for key in "ab"]


@breaks("no_tool_without_its_approval")
def a_tool_runs_before_its_approval(record):
    record.tool_runs[0] = record.tool_runs[0]._replace(time=0)


@breaks("no_tool_without_its_approval")
def a_tool_runs_again_with_other_arguments(record):
    record.tool_runs.append(record.tool_runs[0]._replace(arguments='{"order": "x"}', mark="x"))


@breaks("one_key_a_turn")
def a_retry_has_a_new_key(record):
    record.remote_calls.append(record.remote_calls[0]._replace(key="new"))


@breaks("one_key_a_turn")
def two_turns_share_a_key(record):
    record.remote_calls.append(record.remote_calls[0]._replace(turn=99, mark="x"))


@breaks("results_are_real")
def an_answer_is_stored_for_another_turn(record):
    record.remote_calls = [it._replace(turn=it.turn + 1) for it in record.remote_calls]


@breaks("results_are_real")
def a_result_is_stored_for_a_tool_that_never_ran(record):
    record.tool_runs = []


@breaks("feed_has_every_change")
def a_follower_misses_an_item(record):
    del record.followed[3]


@breaks("feed_has_every_change")
def a_follower_gets_an_item_twice(record):
    record.followed.insert(3, record.followed[3])


@breaks("feed_has_every_change")
def a_change_never_enters_the_feed(record):
    log = whole_logs(record)[0]
    log.append(replace(log[-1], seq=len(log) + 1))


@breaks("webhooks_get_every_change")
def a_webhook_is_never_sent(record):
    record.webhooks = [it for it in record.webhooks if it != record.feed[3]]


@breaks("webhooks_get_every_change")
def a_webhook_overtakes(record):
    record.webhooks.insert(0, record.feed[-1])


@breaks("search_finds_every_message")
def a_message_is_not_indexed(record):
    record.searches[-1].found.pop()


@breaks("search_finds_every_message")
def a_message_is_indexed_twice(record):
    record.searches[-1].found.append(record.searches[-1].found[0])


@breaks("erased_stays_erased")
def an_erased_conversation_is_found(record):
    record.traces.append((min(record.erased), "search"))


@breaks("erased_stays_erased")
def an_erasure_does_nothing(record):
    record.erased.add(whole_logs(record)[-1][0].conversation_id)


def has_all_to_spoil(record):
    kinds = {event.kind for log in whole_logs(record) for event in log}
    speakers = {it.message.speaker for log in whole_logs(record) for it in log if it.message}
    interrupted_replies_go_on(unheard := copy(record))
    return (
        all(exercised(record).values())
        and kinds >= {"joined", "post_queued"}
        and "pricing" in speakers
        and "interruptions_are_heard" in violations(unheard)
    )


@pytest.mark.timeout(600)
async def test_each_spoiled_record_is_caught(tmp_path):
    """One test, since the recording is what takes time."""
    outcome = await play_round("sqlite", 0, 1, tmp_path, enough=has_all_to_spoil)
    assert outcome.violations == {}
    recorded, blamed = pickle.dumps(outcome.record), {}
    for _, spoil in SPOILERS:
        spoil(record := pickle.loads(recorded))
        blamed[spoil.__name__] = list(violations(record))
    assert blamed == {spoil.__name__: [guarantee] for guarantee, spoil in SPOILERS}


def test_every_guarantee_has_a_spoiler():
    assert {guarantee for guarantee, _ in SPOILERS} == {check.__name__ for check in GUARANTEES}
