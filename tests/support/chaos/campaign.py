"""Many rounds on both stores, and a table of them. `make chaos` runs this."""

import argparse
import faulthandler
import logging
import multiprocessing
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter, defaultdict
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path

import uvloop

from support.chaos.faults import KINDS
from support.chaos.rounds import play_round
from support.chaos.tally import exercised

ROUND_FAULTS = 100  # each round has a new store and is checked alone, so nothing grows


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=50, help="on each store")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=2, help="rounds at once")
    parser.add_argument("--store", choices=KINDS, action="append", help="by default, both")
    flags = parser.parse_args()
    stores, started, totals = flags.store or [*KINDS], time.monotonic(), defaultdict(Counter)
    with ProcessPoolExecutor(flags.jobs, multiprocessing.get_context("spawn")) as pool:
        rounds = [
            pool.submit(_play, store, min(ROUND_FAULTS, flags.faults - done), f"{flags.seed}-{n}")
            for n, done in enumerate(range(0, flags.faults, ROUND_FAULTS), 1)
            for store in stores
        ]
        try:
            for finished in as_completed(rounds):
                store, counts, line = finished.result()
                totals[store].update(counts)
                print(line, flush=True)
        finally:
            pool.shutdown(cancel_futures=True)
    print(f"\n{_table(totals, stores)}\n\nIt took {time.monotonic() - started:.0f} s.")
    sys.exit(any(counts["violations"] or counts["broken rounds"] for counts in totals.values()))


def _play(store, count, seed):
    """Gives the store, the rows of the table, and a line about the round."""
    faulthandler.enable()  # or a crash in a native library would end the run with no cause
    logging.getLogger("aiohttp.server").disabled = True  # the services complain of each reset
    folder = Path(tempfile.mkdtemp(prefix=f"nextspeaker-chaos-{store}-{seed}-"))
    started, name = time.monotonic(), f"{store}, round {seed}"
    try:
        record, faults, violations = uvloop.run(play_round(store, count, seed, folder))
    except Exception:  # the other rounds are still worth having
        (folder / "traceback.txt").write_text(traceback.format_exc())
        return store, {"broken rounds": 1}, f"{name}: BROKE OFF; see {folder}"
    counts = {f"fault: {kind.replace('_', ' ')}": faults[kind] for kind in KINDS[store]}
    counts |= {"faults": faults.total(), **exercised(record)}
    counts["violations"] = sum(map(len, violations.values()))
    line = f"{name}: {faults.total()} faults in {time.monotonic() - started:.0f} s"
    if violations:
        return store, counts, f"{line}; VIOLATED {', '.join(violations)}; see {folder}"
    shutil.rmtree(folder)
    return store, counts, line


def _table(totals, stores):
    names = dict.fromkeys(name for store in stores for name in totals[store])
    rows = [["", *stores]] + [
        [name, *(f"{totals[it][name]:,}" if name in totals[it] else "" for it in stores)]
        for name in sorted(names, key=lambda name: not name.startswith("fault:"))
    ]
    return "\n".join(f"{name:28}" + "".join(f"{it:>10}" for it in cells) for name, *cells in rows)
