"""Labels, searches and sources in the transcript, `export`, `stats`, `draw` and `replay`."""

import json
from pathlib import Path

import pytest

from nextspeaker import Engine
from support.conversations import human, yaml_of
from support.model_server import calls
from support.processes import nextspeaker

BOT = {"knowledge": "help", "tools": "t", "memory": {"recall": {"by": "who"}}}
KEYS = {"knowledge": {"help": {}}, "tools": {"t": "os:getpid"}}


def write_graph(bot=BOT, **keys):
    speakers = {"me": human(), "bot": bot, "boss": human()}
    edges = {"me": "bot", "bot": ["me", "boss"]}
    Path("g.yaml").write_text(yaml_of(speakers, transitions=edges, **KEYS | keys))


@pytest.fixture
async def ran(model):
    """Two conversations with one customer. Gives the second's id, and what `run` printed."""
    model.will("Soon. NEXT: me", calls(("t", {})), "A week [1]. NEXT: boss")
    async with Engine() as engine:
        await engine.put_document("help", "post.md", title="[b]*Post*", text="A parcel: one week.")
    write_graph()
    for text in ("A parcel is late.", "My parcel?"):
        result = await nextspeaker("run", "g.yaml", "--label", "who=<Ada>", stdin=f"{text}\n")
    return result.out.split("\n")[0].split()[-1], result.out


async def test_the_transcript(ran):
    conversation_id, live = ran
    for out in (live, (await nextspeaker("show", conversation_id)).out):
        lines = [line for line in out.splitlines() if line and not line.startswith("⚙")]
        assert lines[1:8] == [
            "labels who=<Ada>",
            "me",
            "  My parcel?",
            "bot",
            "⌕ found 1 passage in help, and recalled 2 messages",
            "  A week [1].",
            "source [1] [b]*Post* > line 1 (help: post.md)",
        ]


async def test_exports(ran):
    markdown = (await nextspeaker("export", ran[0])).out.splitlines()
    assert r"Labels: who=\<Ada\>" in markdown
    assert "*bot searched, and found 1 passage in help, and recalled 2 messages.*" in markdown
    assert r"Source: \[1\] \[b\]\*Post\* \> line 1 (help: post.md)" in markdown
    last = (await nextspeaker("export", ran[0], "--format", "jsonl")).out.splitlines()[-1]
    assert [(it["number"], it["document_id"]) for it in json.loads(last)["sources"]] == [
        (1, "post.md")
    ]


async def test_stats_and_drawings_count_searches(ran):
    report = json.loads((await nextspeaker("stats", "--json")).out)
    counts = {it["speaker"]: (it["searches"], it["recalled"]) for it in report["speakers"]}
    assert counts == {"me": (0, 0), "bot": (2, 2), "boss": (0, 0)}
    assert report["collections"] == [
        {"speaker": "bot", "collection": "help", "passages": 2, "cited": 1}
    ]
    assert "SPEAKER  COLLECTION  PASSAGES  CITED" in (await nextspeaker("stats")).out
    drawing = (await nextspeaker("draw", "--conversation", ran[0])).out
    assert 'n1 -.->|"searches ×1"| s0' in drawing
    assert 's0[("help")]' in drawing


async def test_replay_passes_over_searches_and_still_finds_a_difference(ran):
    for bot in (BOT, {"tools": "t"}):
        write_graph(bot)
        same = await nextspeaker("replay", "g.yaml")
        assert (same.code, same.out) == (0, "0 of 2 conversations on 'test' would differ.\n")
    write_graph(forbidden={"bot": "boss"})
    found = json.loads((await nextspeaker("replay", "g.yaml", "--json")).out)
    assert (found["conversation_id"], found["turn"], found["was"]) == (
        ran[0],
        2,
        "hands off to boss",
    )


async def test_a_summary_after_a_search_is_under_the_same_heading_and_no_difference(model):
    model.otherwise = lambda body: "Mm. NEXT: me"
    write_graph({**BOT, "memory": {"kind": "summary", "max_tokens": 30}})
    result = await nextspeaker("run", "g.yaml", stdin=f"{'Parcel ' * 20}\n" * 3)
    assert "\nbot\n⌕ found nothing\nsummarized up to event" in result.out
    assert result.out.count("\nbot\n") == 3
    assert (await nextspeaker("replay", "g.yaml")).out.startswith("0 of 1 ")
