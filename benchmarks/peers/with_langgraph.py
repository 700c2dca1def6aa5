"""LangGraph, with a SQLite checkpoint written before each next step."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial
from pathlib import Path
from typing import Annotated, Any, TypedDict

import game
import harness
from langchain_core.messages import AIMessageChunk, HumanMessage, SystemMessage
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import END, START, StateGraph, add_messages
from langgraph.types import Command


class State(TypedDict):
    messages: Annotated[list[Any], add_messages]
    left: int


@asynccontextmanager
async def peer(url: str, folder: Path) -> AsyncIterator[harness.Converse]:
    model = ChatOpenAI(model="mock", base_url=url, streaming=True, use_responses_api=False)

    async def speak(name: str, prompt: SystemMessage, state: State) -> Command[Any]:
        reply = await model.ainvoke([prompt, *state["messages"]])
        reply.name, left = name, state["left"] - 1
        goto = game.route(name, reply.content) if left else END
        return Command(goto=goto, update={"messages": [reply], "left": left})

    async def converse(name: str, turns: int) -> AsyncIterator[str]:
        config = {"configurable": {"thread_id": name}, "recursion_limit": turns + 10}
        start = {"messages": [HumanMessage(game.TASK)], "left": turns}
        async for item, _ in graph.astream(
            start, config, stream_mode="messages", durability="sync"
        ):
            if isinstance(item, AIMessageChunk):
                yield item.content

    builder = StateGraph(State)
    for name in game.NAMES:
        node = partial(speak, name, SystemMessage(game.system_prompt(name)))
        builder.add_node(name, node, destinations=(*game.EDGES[name], END))
    builder.add_edge(START, game.FIRST)
    async with AsyncSqliteSaver.from_conn_string(str(folder / "checkpoints.db")) as saver:
        graph = builder.compile(checkpointer=saver)
        yield converse


harness.main(peer)
