"""The WHERE clauses that both stores use, so that who finds what is decided in one place.

Values are named `:like_this`. A conversation is `c`, and an entry of an index is `entry`.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from datetime import datetime
from operator import itemgetter
from typing import Any, NamedTuple

from nextspeaker.search.hearing import written
from nextspeaker.search.index import TASK_SEQ, Messages, Passages, Scope
from nextspeaker.stores.records import ConversationQuery

_Row = tuple[Any, ...]

# It steps from one tenant to the next in an index, however many timers each has.
TENANTS_DUE = """
    WITH RECURSIVE with_timers (name) AS (
        SELECT min(tenant) FROM conversations WHERE due_time IS NOT NULL
        UNION ALL
        SELECT (SELECT min(tenant) FROM conversations WHERE due_time IS NOT NULL AND tenant > name)
        FROM with_timers WHERE name IS NOT NULL
    )
    SELECT name FROM with_timers
    WHERE (SELECT min(due_time) FROM conversations WHERE tenant = name AND due_time IS NOT NULL)
        <= :now
"""

# The seats that the most conversations wait for, each with its number.
BUSIEST_SEATS = """
    SELECT awaiting, count(*) FROM (
        SELECT awaiting FROM conversations WHERE tenant = :tenant AND awaiting IS NOT NULL
        UNION ALL SELECT awaiting FROM group_seats WHERE tenant = :tenant
    ) AS waits GROUP BY awaiting ORDER BY count(*) DESC, awaiting LIMIT :limit
"""


class Dialect(NamedTuple):
    """Where the two databases' SQL differs."""

    position: str  # the function that finds one text in another
    size: str  # the function that gives a body's bytes without reading it
    each_item: str  # the rows of a JSON list `{}`, each as `value`
    keys_as_json: str  # an aggregate of `key`
    message_has_term: str  # of an `entry`, and the term `{}`
    stored_time: Callable[[datetime], Any]
    read_time: Callable[[Any], datetime]


class Where:
    def __init__(self, dialect: Dialect, **values: Any) -> None:
        self._dialect = dialect
        self._conditions: list[str] = []
        self.values = values

    def __str__(self) -> str:
        return " AND ".join(self._conditions) or "true"

    def add(self, condition: str, *values: Any) -> None:
        """Each `{}` stands for one of the values."""
        names = [f"value_{len(self.values) + number}" for number in range(len(values))]
        self.values.update(zip(names, values, strict=True))
        self._conditions.append(condition.format(*(f":{name}" for name in names)))

    def add_labels(self, conversation: str, labels: Mapping[str, str]) -> None:
        labelled = (
            "SELECT conversation FROM labels WHERE tenant = :tenant AND name = {} AND value = {}"
        )
        for name, value in labels.items():
            self.add(f"{conversation} IN ({labelled})", name, value)

    def heard_by(self, listeners: Sequence[str]) -> str:
        named = {f"listener_{place}": written([it]) for place, it in enumerate(listeners)}
        self.values |= named
        tests = (f"{self._dialect.position}(entry.heard_by, :{name}) > 0" for name in named)
        return f"({' OR '.join(tests) or 'true'})"


def conversations(dialect: Dialect, tenant: str, query: ConversationQuery) -> Where:
    """All that the query asks for, on whatever page."""
    where = Where(dialect, tenant=tenant)
    where.add("c.tenant = :tenant")
    status = query.status and query.status.value
    for column, value in {
        "status": status,
        "graph": query.graph,
        "awaiting": query.awaiting,
        "forked_from": query.forked_from,
    }.items():
        if value is not None:
            where.add(f"c.{column} = {{}}", value)
    if query.forked_from:
        where.add("c.forked_from <> ''")  # which lets a plan use the index that holds only forks
    if query.needs_person:
        where.add(_NEEDS_PERSON.format(position=dialect.position))
    where.add_labels("c.key", query.labels)
    if query.author:
        where.add(
            "c.key IN (SELECT conversation FROM participants"
            " WHERE tenant = :tenant AND author = {} AND author <> '')",
            query.author,
        )
    for term in query.terms:
        where.add(
            "c.key IN (SELECT conversation FROM indexed_messages AS entry"
            f" WHERE {dialect.message_has_term} AND {where.heard_by(query.heard_by)})",
            term,
        )
    if query.updated_after:
        where.add("c.update_time > {}", dialect.stored_time(query.updated_after))
    if query.updated_before:
        where.add("c.update_time < {}", dialect.stored_time(query.updated_before))
    return where


def pages(query: ConversationQuery, columns: str, where: Where, order: str) -> list[str]:
    """Statements that each read a page from one index, to be `merged`.

    As one UNION they take PostgreSQL longer to plan. It then keeps a plan for any seat, which reads
    every conversation if nearly all of them wait for another.
    """
    return [
        f"SELECT {columns} FROM {source} AS c WHERE {where} ORDER BY {order} LIMIT {query.limit:d}"
        for source in _sources(query)
    ]


def merged(pages: Iterable[list[_Row]], limit: int) -> list[_Row]:
    """A row starts with its time and id. One that moved between two reads is given once."""
    by_id = {row[1]: row for page in pages for row in page}
    return sorted(by_id.values(), key=itemgetter(0, 1), reverse=True)[:limit]


def count(query: ConversationQuery, where: Where) -> str:
    counts = (f"(SELECT count(*) FROM {it} AS c WHERE {where})" for it in _sources(query))
    return f"SELECT {' + '.join(counts)}"


def _sources(query: ConversationQuery) -> list[str]:
    """A conversation awaits either a lone seat or a group's seats, so no inbox has it twice."""
    if query.awaiting is None:
        return ["conversations"]
    return ["conversations", _BY_GROUP_SEAT]


def of_conversations(dialect: Dialect, scope: Messages) -> Where:
    """Every `entry` of the scope's conversations, whoever hears it."""
    where = Where(dialect, tenant=scope.tenant)
    if scope.tenant is not None:
        where.add("entry.tenant = :tenant")
        where.add_labels("entry.conversation", scope.labels)
    if scope.conversation_id:
        where.add(f"entry.conversation = {_KEY}", scope.conversation_id)
    return where


def entries(dialect: Dialect, scope: Scope) -> Where:
    if isinstance(scope, Passages):
        where = Where(dialect)
        if scope.collections is not None:
            keys = ", ".join(f"{it.key:d}" for it in scope.collections)
            where.add(f"entry.collection IN ({keys})")
        return where
    where = of_conversations(dialect, scope)
    if scope.tenant is not None and not (scope.labels or scope.conversation_id):
        # Entries have no index by tenant, which every turn would pay for.
        where.add("entry.conversation IN (SELECT key FROM conversations WHERE tenant = :tenant)")
    where.add(heard(where, scope))
    return where


def heard(where: Where, scope: Messages) -> str:
    """Whether an `entry` is in the scope, given that its conversation is."""
    condition = f"entry.seq > {TASK_SEQ} AND {where.heard_by(scope.heard_by)}"
    if not scope.skip_from:
        return condition
    where.values["skipped_id"], where.values["skipped_seq"] = scope.skip_from
    skipped = _KEY.format(":skipped_id")
    return f"{condition} AND (entry.seq < :skipped_seq OR entry.conversation <> {skipped})"


_KEY = "(SELECT key FROM conversations WHERE tenant = :tenant AND id = {})"
# A row for each seat that a group awaits, in the shape of a conversation that awaits it alone.
# CROSS JOIN tells SQLite to start from the seats, whatever else the query asks for.
_BY_GROUP_SEAT = """(
    SELECT seat.*, key, graph, status, state, forked_from
    FROM group_seats AS seat CROSS JOIN conversations WHERE key = seat.conversation
)"""
# A parent waits and pauses with its child, and only one of them is wanted: the child that has the
# question, or the outermost that is paused, since resuming that resumes them all. A child's id goes
# on from its parent's with a "/", and "0" is the character after that.
_NEEDS_PERSON = """c.status IN ('running', 'waiting', 'paused') AND CASE
    WHEN c.status = 'paused' THEN NOT EXISTS (
        SELECT 1 FROM conversations AS root
        WHERE root.tenant = c.tenant AND root.id = substr(c.id, 1, {position}(c.id || '/', '/') - 1)
            AND root.key <> c.key AND root.status = 'paused'
    )
    WHEN c.awaiting IS NOT NULL THEN true
    WHEN EXISTS (SELECT 1 FROM group_seats WHERE conversation = c.key) THEN true
    ELSE c.status = 'waiting' AND NOT EXISTS (
        SELECT 1 FROM conversations AS child
        WHERE child.tenant = c.tenant AND child.id > c.id || '/' AND child.id < c.id || '0'
            AND child.status <> 'ended'
    )
END"""
