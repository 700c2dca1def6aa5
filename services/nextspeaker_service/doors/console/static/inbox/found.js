// Showing in a row the words that a search found, when they are not its first words.

import { call } from "../server/requests.js";

const MOST_HITS = 100;
const STEM_LENGTH = 4; // the server also finds a word with another ending
const [BEFORE, LENGTH] = [20, 160];

/** Gives each opening a `found`, if its conversation is among the best hits. */
export async function addWhatWasFound(openings, query, viewer, signal) {
  const { hits = [] } = await call("SearchMessages", { query, viewer, top_k: MOST_HITS }, signal);
  const stems = (query.match(/[\p{L}\p{N}]+/gu) ?? []).map((it) => [...it].slice(0, STEM_LENGTH).join(""));
  const word = new RegExp(`(?<![\\p{L}\\p{N}])(${stems.join("|")})`, "iu");
  for (const opening of openings.filter((it) => !word.test(it.text))) {
    const text = hits.find((it) => it.conversation_id === opening.id && word.test(it.message.text ?? ""))?.message.text;
    if (!text) continue;
    const start = Math.max(text.search(word) - BEFORE, 0);
    opening.found = `${start ? "…" : ""}${text.slice(start, start + LENGTH)}`;
  }
}
