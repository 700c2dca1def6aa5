"""Engine's methods for documents, and its searches."""

from collections.abc import Mapping
from contextlib import aclosing
from functools import partial
from itertools import takewhile

from msgspec.structs import replace

from nextspeaker.api import arguments
from nextspeaker.api.engine_base import EngineBase
from nextspeaker.api.views import Page
from nextspeaker.authoring.graph import Graph
from nextspeaker.base.askers import asking_for
from nextspeaker.base.sizes import PageRoom, size_of
from nextspeaker.base.suggestions import suggest
from nextspeaker.base.text import byte_size, quoted, well_formed
from nextspeaker.conversation.passages import Passage
from nextspeaker.conversation.views import MessageHit
from nextspeaker.conversation.visibility import as_heard_by
from nextspeaker.errors import InvalidInputError, NotFoundError
from nextspeaker.knowledge.formats import known_media_type, likeliest_type
from nextspeaker.knowledge.library import LONGEST_ID, Upload
from nextspeaker.knowledge.searcher import Collections
from nextspeaker.search.hearing import Room, listener
from nextspeaker.search.index import Document, Messages


class KnowledgeMethods(EngineBase):
    async def put_document(
        self,
        collection: str,
        document_id: str,
        *,
        title: str = "",
        text: str = "",
        data: bytes = b"",
        media_type: str = "",
    ) -> Document:
        """Store `text`, or a file's `data`, in place of any document with this id.

        With no `media_type`, text is Markdown, and data is what the ending of `document_id` says.
        """
        collection, limits = (
            arguments.identifier("collection", collection),
            self._config.input_limits,
        )
        document_id = arguments.identifier("document_id", document_id, longest=LONGEST_ID)
        if not (isinstance(text, str) and isinstance(data, bytes)) or (text and data):
            message = "give a document either as `text`, a str, or as `data`, its bytes"
            raise InvalidInputError(message, "BAD_REQUEST")
        limits.check_size(quoted(document_id), len(data) or byte_size(text), "attachment_bytes")
        media_type = limits.checked_text("media_type", media_type) or likeliest_type(
            document_id, data
        )
        title = limits.checked_text("title", title)
        upload = Upload(document_id, data or well_formed(text), known_media_type(media_type), title)
        try:
            with asking_for(self._tenant):
                return await self._runtime.knowledge.library.put(self._tenant, collection, upload)
        except InvalidInputError as error:
            message = f"cannot read {quoted(document_id)}: {error}"
            raise InvalidInputError(message, error.reason, **error.details) from None

    async def delete_document(self, collection: str, document_id: str) -> None:
        document_id = arguments.identifier("document_id", document_id, longest=LONGEST_ID)
        [found] = (await self._collection(collection, "")).values()
        if not await self._runtime.store.index.delete_document(found, document_id):
            message = f"there is no document {quoted(document_id)} in {quoted(collection)}"
            raise NotFoundError(message, "DOCUMENT_NOT_FOUND", document_id=document_id)

    async def list_documents(
        self,
        collection: str = "",
        *,
        graph: Graph | str = "",
        page_size: int = 0,
        page_token: str = "",
    ) -> Page[Document]:
        """By collection and id. With no `collection`, all of the tenant's, or the graph's."""
        size, index = arguments.page_size(page_size), self._runtime.store.index
        kind = tuple[arguments.StoredText, arguments.StoredText]
        start = arguments.page_cursor("documents", page_token, ("", ""), kind)
        wanted = self._collection(collection, graph) if collection else self._collections(graph)
        found: list[Document] = []
        for name, one in sorted((await wanted).items()):
            if name >= start[0] and (room := size + 1 - len(found)):
                listed = await index.documents(one, start[1] if name == start[0] else "", room)
                found += (replace(document, collection=name) for document, _ in listed)
        fits = PageRoom(size).takes
        page = list(takewhile(lambda document: fits(size_of(document)), found))
        rest = [(it.collection, it.document_id) for it in found[len(page) :]]
        return Page(page, arguments.page_token("documents", rest[0]) if rest else "")

    async def search(
        self, collection: str, query: str, *, top_k: int = 0, graph: Graph | str = ""
    ) -> list[Passage]:
        """The passages that best answer `query`, best first.

        With a `graph`, the collection is the one that it declares, which may be a folder.
        """
        query = self._config.input_limits.checked_text("query", query)
        find = partial(self._collection, collection, graph)
        top_k = arguments.top_k(top_k)
        with asking_for(self._tenant):
            return await self._runtime.knowledge.searcher.passages(find, query, top_k)

    async def search_messages(
        self,
        query: str,
        *,
        labels: Mapping[str, str] | None = None,
        conversation_id: str = "",
        viewer: str = "",
        top_k: int = 0,
    ) -> list[MessageHit]:
        """The messages that best answer `query`, best first, of those that `viewer` hears."""
        query, top_k = (
            self._config.input_limits.checked_text("query", query),
            arguments.top_k(top_k),
        )
        viewer = arguments.identifier("viewer", viewer, optional=True)
        heard_by = listener(viewer)
        if conversation_id:  # a mistake in it or in the viewer is an error, and not an empty list
            state = await self._load(conversation_id)
            plan = await self._runtime.catalog.plan_of(state)
            if (name := arguments.viewer(plan, viewer)) in plan.speakers:
                heard_by = Room(plan, bool(state.parent_id)).listener(name)
        scope = Messages(
            tenant=self._tenant,
            labels=arguments.labels(labels),
            conversation_id=conversation_id,
            heard_by=(heard_by,) if viewer else (),
        )
        with asking_for(self._tenant):
            return await self._hits(scope, query, viewer, top_k)

    async def _hits(self, scope: Messages, query: str, viewer: str, top_k: int) -> list[MessageHit]:
        found, room = list[MessageHit](), PageRoom(top_k)
        async with aclosing(self._runtime.knowledge.searcher.messages(scope, query)) as hits:
            async for hit in hits:
                if heard := as_heard_by(viewer, hit.message):
                    if not room.takes(size_of(heard)):
                        break
                    found.append(replace(hit, message=heard))
                if len(found) == top_k:
                    break
        return found

    async def _collection(self, name: str, graph: Graph | str) -> Collections:
        """Empty if the graph declares it, and it has no document yet."""
        name, knowledge = arguments.identifier("collection", name), self._runtime.knowledge
        if graph:
            compiled = await self._graph(graph)
            if name in (known := compiled.plan.collections):
                return await knowledge.collections(
                    self._tenant, [name], compiled.plan, compiled.folder
                )
        elif found := await knowledge.collections(self._tenant, [name]):
            return found
        else:
            known = list(await self._collections(""))
        advice = suggest(name, known) if known else "there is none yet"
        message = f"unknown collection {quoted(name)}; {advice}"
        raise NotFoundError(message, "COLLECTION_NOT_FOUND", collection=name)

    async def _collections(self, graph: Graph | str) -> Collections:
        if not graph:
            return {it.name: it for it in await self._runtime.store.index.collections(self._tenant)}
        compiled = await self._graph(graph)
        plan, knowledge = compiled.plan, self._runtime.knowledge
        return await knowledge.collections(self._tenant, plan.collections, plan, compiled.folder)
