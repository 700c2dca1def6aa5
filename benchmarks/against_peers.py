"""CPU for a turn of the game: our server beside the peers, in turn, and the median of several."""

import asyncio
import sys
from pathlib import Path
from statistics import median

from rig import Mock, game_graph, peer_milliseconds, serving

ROUNDS = 5
OURS = "nextspeaker: SQLite, gRPC"
PEERS = {
    "bare_aiohttp": "A bare aiohttp loop: no store",
    "bare_openai": "A bare openai loop: no store",
    "with_autogen_classic": "AutoGen 0.2: no store",
    "with_openai_agents": "OpenAI Agents: SQLite",
    "with_langgraph": "LangGraph: SQLite",
    "with_agent_framework": "Agent Framework: no store",
    "with_autogen": "AutoGen 0.7: no store",
    "with_ag2": "AG2: on disk",
}
# Conversations, turns, and the mock's milliseconds to the first chunk and between chunks.
LOADS = {"50 at once": (50, 20, 0, 0), "Paced": (20, 5, 300, 20)}


async def measure(mock: Mock, chart: Path) -> None:
    results: dict[str, dict[str, float]] = {}
    for load, shape in LOADS.items():
        medians = results[load] = await _medians(mock, *shape)
        for name, ms in medians.items():
            print(f"{load}, {name}: {ms:.2f} ms of CPU a turn ({ms / medians[OURS]:.1f}x ours)")
    await asyncio.to_thread(chart.write_text, _chart(results))


async def _medians(mock: Mock, conversations: int, turns: int, *pace: int) -> dict[str, float]:
    url, graph = mock.url(*pace), game_graph("game", turns, memory="full")
    samples: dict[str, list[float]] = {name: [] for name in [OURS, *PEERS.values()]}
    for number in range(1, ROUNDS + 1):
        print(f"round {number} of {ROUNDS}", file=sys.stderr)
        async with serving(url, graph) as server:
            calls = mock.calls
            samples[OURS].append(await server.milliseconds_a_turn("game", conversations))
            assert mock.calls - calls == conversations * turns, "a turn is one model call"
        for script, name in PEERS.items():
            samples[name].append(peer_milliseconds(script, url, conversations, turns))
    return {name: median(values) for name, values in samples.items()}


def _chart(results: dict[str, dict[str, float]]) -> str:
    scale, y, parts = 380 / max(max(it.values()) for it in results.values()), 0, []
    for load, medians in results.items():
        y += 30
        parts.append(f'<text x="12" y="{y}" font-weight="bold">{load}: ms of CPU a turn</text>')
        for name, ms in medians.items():
            y, fill = y + 24, "#2563eb" if name == OURS else "#9ca3af"
            parts += [
                f'<text x="12" y="{y}">{name}</text>',
                f'<rect x="215" y="{y - 13}" width="{ms * scale:.0f}" height="17" fill="{fill}"/>',
                f'<text x="{221 + ms * scale:.0f}" y="{y}">{ms:.1f}</text>',
            ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="650" height="{y + 18}" font-size="13"'
        ' font-family="Helvetica,Arial,sans-serif" fill="#1f2937">\n'
        '<rect width="100%" height="100%" fill="#fff"/>\n' + "\n".join(parts) + "\n</svg>\n"
    )
