"""What particular model servers refuse, in their own words."""

from itertools import pairwise

from nextspeaker.base import tokens
from support.model_server import Refusal


def mistral(body):
    def extra(*place):
        detail = {"type": "extra_forbidden", "loc": ["body", *place]}
        return Refusal(422, {"message": {"detail": [detail]}})

    messages = body["messages"]
    for message in messages:
        for key in message.keys() - {"role", "content", "tool_calls", "tool_call_id"}:
            return extra("messages", key)
        if not (message["content"] or "").strip() and not message.get("tool_calls"):
            return Refusal(400, "Assistant message must have either content or tool_calls")
        for call in message.get("tool_calls", ()):
            if not (len(call["id"]) == 9 and call["id"].isalnum()):
                return Refusal(400, "Tool call id must be a-z, A-Z, 0-9, with a length of 9.")
    if ("tool", "user") in pairwise(message["role"] for message in messages):
        return Refusal(400, "Unexpected role 'user' after role 'tool'")
    if messages[-1]["role"] == "assistant":
        return Refusal(400, "Expected last role User or Tool for serving but got assistant")
    return extra("max_completion_tokens") if "max_completion_tokens" in body else None


def gemma_2(body):
    roles = [message["role"] for message in body["messages"]]
    if "system" in roles:
        return Refusal(400, "System role not supported")
    if any((role == "user") != (index % 2 == 0) for index, role in enumerate(roles)):
        return Refusal(400, "Conversation roles must alternate user/assistant/user/assistant/...")
    return None


def openai_reasoning_model(body):
    words = "Unsupported parameter: 'max_tokens' is not supported with this model. "
    return (
        Refusal(400, words + "Use 'max_completion_tokens' instead.")
        if "max_tokens" in body
        else None
    )


def deepseek(body):
    words = "The `reasoning_content` in the thinking mode must be passed back to the API."
    lacking = any("tool_calls" in it and "reasoning_content" not in it for it in body["messages"])
    return Refusal(400, words) if lacking else None


def groq(body):
    has_it = any("reasoning_content" in message for message in body["messages"])
    return Refusal(400, "property 'reasoning_content' is unsupported") if has_it else None


def no_stream_options(body):
    return Refusal(400, "Unknown parameter: stream_options") if "stream_options" in body else None


def prompt_tokens(body):
    return sum(tokens.count(message["content"] or "") for message in body["messages"])


OVERFLOWS = {
    "openai": {"code": "context_length_exceeded", "message": "Input tokens exceed the limit."},
    "llama.cpp": {
        "type": "exceed_context_size_error",
        "message": "try increasing it",
        "n_ctx": 512,
    },
    "vllm": {"message": "This model's maximum context length is 512 tokens. However, you..."},
    "mistral": {"message": "too large for model with 512 maximum context length"},
    "gemini": {"message": "The input token count exceeds the maximum number of tokens allowed"},
    "lm studio": {
        "message": "Trying to keep the first 900 tokens when context the overflows. However, the "
        "model is loaded with context length of only 512 tokens, which is not enough."
    },
    "lm studio, later": {"message": "Reached context length of 512 tokens, but this model cannot"},
}


def context_of_512(server):
    return lambda body: Refusal(400, OVERFLOWS[server]) if prompt_tokens(body) > 512 else None


def bedrock(body):
    words = "The toolConfig field must be defined when using toolUse and toolResult content blocks."
    has_calls = any("tool_calls" in message for message in body["messages"])
    return Refusal(400, words) if has_calls and "tools" not in body else None


def no_reasoning_with_tools(body):
    words = (
        "Function tools with reasoning_effort are not supported for this model in "
        "/v1/chat/completions. To use function tools, set reasoning_effort to 'none'."
    )
    return (
        Refusal(400, words) if "tools" in body and body.get("reasoning_effort") != "none" else None
    )


def fixed_sampling(body):
    if body.get("temperature", 1) != 1:
        return Refusal(
            400, "Unsupported value: 'temperature' does not support that with this model."
        )
    return Refusal(400, 'Unknown name "seed": Cannot find field.') if "seed" in body else None


def gemini_3(body):
    for calls in filter(None, (message.get("tool_calls") for message in body["messages"])):
        if not calls[0].get("extra_content", {}).get("google", {}).get("thought_signature"):
            return Refusal(
                400, "Function call is missing a thought_signature in functionCall parts."
            )
    return None
