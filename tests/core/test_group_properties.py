"""Every order of events in a group's turn, played through the pure core and a simple model."""

from datetime import timedelta
from functools import partial, reduce
from itertools import count

import msgspec
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, precondition, rule

from nextspeaker import (
    Message,
    Passed,
    Paused,
    PauseReason,
    RefusedError,
    ToolCalled,
    ToolReturned,
    Usage,
)
from nextspeaker.base.input_limits import DEFAULT_LIMITS
from nextspeaker.conversation import (
    approvals,
    commands,
    family,
    forks,
    posts,
    routing,
    takeovers,
    timers,
)
from nextspeaker.conversation.decision import Decision
from nextspeaker.conversation.fold import apply
from nextspeaker.conversation.limits import record_within_turn
from nextspeaker.conversation.order import in_reading_order
from nextspeaker.conversation.state import State, blank_state
from nextspeaker.conversation.voices import voice_of
from nextspeaker.stores.codec import decode_body, encode_body
from support.conversations import graph_of, human
from support.group_graphs import group, plan_of
from support.group_model import AWAITED, BUSY, GroupModel
from support.random_play import BLANK, NOW

ONE_CALL = Usage(input_tokens=1, model_calls=1)
NO_LIMITS = {"max_turns": 10_000, "max_unattended_turns": 10_000}


def speaker_of(name, kind):
    if kind == "graph":
        bot, seat = f"{name}_bot", f"{name}_seat"
        child = graph_of({bot: {}, seat: human()}, transitions={bot: seat, seat: "END"})
        return {"kind": "graph", "graph": child}
    return human(timeout="1h") if kind == "human" else {}


def when(*doings, even_paused=False, kinds=("llm", "human", "graph")):
    """A rule for one of the members that are doing one of these."""

    def able(self):
        model = self.model
        names = model.those(*doings) if even_paused or not model.paused else []
        return [name for name in names if model.kinds[name] in kinds and not model.has_enough]

    def decorate(act):
        def for_one(self, data):
            act(self, data.draw(st.sampled_from(able(self))))

        for_one.__name__ = act.__name__
        return precondition(able)(rule(data=st.data())(for_one))

    return decorate


def is_live(self):
    return not self.model.ended


class GroupTurns(RuleBasedStateMachine):
    @initialize(
        kinds=st.lists(st.sampled_from(["llm", "llm", "human", "graph"]), min_size=1, max_size=4),
        data=st.data(),
    )
    def start(self, kinds, data):
        kinds, join = dict(zip("abcd", kinds, strict=False)), data.draw(st.integers(1, len(kinds)))
        members = {name: speaker_of(name, kind) for name, kind in kinds.items()}
        speakers = {"panel": group(*kinds, join=join), **members, "me": human(), "boss": human()}
        edges = {"panel": "me", "me": "panel"}
        self.plan = plan_of(speakers, transitions=edges, limits=NO_LIMITS)
        self.model, self.calls = GroupModel(kinds, join), 0
        self.states, self.logs, self.texts = {"c": BLANK}, {}, map("text {}".format, count())
        self.commit(partial(commands.start, task="", opening="", variables={}, seed=0))

    def blank_decision(self, plan, state):
        decision = Decision(plan, state, NOW)
        for child_id, speaker in state.live_children.items():
            decision.link_child(self.blank_decision(plan.children[speaker], self.states[child_id]))
        return decision

    def commit(self, decide):
        decide(decision := self.blank_decision(self.plan, self.states["c"]))
        for level in family.reconcile(decision):
            self.states[level.state.id] = level.state
            self.logs.setdefault(level.state.id, []).extend(level.events)
        self.model.settle()

    def commit_as(self, name, decide):
        self.commit(lambda decision: decide(voice_of(decision, name)))

    def commit_in_child(self, name, decide):
        self.commit_as(name, lambda voice: decide(voice.children[voice.state.live_child_id]))

    def post(self, seat, text, **keys):
        post = posts.Post(text=text, speaker=seat, author=text, **keys)
        self.commit(partial(posts.post, post=post, limits=DEFAULT_LIMITS))

    def spend(self):
        self.calls += 1
        return ONE_CALL

    @property
    def turn(self):
        return self.states["c"].turns + 1

    @when("speaking", "child over", even_paused=True)
    def reply(self, name):
        if (self.model.kinds[name], self.model.doing[name]) == ("graph", "speaking"):
            return
        self.model.answer(name, text := next(self.texts))
        said = Message(speaker=name, text=text, turn=self.turn, usage=self.spend())
        self.commit_as(name, partial(routing.take_turn, turn=said, hint=None))

    @when("speaking", kinds=["llm"])
    def pass_the_turn(self, name):
        self.model.answer(name)
        passed = Passed(speaker=name, turn=self.turn)
        self.commit_as(name, partial(routing.take_turn, turn=passed, hint=None))

    @when("speaking", "tool", "child over", "child speaking")
    def fail(self, name):
        self.model.failed.add(name)
        paused = Paused(reason=PauseReason.SPEAKER_FAILED, usage=self.spend())
        commit = self.commit_in_child if "child s" in self.model.doing[name] else self.commit_as
        commit(name, partial(record_within_turn, bodies=[paused]))

    @when("speaking", kinds=["llm"])
    def call_a_tool(self, name):
        self.model.move(name, "tool")
        call = ToolCalled(speaker=name, call_id="1", turn=self.turn, round=1, usage=self.spend())
        self.commit_as(name, partial(record_within_turn, bodies=[call]))

    @when("tool", "last tool", even_paused=True)
    def return_from_a_tool(self, name):
        self.model.move(name, self.model.start_of(name))

        def decide(voice):
            voice.add(ToolReturned(speaker=name, call_id="1", turn=self.turn))
            routing.wait_if_human(voice)

        self.commit_as(name, decide)

    @when("tool")
    def hold_a_call(self, name):
        self.model.move(name, "approval")
        self.commit_as(name, lambda voice: approvals.ask(voice, "boss", "t", "1", "{}"))

    def decide_on(self, name, approved):
        self.model.move(name, "tool" if approved else "speaking")
        held = self.states["c"].voice(name).waiting.approval
        verdict = {"approval_id": held.id, "approved": approved, "author": "", "text": ""}
        self.commit(partial(approvals.decide, seats=["boss"], **verdict))

    @when("approval", even_paused=True)
    def approve(self, name):
        self.decide_on(name, True)

    @when("approval", even_paused=True)
    def deny(self, name):
        self.decide_on(name, False)

    @when("post", even_paused=True)
    def answer_as_a_seat(self, name):
        self.model.answer(name, text := next(self.texts))
        self.post(name, text)

    @when("post", kinds=["human"])
    def time_out(self, _):
        for name in self.model.those("post"):
            if self.model.kinds[name] == "human":
                self.model.answer(name)

        def an_hour_later(decision):
            decision.now += timedelta(hours=1)
            timers.act_if_due(decision)

        self.commit(an_hour_later)

    @when("speaking", kinds=["graph"])
    def start_a_child(self, name):
        is_taken_over = name in self.model.taken_over
        self.model.move(name, "child stand-in" if is_taken_over else "child speaking")
        self.commit_as(name, partial(family.start_child, task=""))

    @when("child speaking")
    def speak_in_a_child(self, name):
        self.model.move(name, "child post")
        said = Message(speaker=f"{name}_bot", text="Well?", turn=1, usage=self.spend())
        self.commit_in_child(name, partial(routing.take_turn, turn=said, hint=None))

    @when("child post", "child stand-in", even_paused=True)
    def answer_in_a_child(self, name):
        doing = self.model.doing[name]
        self.model.move(name, "child over" if doing == "child post" else "child post")
        self.post(AWAITED[doing].format(name), "So.")

    @precondition(lambda self: is_live(self) and self.model.replies is None)
    @rule()
    def ask_again(self):
        self.model.transcript.append(text := next(self.texts))
        self.model.turns += 1
        self.model.ask()
        self.post("me", text)

    @precondition(lambda self: self.model.replies is not None)
    @rule()
    def post_a_note(self):
        self.model.notes.append(text := next(self.texts))
        self.post("boss", text)

    @precondition(is_live)
    @rule()
    def pause(self):
        self.model.paused = "requested"
        self.commit(commands.pause)

    @precondition(lambda self: is_live(self) and (self.model.paused or self.model.failed))
    @rule()
    def resume(self):
        self.model.resume()
        self.commit(commands.resume)

    @precondition(lambda self: is_live(self) and self.plan.model_speakers)
    @rule(data=st.data())
    def take_over(self, data):
        self.model.take_over(name := data.draw(st.sampled_from(self.plan.model_speakers)))
        self.commit(partial(takeovers.take_over, author="sam", spellings=[name]))

    @precondition(lambda self: is_live(self) and self.model.taken_over)
    @rule()
    def hand_back(self):
        self.model.hand_back()
        self.commit(takeovers.hand_back)

    @precondition(lambda self: self.model.ended or self.states["c"].last_seq > 25)
    @rule()
    def cancel(self):
        self.model.wind_up()
        self.model.ended, self.model.paused = True, None
        self.commit(commands.cancel)

    @precondition(is_live)
    @rule()
    def go_on_in_a_fork(self):
        log, before = self.logs["c"], (self.states, self.logs)
        self.states, self.logs = {"c": BLANK}, {}
        paused, self.model.paused = self.model.paused, "requested"
        is_within_a_reply = any(
            "tool" in it or "child" in it for it in self.model.doing.values()
        ) or any(getattr(it.phase, "tool_calls", 0) for it in before[0]["c"].voices)
        try:
            self.commit(partial(forks.fork, log=log, after_seq=len(log)))
        except RefusedError:
            (self.states, self.logs), self.model.paused = before, paused
        assert (self.logs is before[1]) == is_within_a_reply

    @invariant()
    def a_crash_changes_nothing(self):
        for name, log in self.logs.items():
            stored = (
                msgspec.structs.replace(it, body=decode_body(encode_body(it.body))) for it in log
            )
            state = self.states[name]
            assert reduce(apply, stored, blank_state(state.address, NOW)) == state
            assert msgspec.json.decode(msgspec.json.encode(state), type=State) == state

    @invariant()
    def it_stands_where_the_model_does(self):
        state, model = self.states["c"], self.model
        assert (state.status, state.turns) == (model.status, model.turns)
        assert (state.paused and state.paused.reason) == model.paused
        waiting = state.waiting
        assert set(waiting.speakers or [waiting.speaker] if waiting else []) == model.awaited

    @invariant()
    def only_those_who_have_not_answered_are_at_work(self):
        at_work = {
            voice.speaker.removesuffix("_bot")
            for state in self.states.values()
            for voice in state.voices
            if state.runnable and voice.runnable
        }
        assert at_work == set([] if self.model.paused else self.model.those(*BUSY))

    @invariant()
    def the_transcript_is_the_models(self):
        said = [event.message.text for event in in_reading_order(self.logs["c"])]
        assert said == self.model.transcript + self.model.notes

    @invariant()
    def no_child_outlives_its_turn_and_every_call_is_counted_once(self):
        root = self.states["c"]
        live = [it for it in self.states.values() if it.parent_id and not it.end_reason]
        assert {it.id for it in live} == set(root.live_children)
        assert sum(it.usage.model_calls for it in (root, *live)) == self.calls


TestGroupTurns = GroupTurns.TestCase
TestGroupTurns.settings = settings(stateful_step_count=30)
