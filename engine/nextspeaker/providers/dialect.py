"""The request body, and how one model's server wants it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from nextspeaker.memory.parts import chat_json
from nextspeaker.providers.calls import ModelRequest

_SAMPLING_KEYS = ("temperature", "top_p", "seed", "reasoning_effort")
_STANDARD_KEYS = ("role", "content", "tool_calls", "tool_call_id")
_NO_SYSTEM_ROLE = re.compile(
    r"system (?:role|messages?|prompts?) (?:is |are )?not|developer instruction is not"
    r"|not support 'system'|roles must alternate|only user and assistant"
)
_UNWANTED = re.compile(r"unsupported|not (?:supported|permitted|allowed)|extra_forbidden|unknown")


@dataclass(slots=True)
class Dialect:
    """Starts with what most servers accept, and gives up each thing that this one refuses."""

    # Ollama silently ignores `max_completion_tokens`, while OpenAI refuses `max_tokens` with an
    # error that we can learn from. So this is the one to start with.
    max_tokens_key: str = "max_tokens"
    reports_usage: bool = True
    takes_schema: bool = True
    takes_system: bool = True
    takes_own_fields: bool = True
    seen_to_cut: bool = False

    def body(self, model: str, request: ModelRequest) -> dict[str, Any]:
        body: dict[str, Any] = {"model": model, "messages": self._messages(request), "stream": True}
        for key in _SAMPLING_KEYS:
            if (value := getattr(request.model, key)) is not None:
                body[key] = value
        if request.model.max_output_tokens:
            body[self.max_tokens_key] = request.model.max_output_tokens
        if request.tools:
            body["tools"] = request.tools
            if not request.may_call_tools:
                body["tool_choice"] = "none"
        if self.reports_usage:
            body["stream_options"] = {"include_usage": True}
        if request.schema and self.takes_schema:
            schema = {"name": "reply", "strict": True, "schema": request.schema}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        return body

    def adapt(self, body: dict[str, Any], refusal: str) -> bool:
        """Learn from the server's refusal of `body`. True if the next body will differ."""
        messages = body["messages"]
        own_fields = {key for message in messages for key in message} - {*_STANDARD_KEYS}
        if "stream_options" in body and ("stream_options" in refusal or "include_usage" in refusal):
            self.reports_usage = False
        elif "max_tokens" in body and "max_completion_tokens" in refusal and "support" in refusal:
            self.max_tokens_key = "max_completion_tokens"
        elif "response_format" in body and any(
            word in refusal for word in ("response_format", "schema", "structured", "grammar")
        ):
            self.takes_schema = False
        elif messages[0]["role"] == "system" and _NO_SYSTEM_ROLE.search(refusal):
            self.takes_system = False
        elif any(key in refusal for key in own_fields) and _UNWANTED.search(refusal):
            self.takes_own_fields = False
        else:
            return False
        return True

    def _messages(self, request: ModelRequest) -> Sequence[dict[str, Any]]:
        messages = [chat_json(message) for message in request.messages]
        if not self.takes_own_fields:
            messages = [{k: v for k, v in it.items() if k in _STANDARD_KEYS} for it in messages]
        if not (request.model.system_role and self.takes_system):
            system, first, *rest = messages
            return [{**first, "content": f"{system['content']}\n\n{first['content']}"}, *rest]
        return messages
