"""Documents that are put through the API, and searches of them by words."""

import asyncio

import pytest

from nextspeaker import Engine, InvalidInputError, NotFoundError
from support.files import pdf
from support.stores import on_both_stores, tables_with_rows

pytestmark = on_both_stores

REFUNDS = """# Refunds

Any parcel can be sent back.

## Timing

Money reaches your card within five working days.
"""


async def found(engine, query, collection="help", **options):
    return [it.document_id for it in await engine.search(collection, query, **options)]


async def fill(engine, **texts):
    for document_id, text in texts.items():
        await engine.put_document("help", document_id, text=text)


async def test_a_question_finds_the_passage_that_answers_it(engine):
    document = await engine.put_document("help", "refunds", text=REFUNDS)
    await fill(engine, hours="We open at nine.", cards="We take any card.")
    assert (document.title, document.passages, document.size) == ("Refunds", 2, len(REFUNDS))
    best, other = await engine.search("help", "When will the money reach my card?")
    assert (best.document_id, best.title, best.location) == ("refunds", "Refunds", "Timing")
    assert (best.collection, best.text) == ("help", REFUNDS.splitlines()[-1])
    assert other.document_id == "cards"
    assert best.score > other.score > 0
    assert await found(engine, "card", top_k=1) == ["cards"]


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("退款要多久", "chinese"),
        ("猫", "japanese"),
        ("creme brulee", "french"),
        ("CRÈME", "french"),
        ("cre\u0300me", "french"),
        ("lodz", "polish"),
        ("ВОЗВРАТ", "russian"),
        ("वापसी", "hindi"),
        ("ｓｈｉｐｐｅｄ", "english"),
    ],
)
async def test_other_scripts_and_accents_are_found(engine, query, expected):
    await fill(
        engine,
        chinese="我们会在五个工作日内完成退款。",
        japanese="猫の餌を販売しています。",
        french="La crème brûlée est fraîche.",
        polish="Magazyn: Łódź.",
        russian="Возврат товара.",
        hindi="पैसे की वापसी",
        english="Shipping is free.",
    )
    assert await found(engine, query) == [expected]


async def test_among_thousands_with_each_word_the_one_with_both_is_found(engine):
    await fill(engine, both="zebra lion")
    await fill(engine, zebras="## x\nzebra\n" * 3000, lions="## x\nlion\n" * 3100)
    assert await found(engine, "lion zebra", top_k=1) == ["both"]


async def test_any_query_is_only_text(engine):
    await fill(engine, one="zebra", other="lion")
    for query in [
        '"zebra',
        "zebra*",
        "NOT zebra",
        "terms:zebra",
        "!zebra & (",
        "zebra\0'\\;--%s :x",
    ]:
        assert await found(engine, query) == ["one"], query
    for query in ["", " ", "*", '"', "\ud800", "zeb*", "_", "1_zebr", "😀"]:
        assert await found(engine, query) == [], query
    assert await found(engine, "hay " * 200_000 + "zebra?") == ["one"]


async def test_a_document_is_replaced_whole_and_deleted_whole(engine, store):
    await fill(engine, page="zebra")
    before = await engine.list_documents("help")
    await fill(engine, page="zebra")
    assert await engine.list_documents("help") == before
    await fill(engine, page="lion")
    assert (await found(engine, "zebra"), await found(engine, "lion")) == ([], ["page"])
    await engine.delete_document("help", "page")
    assert await found(engine, "lion") == await engine.list_documents("help") == []
    assert set(tables_with_rows(store)) - {"unswept"} == {"collections"}
    with pytest.raises(NotFoundError, match="no document 'page' in 'help'"):
        await engine.delete_document("help", "page")


async def test_a_search_finds_a_document_that_is_being_replaced(engine):
    await fill(engine, page="zebra 0")
    writers = asyncio.gather(*(fill(engine, page=f"zebra {number}") for number in range(1, 3)))
    while not writers.done():
        assert await found(engine, "zebra") == ["page"]
    await writers
    assert len(await engine.list_documents()) == 1


async def test_tenants_and_collections_do_not_affect_each_other(engine):
    await fill(engine, one="zebra lion", two="lion", three="zebra zebra")
    before = await engine.search("help", "zebra lion")
    other = engine.for_tenant("other")
    with pytest.raises(NotFoundError, match="there is none yet"):
        await other.search("help", "zebra")
    await fill(other, theirs="zebra")
    await engine.put_document("notes", "note", text="zebra")
    assert await engine.search("help", "zebra lion") == before
    assert await found(other, "zebra") == ["theirs"]
    with pytest.raises(NotFoundError, match="did you mean 'help'"):
        await engine.search("hlep", "zebra")


async def test_documents_are_listed_in_pages_across_collections(engine):
    places = [(name, key) for name in ("a", "b") for key in ("Z", "a/1", "é")]
    for name, key in reversed(places):
        await engine.put_document(name, key, text="text")
    listed, token = [], ""
    for _ in range(3):
        page = await engine.list_documents(page_size=2, page_token=token)
        listed, token = (
            listed + [(it.collection, it.document_id) for it in page],
            page.next_page_token,
        )
    assert (listed, token) == (places, "")


async def test_a_files_ending_or_media_type_says_how_it_is_read(engine):
    page = b"<title>Hours</title><script>zebra</script><p>We open at nine."
    by_ending = await engine.put_document("help", "a.HTML", data=page)
    titled = await engine.put_document(
        "help", "b", data=page, media_type="text/html", title="Times"
    )
    assert [(it.media_type, it.title) for it in (by_ending, titled)] == [
        ("text/html", "Hours"),
        ("text/html", "Times"),
    ]
    assert await found(engine, "zebra") == []
    assert sorted(await found(engine, "hours")) == ["a.HTML", "b"]


async def test_text_is_not_taken_for_the_file_that_it_came_from(engine):
    for name in ("manual.pdf", "page.html"):
        await engine.put_document("help", name, text="Use List<String>.")
    assert [it.text for it in await engine.search("help", "string")] == ["Use List<String>."] * 2
    assert (
        await engine.put_document("help", "a", data=pdf("Hello"))
    ).media_type == "application/pdf"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "cannot read 'page'"),
        ({"data": b"%PDF-1.4 torn", "media_type": "application/pdf"}, "cannot read 'page'"),
        ({"text": "a", "data": b"b"}, "either as `text`"),
        ({"data": "not bytes"}, "either as `text`"),
        ({"text": "a", "media_type": "image/png"}, "text/markdown"),
        ({"text": "a", "media_type": 5}, "media_type must be text"),
        ({"text": "a" * 101}, "input_limits.attachment_bytes is 100"),
    ],
)
async def test_a_refused_document_leaves_the_old_one(store, arguments, cause):
    async with Engine(store, config={"input_limits": {"attachment_bytes": 100}}) as engine:
        await fill(engine, page="zebra")
        with pytest.raises(InvalidInputError, match=cause):
            await engine.put_document("help", "page", **arguments)
        assert await found(engine, "zebra") == ["page"]
