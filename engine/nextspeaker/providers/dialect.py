"""The request body, and how one model's server wants it."""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any, NamedTuple

from nextspeaker.base.strict_schemas import strict
from nextspeaker.memory.parts import chat_json
from nextspeaker.plan.plan import TOOL_MODES
from nextspeaker.providers.calls import ModelRequest

# A reply without these is still the reply that was asked for.
_OPTIONAL_KEYS = ("top_p", "temperature", "seed")
_STANDARD_KEYS = ("role", "content", "tool_calls", "tool_call_id")
# What Google documents for a call that one of its own models did not make.
_NO_SIGNATURE = {"google": {"thought_signature": "skip_thought_signature_validator"}}

_NO_SYSTEM_ROLE = re.compile(
    r"system (?:role|messages?|prompts?) (?:is |are )?not|developer instruction is not"
    r"|not support 'system'|roles must alternate|only user and assistant"
)
# How a refusal speaks of the key that it refuses: before the key, and after it.
_UNWANTED = (
    r"(?:(?:unsupported|unknown|unrecognized) (?:request )?"
    r"(?:parameter|argument|value|field|name|key)(?: supplied)?"
    r"|(?:not|n't) support(?: parameters?| the)?|extra_forbidden[^}]{0,80}?)\W{1,8}"
)
_IS_UNWANTED = (
    r"\b[^.;:]{0,60}?(?:(?:not|n't) (?:\w+ )?(?:support|permitted|allowed|available)|unsupported"
    r"|is (?:unavailable|deprecated)|cannot both|must be (?:one of )?\W*(?:text|json_object))"
)
_MAY_BE_ABOUT_SCHEMAS = re.compile(r"response_format|schema|structured|grammar")
_MAY_BE_ABOUT_IMAGES = re.compile(r"image|vision|multi-?modal|content\W+must be a string")
_NO_IMAGES = re.compile(r"image input is not|not support (?:image|vision)|not a multi-?modal")
_NEEDS_TOOLS = re.compile(r"toolconfig|without `tools|must (?:define|specify) `?tools")


class Lesson(NamedTuple):
    changes: dict[str, Any]  # to the fields of a Dialect
    # The server said that it takes no such thing, from anyone. Otherwise the change is only worth
    # a try for this call.
    is_clear: bool = True


@dataclass(frozen=True)
class Dialect:
    """Starts with what most servers accept, and gives up each thing that this one refuses.

    The names of its fields are stored with each request.
    """

    # Ollama silently ignores `max_completion_tokens`, while OpenAI refuses `max_tokens` with an
    # error that we can learn from. So this is the one to start with.
    max_tokens_key: str = "max_tokens"
    reports_usage: bool = True
    takes_schema: bool = True
    takes_system: bool = True
    takes_images: bool = True
    takes_own_fields: bool = True
    reasons_with_tools: bool = True
    needs_signatures: bool = False
    needs_tools_with_calls: bool = False
    # By value, since a model may take one temperature and refuse another.
    refused_settings: frozenset[tuple[str, float]] = frozenset()

    def after(self, lesson: Lesson) -> "Dialect":
        return replace(self, **lesson.changes)

    @cached_property
    def peculiarities(self) -> dict[str, Any]:
        """The fields that differ from a plain dialect's."""
        values = ((it, getattr(self, it.name)) for it in fields(self))
        return {it.name: value for it, value in values if value != it.default}

    def body(self, model: str, request: ModelRequest) -> dict[str, Any]:
        keys = request.model
        body: dict[str, Any] = json.loads(keys.extra_body) if keys.extra_body else {}
        body |= {"model": model, "messages": self._messages(request), "stream": True}
        for key in (*_OPTIONAL_KEYS, "reasoning_effort"):
            value = getattr(keys, key)
            if value is not None and (key, value) not in self.refused_settings:
                body[key] = value
        if keys.max_output_tokens:
            body[self.max_tokens_key] = keys.max_output_tokens
        if request.stop:
            body["stop"] = request.stop
        if request.tools and (self.needs_tools_with_calls or not request.hides_tools):
            body |= self._tool_keys(request)
        else:
            body.pop("parallel_tool_calls", None)  # which OpenAI refuses without tools
        if self.reports_usage:
            body["stream_options"] = {"include_usage": True}
        if request.schema and self.takes_schema:
            closed = strict(request.schema)
            schema = {"name": "reply", "strict": bool(closed), "schema": closed or request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def lesson_in(self, request: ModelRequest, body: dict[str, Any], words: str) -> Lesson | None:
        """What to do differently, given the server's words on refusing `body`."""
        lessons = self._lessons(request, body, words)
        return next((lesson for lesson in lessons if self.after(lesson) != self), None)

    def _lessons(self, request: ModelRequest, body: dict[str, Any], words: str) -> Iterator[Lesson]:
        def refuses(key: str) -> bool:
            return bool(re.search(rf"{_UNWANTED}(?:{key})\b|\b(?:{key}){_IS_UNWANTED}", words))

        messages = body["messages"]
        if "stream_options" in words or "include_usage" in words:
            yield Lesson({"reports_usage": False}, refuses("stream_options|include_usage"))
        if "max_tokens" in body and "max_completion_tokens" in words and "support" in words:
            yield Lesson({"max_tokens_key": "max_completion_tokens"})
        if "tools" in body and "tools" in words and refuses("reasoning_effort"):
            yield Lesson({"reasons_with_tools": False})
        if "thought_signature" in words.replace(" ", "_") and "missing" in words:
            yield Lesson({"needs_signatures": True})
        if request.hides_tools and _NEEDS_TOOLS.search(words):
            yield Lesson({"needs_tools_with_calls": True})
        for key in _OPTIONAL_KEYS:
            value = getattr(request.model, key)
            if value is not None and refuses(key):
                yield Lesson({"refused_settings": self.refused_settings | {(key, value)}})
        if "response_format" in body and _MAY_BE_ABOUT_SCHEMAS.search(words):
            yield Lesson(
                {"takes_schema": False}, refuses("response_format|json_schema|structured outputs?")
            )
        has_images = any(isinstance(message["content"], list) for message in messages)
        if has_images and _MAY_BE_ABOUT_IMAGES.search(words):  # or only one of them is broken
            yield Lesson({"takes_images": False}, bool(_NO_IMAGES.search(words)))
        if messages[0]["role"] == "system" and _NO_SYSTEM_ROLE.search(words):
            yield Lesson({"takes_system": False})
        own_fields = {key for message in messages for key in message} - {*_STANDARD_KEYS}
        if any(refuses(re.escape(key)) or f"{key}: extra inputs" in words for key in own_fields):
            yield Lesson({"takes_own_fields": False})

    def _tool_keys(self, request: ModelRequest) -> dict[str, Any]:
        keys: dict[str, Any] = {"tools": request.tools}
        if choice := request.tool_choice:
            named = {"type": "function", "function": {"name": choice}}
            keys["tool_choice"] = choice if choice in TOOL_MODES else named
        if not self.reasons_with_tools:
            keys["reasoning_effort"] = "none"
        return keys

    def _messages(self, request: ModelRequest) -> Sequence[dict[str, Any]]:
        messages = [
            chat_json(message, with_images=self.takes_images) for message in request.messages
        ]
        if not self.takes_own_fields:
            messages = [{k: v for k, v in it.items() if k in _STANDARD_KEYS} for it in messages]
        if self.needs_signatures:
            for message in messages:
                if calls := message.get("tool_calls"):  # Gemini signs only a reply's first call
                    calls[0].setdefault("extra_content", _NO_SIGNATURE)
        if (
            not (request.model.system_role and self.takes_system)
            and messages[0]["role"] == "system"
        ):
            system, first, *rest = messages
            if isinstance(content := first["content"], list):
                return [
                    {**first, "content": [{"type": "text", "text": system["content"]}, *content]},
                    *rest,
                ]
            return [{**first, "content": f"{system['content']}\n\n{content}"}, *rest]
        return messages
