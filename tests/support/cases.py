"""Running test files in this process."""

from pathlib import Path

import yaml

from nextspeaker.api.hosting import ConfigFile
from nextspeaker.api.hosting.testing import CaseRunner, load_suite
from nextspeaker.base.input_limits import DEFAULT_LIMITS


def write(name, keys):
    Path(name).write_text(keys if isinstance(keys, str) else yaml.safe_dump(keys, sort_keys=False))


async def run_file(path="desk.test.yaml", *, live=False, config=None):
    """The run of its first case."""
    suite = load_suite(path, DEFAULT_LIMITS)
    return await CaseRunner(ConfigFile(config), live=live).run(suite.graph, suite.cases[0])


async def run_case(graph, case, **options):
    """`case` is the YAML of one case's keys, which start on line 3."""
    write("desk.yaml", graph)
    lines = "".join(f"    {line.strip()}\n" for line in case.strip().splitlines())
    write("desk.test.yaml", f"cases:\n  - name: it\n{lines}")
    return await run_file(**options)


async def passes(graph, case, **options):
    run = await run_case(graph, case, **options)
    assert (run.passed, run.failures) == (True, []), run.failures
    return run


async def failures(graph, case, **options):
    run = await run_case(graph, case, **options)
    assert not run.passed
    return [(it.line, it.message) for it in run.failures]
