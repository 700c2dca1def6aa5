"""Random graphs, edits and conversations: no rule is gone round, and nothing private gets out.

Each speaker has a number that a rename keeps and that a namesake does not get. The oracles know
speakers only by those numbers.
"""

import itertools
import random
import typing
from collections import Counter
from contextlib import suppress

import msgspec

from nextspeaker import Graph, GraphError, Message, RefusedError, ToolCalled, ToolReturned
from nextspeaker.api.hosting.graphs import plan_of
from nextspeaker.authoring.graph import compiled_of
from nextspeaker.authoring.rules_from_here import check_rules
from nextspeaker.conversation import commands, lineage, migration, open_edges, routing
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.events import Stored
from nextspeaker.conversation.viewpoint import Viewpoint
from nextspeaker.conversation.visibility import hears
from nextspeaker.replies.hints import Hint
from support.random_play import BLANK, NOW

NAMES = "abcdefg"


def random_graph(lots, names):
    """The edges round its rule's gate are few, or hardly any graph would load."""
    while True:
        speakers = {
            name: {"audience": lots.sample(names, 2)} if lots.random() < 0.5 else {}
            for name in names
        }
        edges = {name: lots.sample(names, lots.choice([1, 1, 2])) for name in names}
        source, target, gate = lots.sample(names, 3)
        rule = {"to": target, "through": gate} | lots.choice([{}, {"from": source}])
        with suppress(GraphError):
            return Graph(speakers=speakers, transitions=edges, rules=[rule])


class Played:
    def __init__(self, lots):
        self.lots, self.numbers = lots, itertools.count()
        self.who = {name: next(self.numbers) for name in NAMES[:5]}
        self.plan = plan_of(random_graph(lots, list(self.who)))
        self.earlier, self.log, self.state = {}, [], BLANK
        self.turns = []  # who took each, and the rules that were in force
        self.heard_by = {}  # by turn: who could, or None for all
        decision = Decision(self.plan, BLANK, NOW)
        commands.start(decision, task="", opening="", variables={}, seed=0, paused=True)
        self.keep(decision)

    def keep(self, decision):
        self.plan, self.state = decision.plan, decision.state
        self.log += decision.events

    def speak(self):
        name, turn, who = self.state.speaker, self.state.turns + 1, self.who
        rules = [(who.get(it.source), who[it.target], who[it.gate]) for it in self.plan.rules]
        self.turns.append((who[name], rules))
        audience = self.plan.audiences.get(name)
        self.heard_by[turn] = audience and {who[it] for it in (name, *audience)}
        decision = Decision(self.plan, self.state, NOW)
        decision.add(ToolCalled(speaker=name, call_id="1", turn=turn, round=1))
        decision.add(ToolReturned(speaker=name, call_id="1", turn=turn))
        wanted = self.lots.choice(open_edges.candidates(self.plan, self.state))
        routing.take_turn(decision, Message(speaker=name, text="So.", turn=turn), Hint(wanted))
        self.keep(decision)

    def migrate(self):
        names = self.lots.sample(NAMES, 5)
        old, new = self.lots.choice(list(self.who)), self.lots.choice(names)
        renames = {old: new} if self.lots.random() < 0.6 else {}
        graph, decision = random_graph(self.lots, names), Decision(self.plan, self.state, NOW)
        self.earlier[self.plan.version] = self.plan
        try:
            migration.migrate(decision, plan_of(graph), renames, None)
            check_rules(compiled_of(graph), decision.state, self.log, self.earlier)
        except RefusedError as error:
            return error.reason
        kept = {renames.get(name, name): number for name, number in self.who.items()}
        self.who = {name: kept[name] if name in kept else next(self.numbers) for name in names}
        self.keep(decision)
        return "moved"

    def check_rules_were_kept(self):
        for place, (speaker, rules) in enumerate(self.turns):
            for source, target, gate in rules:
                if speaker == target:
                    past = [it for it, _ in reversed(self.turns[:place])]
                    last = next(
                        (it for it in past if it in (gate, target if source is None else source)),
                        None,
                    )
                    assert last == gate or (last is None and source is not None)

    def check_who_hears(self):
        changes = self.state.graph_changes
        for name, number in self.who.items():
            viewpoint = Viewpoint(name, self.plan, changes, self.earlier)
            for event in self.log:
                if event.message or event.tool_called or event.tool_returned:
                    listeners = self.heard_by[event.body.turn]
                    may_hear = not listeners or number in listeners
                    assert bool(viewpoint.event(event)) == may_hear
                if event.message:  # as a memory has it
                    said = lineage.in_present_names(event, lineage.since(event.seq, changes)).body
                    assert hears(name, said.speaker, said.audience) == may_hear
                    assert (said.speaker == name) == (self.turns[said.turn - 1][0] == number)


def test_no_rule_is_gone_round_and_nothing_private_is_newly_heard():
    outcomes = Counter()
    for seed in range(60):
        played = Played(random.Random(seed))
        for _ in range(8):
            for _ in range(played.lots.randrange(4)):
                played.speak()
            outcomes[played.migrate()] += 1
        played.check_rules_were_kept()
        played.check_who_hears()
    assert min(outcomes[it] for it in ("moved", "RULE_BROKEN", "UNSAFE_RENAME")) >= 10, outcomes


def test_every_field_that_lists_names_is_renamed():
    """A new event's list of speakers would otherwise keep its old names for a viewer."""
    fields = (it for kind in typing.get_args(Stored) for it in msgspec.structs.fields(kind))
    lists = {it.name for it in fields if it.type == tuple[str, ...]}
    not_of_speakers = {"authors", "added", "removed", "artifacts"}
    assert lists - lineage.NAMES_FIELDS == not_of_speakers
