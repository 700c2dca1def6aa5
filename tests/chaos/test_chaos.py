"""One of each fault, on real servers and databases. `make chaos` runs the same at length."""

from collections import Counter

import pytest

from support.chaos.faults import KINDS
from support.chaos.rounds import play_round
from support.chaos.tally import exercised
from support.guarantees import calls, turns
from support.postgres import find_binaries
from support.processes import missing

pytestmark = pytest.mark.timeout(600)


@pytest.mark.parametrize("store", KINDS)
async def test_the_guarantees_hold(store, tmp_path):
    if store == "postgres" and not find_binaries():
        missing("PostgreSQL")
    record, faults, violations = await play_round(store, len(KINDS[store]), 1, tmp_path)
    assert violations == {}, f"see {tmp_path}"
    assert faults == Counter(KINDS[store])
    assert [name for name, times in exercised(record).items() if not times] == []
    # Where nothing erased was found, what was kept is.
    assert {place for _, place in record.traces} == {"get", "list", "search", "store", "feed"}


def seen_by(check):
    """For a bug that only shows now and then."""
    return check.__name__, lambda record: any(check(record))


def after(name):
    return lambda record: exercised(record)[name]


PLANTED = {
    "approvals_are_skipped": seen_by(calls.no_tool_without_its_approval),
    "each_try_has_a_new_key": seen_by(calls.one_key_a_turn),
    "takeovers_let_the_model_finish": seen_by(turns.no_model_speaks_while_taken_over),
    "migrations_keep_the_old_edges": seen_by(turns.every_handoff_an_edge),
    "waits_miss_the_feed": ("feed_has_every_change", after("events")),
    "starts_count_as_sent": ("webhooks_get_every_change", after("events")),
    "posts_are_not_indexed": ("search_finds_every_message", after("events")),
    "erasure_leaves_the_bytes": ("erased_stays_erased", after("erasures")),
}


@pytest.mark.parametrize("bug", PLANTED)
async def test_a_bug_in_the_server_is_caught(bug, tmp_path):
    guarantee, enough = PLANTED[bug]
    outcome = await play_round("sqlite", 0, 1, tmp_path, bug=bug, enough=enough)
    assert guarantee in outcome.violations
    assert guarantee in (tmp_path / "violations.txt").read_text()
