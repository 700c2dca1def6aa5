"""One of each fault, on real servers and databases. `make chaos` runs the same at length."""

import pickle
from collections import Counter

import pytest

from support.chaos.faults import KINDS
from support.chaos.rounds import play_round
from support.chaos.tally import exercised
from support.guarantees import calls, followers, turns, violations
from support.postgres import find_binaries
from support.processes import missing

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("store", KINDS)
async def test_the_guarantees_hold(store, tmp_path):
    if store == "postgres" and not find_binaries():
        missing("PostgreSQL")
    record, faults, violated = await play_round(store, len(KINDS[store]), 1, tmp_path)
    assert violated == {}, f"see {tmp_path}"
    assert faults == Counter(KINDS[store])
    assert [name for name, times in exercised(record).items() if not times] == []
    # Where nothing erased was found, what was kept is.
    assert {place for _, place in record.traces} == {"get", "list", "search", "store", "feed"}


# Each server gets bugs that cannot be taken for one another.
PLANTED = [
    {
        "approvals_are_skipped": calls.no_tool_without_its_approval,
        "takeovers_let_the_model_finish": turns.no_model_speaks_while_taken_over,
        "waits_miss_the_feed": followers.feed_has_every_change,
        "posts_are_not_indexed": followers.search_finds_every_message,
    },
    {
        "each_try_has_a_new_key": calls.one_key_a_turn,
        "migrations_keep_the_old_edges": turns.every_handoff_an_edge,
        "starts_count_as_sent": followers.webhooks_get_every_change,
        "erasure_only_counts": followers.erased_stays_erased,
    },
]


@pytest.mark.parametrize("bugs", PLANTED)
async def test_bugs_in_the_server_are_caught(bugs, tmp_path):
    # These bugs show only now and then. The followers' show in the last reading, every time.
    by_chance = [check for check in bugs.values() if check.__module__ != followers.__name__]

    def enough(record):
        return record.erased and all(any(check(record)) for check in by_chance)

    outcome = await play_round("sqlite", 0, 1, tmp_path, bugs=list(bugs), enough=enough)
    assert outcome.violations.keys() >= {check.__name__ for check in bugs.values()}
    assert violations(pickle.loads((tmp_path / "record.pickle").read_bytes())) == outcome.violations
