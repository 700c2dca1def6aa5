"""`make bench-live`: how well the model at OPENAI_BASE_URL follows the engine's added text."""

import json
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from rig import HERE, scratch

SUITES = HERE / "suites"
SHARES = ("legal", "right", "clean")
_FEWEST_WORDS = 3
# The envelope's marks, a placeholder's brackets, quotes round the whole, or the prompt's own words.
_DEBRIS = re.compile(r'[«»‹›<>\[\]]|\A"|"\Z|NEXT|TERMINATE|(?i:next ?:|your turn|\Aexample\W*:)')


def main(names: list[str]) -> None:
    for name in names or sorted(it.name.split(".")[0] for it in SUITES.glob("*.test.yaml")):
        graph = yaml.safe_load((SUITES / f"{name}.yaml").read_text())
        _measure(name, name, graph)
        if without := _without_endings(graph):
            _measure(name, f"{name}, no END", without)


def _without_endings(graph: dict[str, Any]) -> dict[str, Any] | None:
    """The same graph with no edge from a model to END, if it has one."""
    edges = {
        name: [it for it in targets if it != "END" or "kind" in graph["speakers"][name]]
        for name, targets in graph["transitions"].items()
    }
    return None if edges == graph["transitions"] else graph | {"transitions": edges}


def _measure(suite: str, title: str, graph: dict[str, Any]) -> None:
    counts: Counter[str] = Counter()
    with scratch() as folder:
        (folder / f"{suite}.yaml").write_text(json.dumps(graph))
        tests = Path(shutil.copy(SUITES / f"{suite}.test.yaml", folder))
        cases = {it["name"]: it for it in yaml.safe_load(tests.read_text())["cases"]}
        for name, turns in _runs(tests):
            counts += _judged(turns, cases[name]["expect"], graph["speakers"])
    shares = (
        f"{it} {counts[it]}/{counts['labelled' if it == 'right' else 'turns']}" for it in SHARES
    )
    calls = counts["calls"] / counts["turns"]
    print(f"{title}: {', '.join(shares)}, {calls:.2f} calls a turn", flush=True)


def _runs(tests: Path) -> Iterator[tuple[str, list[dict[str, Any]]]]:
    command = [sys.executable, "-m", "nextspeaker_service", "test", str(tests), "--live", "--json"]
    ran = subprocess.run(command, capture_output=True, text=True, check=False)
    for line in map(json.loads, ran.stdout.splitlines()):
        for run in line.get("runs", ()):
            if run["paused"]:
                sys.exit(f"{line['name']} paused: {run['paused']}")
            yield line["name"], run["turns"]
    if ran.returncode > 1:  # 1 only says that a case went another way than its label
        sys.exit(ran.stderr or ran.stdout)


def _judged(
    turns: list[dict[str, Any]], expected: dict[str, Any], speakers: dict[str, Any]
) -> Counter[str]:
    """A turn is labelled for as long as the conversation has kept to the expected path."""
    counts: Counter[str] = Counter()
    path, said = [*expected["path"], expected["waiting"]], list[str]()
    for number, turn in enumerate(turns, 1):
        if "kind" not in speakers[turn["speaker"]]:
            is_legal = turn["decided_by"] == "hint" or turn["next"] == "END"
            is_labelled = [it["speaker"] for it in turns[:number]] == path[:-1][:number]
            counts.update(
                turns=1,
                calls=turn["usage"]["model_calls"],
                legal=is_legal,
                labelled=is_labelled,
                right=is_labelled and is_legal and turn["next"] == path[number],
                clean=_is_clean(turn["text"], said, speakers),
            )
        said.append(turn["text"])
    return counts


def _is_clean(text: str, said: list[str], speakers: dict[str, Any]) -> bool:
    """Whether it could be shown to a customer as it is. It may still be a poor answer."""
    label = rf"(?im)^\W*(?:{'|'.join(map(re.escape, speakers))})\W*:"
    has_words = len(re.findall(r"\w+", text)) >= _FEWEST_WORDS
    return (
        has_words and text not in said[-1:] and not (_DEBRIS.search(text) or re.search(label, text))
    )


if __name__ == "__main__":
    main(sys.argv[1:])
