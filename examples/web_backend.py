"""The engine inside an existing web back end. FastAPI takes the same `lifespan`.

NEXTSPEAKER_MODEL=gpt-4o-mini OPENAI_API_KEY=... uvicorn web_backend:app
curl -d 'Where is my order?' localhost:8000/users/ada/chat
"""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.routing import Route

from nextspeaker import Engine, Graph, Message, NextspeakerError, NotFoundError, UnavailableError

CHAT = Graph.chat("You answer a shop's customers, in two sentences at most.")


@asynccontextmanager
async def lifespan(_: Starlette) -> AsyncIterator[dict[str, Engine]]:
    # With several worker processes, give it a postgresql:// store.
    async with Engine("chats.db", graphs=[CHAT], recover=True) as engine:
        yield {"engine": engine}


def shown(message: Message) -> str:
    """A reply stops short if one of the staff takes over while it is written."""
    return f"{message.text} [interrupted]" if message.interrupted else message.text


async def chat(request: Request) -> JSONResponse:
    user = request.path_params["user"]  # in real life, from your own login
    text = (await request.body()).decode(errors="replace")
    answer = await request.state.engine.ask(CHAT, text, conversation_id=user, author=user)
    return JSONResponse({"answer": shown(answer)})


async def history(request: Request) -> JSONResponse:
    user = request.path_params["user"]
    try:
        messages = await request.state.engine.list_messages(user, viewer="user")
    except NotFoundError:
        messages = []
    return JSONResponse([{"from": it.author or it.speaker, "text": shown(it)} for it in messages])


def refused(_: Request, error: Exception) -> JSONResponse:
    return JSONResponse({"error": str(error)}, 503 if isinstance(error, UnavailableError) else 400)


app = Starlette(
    routes=[
        Route("/users/{user}/chat", chat, methods=["POST"]),
        Route("/users/{user}/chat", history),
    ],
    exception_handlers={NextspeakerError: refused},
    lifespan=lifespan,
)
