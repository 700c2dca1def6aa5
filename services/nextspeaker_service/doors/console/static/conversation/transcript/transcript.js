// What was said, as it is said. Only the rows near the reader's place are drawn, however many there are.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { useAction } from "../../server/hooks.js";
import { call } from "../../server/requests.js";
import { useCaller } from "../../shell/caller.js";
import { go, linkToRelative, useAddress } from "../../tab/address.js";
import { useStored } from "../../tab/storage.js";
import { Problem } from "../../ui/controls.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { Entry } from "./entries.js";
import { PlaceKeeper } from "./place.js";
import { PromptDialog } from "./prompt.js";

const DRAWN = 250; // entries
const DRAWN_ABOVE = 80;
const STEP = 40; // the drawn part moves by so many at once, and not with every row that is scrolled past

export function Transcript({ id, log, viewer, cast }) {
  const [promptTurn, showPrompt] = useState(0);
  const forking = useAction();
  const reader = useReader({ id, viewer, cast, showPrompt, forking });
  const { box, place, keeper } = usePlace(`place ${JSON.stringify([id, viewer])}`);

  const { settled, unsettled } = log.order;
  const found = place ? settled.findLastIndex((it) => it.seq === place.seq) : -1;
  const first = Math.max(Math.floor(((found < 0 ? settled.length : found) - DRAWN_ABOVE) / STEP) * STEP, 0);
  const hasLater = first + DRAWN < settled.length;
  const rows = [...rowsOf(settled.slice(first, first + DRAWN), true), ...(hasLater ? [] : rowsOf(unsettled, false))];
  const stopSeeking = () => keeper.current.stopSeeking();

  return html`
    <div class="transcript-frame">
      <div class="transcript" ref=${box} role="log" tabindex="0" aria-label="Transcript" data-has-later=${hasLater}
        onScroll=${() => keeper.current.settle()} onWheel=${stopSeeking} onPointerDown=${stopSeeking} onKeyDown=${stopSeeking}>
        ${rows.map(({ key, seq, entries }) => html`
          <div key=${key} data-seq=${seq} class=${entries[0].body.group ? "parallel" : ""}>
            ${entries.map((it) => html`<${Entry} key=${keyOf(it)} entry=${it} revision=${it.revision} reader=${reader} />`)}
          </div>`)}
        ${!rows.length && log.lastSeq > 0 && html`<p class="empty">Nothing has been said yet.</p>`}
      </div>
      <div class="row jumps">
        <${Problem} error=${forking.error} />
        ${place && first > 0 && html`
          <button onClick=${() => keeper.current.goTo({ seq: settled[0].seq, past: 0 })}>Go to the start</button>`}
        ${place && html`<button onClick=${() => keeper.current.goTo(null)}><${Icon} name="down" />Go to the latest</button>`}
      </div>
      ${promptTurn > 0 && html`<${PromptDialog} id=${id} turn=${promptTurn} onClose=${() => showPrompt(0)} />`}
    </div>`;
}

/** One event may make several entries. */
const keyOf = ({ seq, kind, body }) => (seq ? `${seq} ${kind} ${body.id ?? ""}` : `preview ${body.speaker}`);

/** The replies of one group's turn share a row. Only a settled row can be someone's place. */
function rowsOf(entries, areSettled) {
  const rows = [];
  for (const entry of entries) {
    const above = rows.at(-1)?.entries[0].body;
    if (entry.body.group && above?.group && above.turn === entry.body.turn) rows.at(-1).entries.push(entry);
    else rows.push({ key: keyOf(entry), seq: areSettled ? entry.seq : null, entries: [entry] });
  }
  return rows;
}

/** What every entry needs to know. It stays the same object, so that entries are not drawn again. */
function useReader({ id, viewer, cast, showPrompt, forking }) {
  const { may, author } = useCaller();
  const { query } = useAddress(); // which the entries' links repeat
  return useMemo(() => {
    const kinds = new Map(cast.speakers.map((it) => [it.name, it.kind]));
    const fork = (after_seq) => forking.run(async (request_id) => {
      go(linkToRelative((await call("ForkConversation", { conversation_id: id, after_seq, request_id })).id));
    }, after_seq);
    return {
      id,
      viewer,
      kinds,
      firstSeat: cast.first_seat,
      /** A file is fetched as one viewer, who must have heard its message. */
      viewerOf: ({ speaker, audience } = {}) =>
        viewer || (author ? cast.viewers.find((it) => it && (!audience || it === speaker || audience.includes(it))) : ""),
      // A key that asks for a seat's view is sent more than that person's own token would be.
      isAsCustomer: !author && Boolean(query.viewer) && kinds.get(viewer) === "human",
      showPrompt: may.see_prompts && showPrompt,
      fork: may.fork && fork,
    };
  }, [cast, query]);
}

function usePlace(key) {
  const [{ place }, change] = useStored(key, { place: null });
  const [box, keeper] = [useRef(), useRef()];
  useLayoutEffect(() => {
    let last = JSON.stringify(place);
    const remember = (now) => last !== (last = JSON.stringify(now)) && change({ place: now });
    keeper.current = new PlaceKeeper(box.current, place, remember);
    const resizing = new ResizeObserver(() => keeper.current.settle());
    resizing.observe(box.current);
    return () => resizing.disconnect();
  }, []);
  useLayoutEffect(() => keeper.current.settle());
  return { box, place, keeper };
}
