"""The guarantees, each checked by name on a record. A check gives what breaks it, in one pass."""

from support.guarantees import calls, followers, history, turns

GUARANTEES = (
    history.ordered,
    history.unique,
    history.gap_free,
    history.resumable,
    history.nothing_acknowledged_lost,
    history.everything_finishes,
    history.errors_are_clear,
    turns.every_handoff_an_edge,
    turns.groups_join_whole,
    turns.interruptions_are_heard,
    turns.queued_posts_are_said,
    turns.no_model_speaks_while_taken_over,
    calls.no_tool_without_its_approval,
    calls.one_key_a_turn,
    calls.results_are_real,
    followers.feed_has_every_change,
    followers.webhooks_get_every_change,
    followers.search_finds_every_message,
    followers.erased_stays_erased,
)


def violations(record):
    return {check.__name__: found for check in GUARANTEES if (found := list(check(record)))}
