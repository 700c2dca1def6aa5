"""The README, the tutorial and the how-to pages work as they are written."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.manual import DOCS, ROOT, WALKTHROUGHS, Reader, name_of, shows
from support.model_server import calls
from support.processes import missing

# What the model says on each page, for each speaker.
REPLIES = {
    "tutorial": {"clerk": ["Your kettle has a guarantee of two years [1].\nNEXT: customer"]},
    "how-to/support-desk": {
        "agent": [
            calls(("find_order", {"order": "77"})),
            calls(("refund", {"order": "77", "amount": 129})),
            "I have refunded 129 euros.",
        ]
    },
    "how-to/review-pipeline": {
        "writer": ["Our office is closed on Friday. We are back on Monday."] * 3,
        "style": ['{"text": "Clear and polite.", "ok": true}'] * 3,
        "facts": ['{"text": "It names the day.", "ok": true}'] * 3,
    },
    "how-to/answers-from-documents": {"guide": ["You have 28 days of paid holiday a year [1]."]},
    "how-to/group-chat": {
        "planner": ["Ostend by train: the sea for Ada, and no flight for Cy.\nNEXT: treasurer"],
        "treasurer": ["That is about 120 euros each."],
    },
}
PROGRAMS = {
    "tutorial": ["curl"],
    "how-to/review-pipeline": ["jq"],
    "how-to/another-language": ["curl", "node"],
    "how-to/production": ["openssl"],
}
DATABASE = "postgresql://nextspeaker@127.0.0.1/nextspeaker"


def prepare(page, model):
    for program in PROGRAMS.get(name_of(page), []):
        shutil.which(program) or missing(program)
    for speaker, replies in REPLIES.get(name_of(page), {}).items():
        model.will_as(speaker, *replies)
    model.synonyms["vacation"] = "holiday"
    return page.read_text()


def with_this_checkout():
    return os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}


@pytest.mark.parametrize("page", WALKTHROUGHS, ids=name_of)
async def test_a_reader_can_follow(page, model, tmp_path, request):
    text = prepare(page, model)
    if DATABASE in text:
        (cluster := request.getfixturevalue("cluster")).ensure_running()
        text = text.replace(DATABASE, cluster.new_database())
    await Reader(tmp_path, with_this_checkout()).follow(text)


def wheel(folder):
    pip = [sys.executable, "-m", "pip"]
    subprocess.run([*pip, "wheel", "--quiet", "--no-deps", "-w", folder, ROOT], check=True)
    return f"{next(folder.glob('*.whl'))}[console]"


def git_url(folder):
    """Of a new repository, so that it holds the files as they are now."""
    subprocess.run(["git", "init", "--quiet", "--bare", folder], check=True)
    git = ["git", f"--git-dir={folder}", "-c", "user.name=test", "-c", "user.email=test@localhost"]
    for command in (["add", "--all"], ["commit", "--quiet", "--message=Everything"]):
        subprocess.run([*git, "--work-tree=.", *command], cwd=ROOT, check=True)
    return f"nextspeaker[console] @ git+file://localhost{folder}"  # older pips need a host


@pytest.mark.install
@pytest.mark.timeout(600)
@pytest.mark.parametrize("source", [wheel, git_url])
async def test_the_tutorial_in_a_new_environment(source, model, tmp_path):
    text, clone = prepare(DOCS / "tutorial.md", model), "/path/to/nextspeaker[console]"
    assert clone in text
    text = text.replace(clone, source(tmp_path / "source"))
    text += '```sh\ntest "$(command -v nextspeaker)" = "$PWD/.venv/bin/nextspeaker"\n```\n'
    environment = with_this_checkout() | {"PYTHONPATH": ""}
    await Reader(tmp_path, environment, installs=True).follow(text)


@pytest.mark.parametrize(
    ("page", "complaint"),
    [
        ("```sh\nfalse\necho on\n```", "false"),
        ("```sh\nfalse | cat\n```", "false"),
        ("<!-- exits with 1 -->\n```sh\ntrue\n```", "true"),
        ("```python\nraise KeyError\n```", "KeyError"),
        ("```sh\necho one; echo two\n```\n```text\none\n```", "The page shows"),
        ("<!-- keeps running -->\n```sh\necho no such flag\n```", "no such flag"),
        ("```yaml\nspeakers: {}\n```", "Nothing checks"),
    ],
)
async def test_the_reader_notices_a_wrong_page(page, complaint, tmp_path):
    with pytest.raises(AssertionError, match=complaint):
        await Reader(tmp_path, with_this_checkout()).follow(page)


def test_only_ids_times_and_elided_text_may_differ():
    shown = "a1b2c3d4  waiting  2026-03-01 09:30:00\n… tokens"
    assert shows(shown, "0f0f0f0f waiting 2027-01-02 10:00:01\n15 tokens\n")
    assert not shows(shown, "0f0f0f0f ended 2027-01-02 10:00:01\n15 tokens\n")
