"""This checkout beside the last release. They take turns, since the machine's speed drifts."""

from contextlib import AsyncExitStack
from statistics import median

from against_peers import LOADS
from rig import Mock, game_graph, scratch, serving
from scaling import command

from support.releases import GRAPHS, unpack_release

ROUNDS = 15
COMMANDS = {
    "--help": ["--help"],
    "check": ["check", str(GRAPHS / "desk.yaml")],
}


async def measure(mock: Mock) -> None:
    with scratch() as folder:
        versions = ["", unpack_release(folder)]
        for load, (conversations, turns, *pace) in LOADS.items():
            url, graph = mock.url(*pace), game_graph("game", turns, memory="full")
            async with AsyncExitStack() as stack:
                servers = [
                    await stack.enter_async_context(serving(url, graph, code=code))
                    for code in versions
                ]
                rounds = [
                    [await it.milliseconds_a_turn("game", conversations) for it in servers]
                    for _ in range(ROUNDS)
                ]
            _report(f"{load}, ms of CPU a turn", rounds)
        for name, args in COMMANDS.items():
            rounds = [[command(*args, code=code)[0] for code in versions] for _ in range(ROUNDS)]
            _report(f"{name}, seconds of CPU", rounds)


def _report(what: str, rounds: list[list[float]]) -> None:
    ours, theirs = map(median, zip(*rounds, strict=True))
    ratio = median(now / then for now, then in rounds)
    print(f"{what}: {ours:.2f}, beside the release's {theirs:.2f}; median ratio {ratio:.2f}")
