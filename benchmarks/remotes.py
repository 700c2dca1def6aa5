"""The server's CPU for a remote speaker's turn, beside a model's.

One server plays the game with each kind of player in turn, since the machine's speed drifts. They
say the same words at the same pace, and each is sent the whole history.
"""

from statistics import median

import game
from against_peers import LOADS
from rig import Mock, game_graph, running, serving

ROUNDS = 5
MODEL = "a model"


async def measure(mock: Mock) -> None:
    with running("mock_players.py") as ports:
        http_port, grpc_port = ports.split()
        for load, (conversations, turns, first, each) in LOADS.items():
            graphs = _graphs(turns, {"first": first, "each": each}, http_port, grpc_port)
            async with serving(mock.url(first, each), *graphs.values()) as server:
                for name in graphs:  # each transport is imported at its first turn
                    await server.milliseconds_a_turn(name, 1)
                rounds = [
                    {name: await server.milliseconds_a_turn(name, conversations) for name in graphs}
                    for _ in range(ROUNDS)
                ]
            for name in graphs:
                ms = median(it[name] for it in rounds)
                ratio = median(it[name] / it[MODEL] for it in rounds)
                print(f"{load}, {name}: {ms:.2f} ms of CPU a turn ({ratio:.2f}x a model's)")


def _graphs(turns: int, pace: dict[str, int], http_port: str, grpc_port: str) -> dict[str, str]:
    over_grpc = {"grpc": f"127.0.0.1:{grpc_port}"}
    remotes = {
        "HTTP": ({"url": f"http://127.0.0.1:{http_port}/"}, 0),
        "gRPC": (over_grpc, 0),
        "gRPC in 4 deltas": (over_grpc, 4),
        "gRPC in a delta for each word": (over_grpc, game.CHUNKS),
    }
    graphs = {MODEL: game_graph(MODEL, turns, memory="full")}
    for name, (address, deltas) in remotes.items():
        speakers = {it: {"kind": "remote", "memory": "full", **address} for it in game.NAMES}
        variables = {**pace, "deltas": deltas}
        graphs[name] = game_graph(name, turns, speakers=speakers, variables=variables)
    return graphs
