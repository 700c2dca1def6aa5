"""A batch's peak memory should not grow with its rows."""

import asyncio
import json
import os
import subprocess
import sys
import time
from pathlib import Path

from rig import Mock, game_graph, scratch

SIZES = (1_000, 10_000)
TURNS = 2
TASK_WORDS = 100
AIM = 1.1
# It reports its own peak, since the one that `wait4` gives starts from the parent's size.
_WITH_PEAK = """
import atexit
from nextspeaker_service.cli.app import main
atexit.register(lambda: print(open("/proc/self/status").read()))
main()
"""


async def measure(mock: Mock) -> None:
    peaks = [await asyncio.to_thread(_measure_rows, mock, rows) for rows in SIZES]
    ratio = peaks[-1] / peaks[0]
    print(f"the larger batch's peak over the smaller's: {ratio:.2f}; the aim is under {AIM}")


def _measure_rows(mock: Mock, rows: int) -> float:
    with scratch() as folder:
        (folder / "game.yaml").write_text(game_graph("game", TURNS))
        with (folder / "in.jsonl").open("w") as file:
            for number in range(rows):
                task = f"Game {number}. " + "play " * TASK_WORDS
                print(json.dumps({"task": task, "labels": {"game": str(number)}}), file=file)
        calls = mock.calls
        first, again = _run(mock, folder), _run(mock, folder)
        assert mock.calls - calls == rows * TURNS
        with (folder / "out.jsonl").open() as file:
            assert [json.loads(line)["row"] for line in file] == list(range(1, rows + 1))
    print(
        f"{rows:,} rows: {first[0]:.0f} MB at the peak, in {first[1]:.0f} s; "
        f"run again with all done, {again[0]:.0f} MB, in {again[1]:.1f} s"
    )
    return first[0]


def _run(mock: Mock, folder: Path) -> tuple[float, float]:
    """`nextspeaker batch` with its default settings: its peak megabytes, and its seconds."""
    command = [sys.executable, "-c", _WITH_PEAK, "batch", "game.yaml", "in.jsonl"]
    environment = {**os.environ, "OPENAI_BASE_URL": mock.url(), "NEXTSPEAKER_MODEL": "mock"}
    environment |= {"OPENAI_API_KEY": "mock", "NEXTSPEAKER_STORE": str(folder / "store.db")}
    start = time.monotonic()
    done = subprocess.run(
        [*command, "--output", "out.jsonl"],
        cwd=folder,
        env=environment,
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 0, done.stderr
    return int(done.stdout.partition("VmHWM:")[2].split()[0]) / 1024, time.monotonic() - start
