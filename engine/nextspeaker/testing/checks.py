"""Holding a case to its graph: its names, and what each kind of speaker can do."""

import copy
from collections.abc import Mapping
from typing import Any

from nextspeaker.authoring.documents.report import Report
from nextspeaker.authoring.documents.tree import Where
from nextspeaker.base.suggestions import listed
from nextspeaker.base.text import quoted
from nextspeaker.errors import InvalidInputError
from nextspeaker.plan.names import END
from nextspeaker.plan.plan import Plan, Speaker
from nextspeaker.plan.variables import checked_values
from nextspeaker.testing.cast import SEPARATOR, Cast, Part
from nextspeaker.testing.spec import ANYONE, NOBODY, CaseSpec, ExpectedCalls, ReplySpec
from nextspeaker.tools.names import plain_name

_POST = ("text", "next", "data", "author", "audience")
_CODE = [("pass",), ("error",), ("late",), ("text", "next", "data", "variables")]
# By kind of speaker: the sets of keys that one reply may have. The first key of each tells it.
_FORMS: dict[str, list[tuple[str, ...]]] = {
    "llm": [
        ("error",),
        ("late",),
        ("tool", "arguments", "made_up", "text"),
        ("calls", "text"),
        ("author", "text", "next", "data", "audience"),
        ("text", "next", "data", "truncated"),
    ],
    "remote": [("question",), *_CODE],
    "human": [
        ("timeout",),
        ("late",),
        ("persona",),
        ("approve", "text", "author"),
        (*_POST, "variables", "keep_floor"),
    ],
}
_KIND_NAMES = {"llm": "a model", "human": "a seat"}


class CaseChecker:
    def __init__(self, case: CaseSpec, plan: Plan, report: Report, where: Where) -> None:
        self._case = case
        self._plan = plan
        self._cast = Cast(plan)
        self._report = report
        self._where = where

    def check(self) -> None:
        case = self._case
        self._variables(case.variables, "variables")
        if case.opening and self._plan.speakers[self._plan.start].members:
            self._error(("opening",), "a group starts, and has no words of its own", "give a task")
        self._says()
        for spelling in case.persona:
            self._persona(spelling)
        for tool in case.results:
            self._tool(tool, "results", tool)
        for index, pick in enumerate(case.picks):
            if pick != NOBODY and not self._plan.roster.find_target(pick):
                self._parts(pick, "picks", index)
        searched = [name for one in self._plan.family for name in one.collections]
        for name in case.documents:
            if any(name in one.folders for one in self._plan.family):
                message = f"the collection {quoted(name)} is a folder"
                self._error(("documents", name), message, "put the document there")
            elif name not in searched:
                self._report.unknown(self._at("documents", name), "collection", name, searched)
        self._expectations()

    def _says(self) -> None:
        spellings: dict[tuple[Part, ...], str] = {}
        for spelling, replies in self._case.says.items():
            parts = self._parts(spelling, "says", spelling)
            if parts and (first := spellings.setdefault(tuple(parts), spelling)) != spelling:
                message = f"{quoted(spelling)} is {quoted(first)} again"
                self._error(("says", spelling), message, "merge the two")
            if parts and (members := self._cast.speaker(parts[0]).members):
                advice = f"give the replies of its members: {listed(members)}"
                self._error(("says", spelling), f"{quoted(parts[0])} is a group", advice)
                continue
            for index, reply in enumerate(replies if parts else ()):
                # Of several speakers with one name, any may be the one who gives this reply.
                meant = next((it for it in parts[1:] if self._could_give(it, reply)), parts[0])
                self._reply(meant, reply, ("says", spelling, index))

    def _could_give(self, part: Part, reply: ReplySpec) -> bool:
        trial = copy.copy(self)
        trial._report = Report("")
        trial._reply(part, reply, ())
        return not trial._report.failed

    def _reply(self, part: Part, reply: ReplySpec, where: Where) -> None:
        speaker, plan = self._cast.speaker(part), self._cast.plans[part.place]
        forms = _FORMS.get(speaker.kind, _CODE)
        form = next((it for it in forms if it[0] in reply.keys), forms[-1])
        for key in reply.keys:
            if not any(key in it for it in forms):
                kind = _KIND_NAMES.get(speaker.kind, f"a {speaker.kind}")
                keys = dict.fromkeys(key for it in reversed(forms) for key in it)
                message = f"{quoted(part)} is {kind}, whose replies have no {quoted(key)}"
                self._error((*where, key), message, f"choose from {listed(keys)}")
            elif key not in form:
                message = f"{quoted(key)} does not go with {quoted(form[0])} in one reply"
                self._error((*where, key), message, f"this one may have {listed(form)}")
        if cause := _beyond(speaker, reply, is_member=part.name in plan.members):
            self._error(where, f"{quoted(part)} {cause}")
        for index, call in enumerate(reply.tool_calls):
            if not call.made_up:
                self._tool(call.tool, *where, *(("calls", index) if reply.calls else ()), "tool")
        if reply.next and speaker.kind == "human" and not plan.roster.find_target(reply.next):
            self._parts(reply.next, *where, "next")
        self._variables(reply.variables, *where, "variables", plan=plan)

    def _persona(self, spelling: str) -> None:
        seats = self._plan.family_seats
        if spelling == ANYONE and not seats:
            self._error(("persona",), "the graph has no seat for a persona to play")
        for part in self._parts(spelling, "persona", spelling) if spelling != ANYONE else ():
            if self._cast.speaker(part).kind != "human":
                message = f"{quoted(part)} is not a seat"
                self._error(("persona", spelling), message, f"choose from {listed(seats)}")

    def _expectations(self) -> None:
        expect, plan = self._case.expect, self._plan
        for index, spelling in enumerate(expect.path or ()):
            self._on_the_floor(spelling, "expect", "path", index)
        if expect.next is not None:
            self._on_the_floor(expect.next, "expect", "next")
        if isinstance(seats := expect.waiting, str | tuple):
            for spelling in [seats] if isinstance(seats, str) else seats:
                self._parts(spelling, "expect", "waiting")
        self._variables(expect.variables or {}, "expect", "variables")
        for key, said in (("said", expect.said), ("not_said", expect.not_said)):
            for spelling in (said or {}).keys() - {ANYONE}:
                for part in self._parts(spelling, "expect", key, spelling):
                    if members := self._cast.speaker(part).members:
                        advice = f"name one of its members: {listed(members)}"
                        self._error(("expect", key), f"{quoted(part)} is a group", advice)
            lists = () if said is None else said.values() or [()]
            if not all(texts and all(it.strip() for it in texts) for texts in lists):
                self._error(("expect", key), f"{key} has no words to look for", "give it some")
        for key, calls in (("called", expect.called), ("ran", expect.ran)):
            self._expected_calls(calls, key)
        if expect.variables == {} and plan.variables:
            self._error(("expect", "variables"), "variables names none", "give some, or remove it")

    def _expected_calls(self, calls: ExpectedCalls | None, key: str) -> None:
        if calls is None:
            return
        replies = (it for replies in self._case.says.values() for it in replies)
        made_up = {call.tool for it in replies for call in it.tool_calls if call.made_up}
        for index, call in enumerate(calls.in_order or ()):
            if call.tool not in made_up:
                self._tool(call.tool, "expect", key, index)
        for tool in (calls.by_tool or {}).keys() - made_up:
            self._tool(tool, "expect", key, tool)

    def _on_the_floor(self, spelling: str, *where: str | int) -> None:
        plan = self._plan
        if (name := plan.roster.find_target(spelling)) in plan.members:
            group = next(key for key, it in plan.speakers.items() if name in it.members)
            message = f"{quoted(name)} speaks within a group, and never has the floor"
            self._error(where, message, f"write {quoted(group)}")
        elif name is None:
            self._report.unknown(self._at(*where), "speaker", spelling, [*plan.speakers, END])

    def _tool(self, name: str, *where: str | int) -> None:
        """Only its server knows an MCP tool's name, unless the graph lists them in `only`."""
        known: list[str] = []
        for entry, source in (it for one in self._plan.family for it in one.tools.items()):
            is_offered = source.call and ":" not in source.call  # so it may be an MCP server
            if (source.mcp and not source.mcp.only) or is_offered:
                return
            own = [plain_name(it) for it in source.mcp.only] if source.mcp else []
            known += [entry, *own, *(f"{entry}{SEPARATOR}{it}" for it in own)]
        if name not in known:
            self._report.unknown(self._at(*where), "tool", name, dict.fromkeys(known))

    def _variables(
        self, values: Mapping[str, Any], *where: str | int, plan: Plan | None = None
    ) -> None:
        for name, value in values.items():
            try:
                checked_values((plan or self._plan).variables, {name: value})
            except InvalidInputError as error:
                self._report.error(self._at(*where, name), error.reason.lower(), str(error))

    def _parts(self, spelling: str, *where: str | int) -> list[Part]:
        if not (parts := self._cast.find(spelling)):
            self._report.unknown(self._at(*where), "speaker", spelling, self._cast.names)
        return parts

    def _at(self, *where: str | int) -> Where:
        return (*self._where, *where)

    def _error(self, where: Where, message: str, advice: str = "") -> None:
        self._report.error(self._at(*where), "bad_value", message, advice)


def _beyond(speaker: Speaker, reply: ReplySpec, *, is_member: bool) -> str:
    """Why the graph does not let this speaker reply so, if it does not."""
    if reply.timeout and not speaker.timeout:
        return "has no `timeout`"
    if reply.late and not is_member:
        return "is in no group, so nothing goes on without it"
    if reply.data is not None and not speaker.output:
        return "has no `output`, so it gives no `data`"
    if speaker.remote and speaker.remote.a2a:
        if reply.next or reply.variables:
            return "is an A2A agent, which gives no `next` or `variables`"
    elif speaker.remote and reply.question:
        return "is not an A2A agent, so it has no `question`"
    if reply.next and speaker.kind == "llm" and not (reply.author or speaker.routing.hints):
        return "gives no hints, so it has no `next`"
    return ""
