"""Proving a graph's rules for a conversation that is moved to it in mid-course.

`rules` proves each rule for every path from its source, or from the start. A conversation that
comes from another version may stand where no such path leads without a turn by the gate. So its log
is read to find the rules that are *due*: those whose gate has not let it through since their source
last spoke. For each of them, no path from the floor may go round the gate. Once a rule's source
speaks again, the graph's own proof takes over.

A past turn of the gate counts only if it meant then what the rule means now. The gate was the same
kind of speaker, or the same group, it chose who came next by its own word, and that choice led to
the rule's target. Otherwise an old "send it back" could become an approval.
"""

from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from nextspeaker.authoring.compiled import CompiledGraph
from nextspeaker.authoring.compiler import document_of
from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.validation import validate
from nextspeaker.authoring.paths import Targets, path_to, reach
from nextspeaker.authoring.rules import prove_tool_rules
from nextspeaker.authoring.spec import GraphSpec
from nextspeaker.base.effort import spend
from nextspeaker.base.text import quoted
from nextspeaker.conversation.events import Event, Handoff, Joined, Message, Passed
from nextspeaker.conversation.lineage import GraphChange, since, surviving_name
from nextspeaker.conversation.open_turns import has_begun
from nextspeaker.conversation.state import State
from nextspeaker.conversation.succession import speaks_alike
from nextspeaker.conversation.values import DecidedBy
from nextspeaker.errors import RefusedError
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan, Rule


def check_rules(
    graph: CompiledGraph, state: State, log: Sequence[Event], earlier: Mapping[str, Plan]
) -> None:
    """`state` is just after the move, and `earlier` has the plans before it, by version."""
    plan = graph.plan
    spend((len(plan.rules) + 1) * (len(log) + 1) * sum(map(len, plan.edges.values())))
    # While a client is to choose, the floor's turn is past, and its choices are what may come.
    starts = state.waiting.allowed if state.choosing and state.waiting else (state.speaker,)
    for rule in _rules_due(plan, state, log, earlier):
        if rule.gate == state.speaker and any(map(has_begun, state.voices)):
            _check_open_turn(plan, rule, state, log, earlier)
        if path := _way_round(plan, rule.gate, starts, rule.target):
            way = " -> ".join([state.speaker, *path] if state.choosing else path)
            cause = (
                f"from here, {quoted(rule.target)} can be reached without the word of "
                f"{quoted(rule.gate)}, which a rule demands: {way}"
            )
            raise RefusedError(cause, "RULE_BROKEN", target=rule.target, through=rule.gate)
    if state.speaker not in reach(plan.edges, [plan.start]):
        _check_tool_rules(graph, state.speaker)


def _rules_due(
    plan: Plan, state: State, log: Sequence[Event], earlier: Mapping[str, Plan]
) -> list[Rule]:
    # A rule is not here until its source has spoken. From then on, the gate's latest turn decides.
    due = {rule: True for rule in plan.rules if not rule.source}
    may_choose = is_own_choice = False  # in the latest turn
    for event in log:
        body = event.body
        if event.waiting:
            is_own_choice = False  # after a turn, this leaves the choice to a client
        if not isinstance(body, Message | Passed | Joined | Handoff):
            continue
        later = since(event.seq, state.graph_changes)
        speaker = surviving_name(body.speaker, later)
        if isinstance(body, Handoff):
            then = earlier[later[0].previous_version]
            is_named = is_own_choice and body.decided_by in (DecidedBy.HINT, DecidedBy.CLIENT)
            # The engine lets a gate hand off to these only by its own word, which data may give.
            has_chosen = is_named or body.next in then.gates.get(body.speaker, ())
            for rule in due:
                if rule.gate == speaker and may_choose:
                    approves = _approves(then, body.speaker, [body.next], plan, rule, later)
                    due[rule] = not (has_chosen and approves)
        elif body.turn:
            timed_out = isinstance(body, Passed) and body.timed_out
            is_opening = body.turn == 1 and bool(log[0].started and log[0].started.has_opening)
            may_choose, is_own_choice = not timed_out, not is_opening
            # A source that was removed and added again has spoken all the same.
            name = speaker or plan.roster.find(body.speaker)
            due |= {rule: True for rule in plan.rules if name == (rule.source or rule.target)}
    return [rule for rule, is_due in due.items() if is_due]


def _approves(
    then: Plan,
    gate: str,
    choices: Sequence[str],
    plan: Plan,
    rule: Rule,
    later: Sequence[GraphChange],
) -> bool:
    """`gate` and its `choices` are named as in `then`, and `later` leads from that to `plan`."""
    names = (it for it in [*then.speakers, END] if surviving_name(it, later) == rule.target)
    target = next(names, None)
    is_same_gate = speaks_alike(then, gate, plan, later)
    return bool(is_same_gate and target and _way_round(then, gate, choices, target))


def _check_open_turn(
    plan: Plan, rule: Rule, state: State, log: Sequence[Event], earlier: Mapping[str, Plan]
) -> None:
    """What the gate has said so far, such as a vote, must have been said about the target."""
    began = next((it.seq for it in reversed(log) if it.handoff), 0)
    changes = since(began, state.graph_changes)
    for place, change in enumerate(changes):
        then, later = earlier[change.previous_version], changes[place:]
        gate = next(it for it in then.speakers if surviving_name(it, later) == rule.gate)
        choices = list(then.edges[gate])
        for returned in (it.tool_returned for it in log[began : change.seq]):
            if returned and returned.next and returned.speaker == gate:  # it has chosen already
                choices = [then.roster.find_target(returned.next) or END]
        if not _approves(then, gate, choices, plan, rule, later):
            cause = (
                f"what {quoted(rule.gate)} has done in this turn could not lead to "
                f"{quoted(rule.target)}, for which a rule now demands its word"
            )
            raise RefusedError(cause, "RULE_BROKEN", target=rule.target, through=rule.gate)


def _way_round(plan: Plan, gate: str, starts: Sequence[str], target: str) -> list[str] | None:
    """A shortest path to the target, or to one of its groups, with no turn by the gate."""
    timeout = plan.speakers[gate].on_timeout
    bypass: Targets = {**plan.edges, gate: [timeout] if timeout else []}
    states = [name for name, it in plan.speakers.items() if target in it.members] or [target]
    before = reach(bypass, starts)
    nearest = next((name for name in before if name in states), None)
    return path_to(nearest, before) if nearest else None


def _check_tool_rules(graph: CompiledGraph, floor: str) -> None:
    """They were proved only for the speakers that the start leads to."""
    report = Report("<stored>")
    if spec := validate(GraphSpec, document_of(graph), report):
        prove_tool_rules(spec, replace(graph.plan, start=floor), report)
    for problem in report.problems:
        if problem.severity == "error":
            raise RefusedError(f"from here, {problem.message}", "RULE_BROKEN")
