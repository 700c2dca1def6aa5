// The passages that a model was shown, and those that its reply cites.

import { html } from "../../ui/html.js";
import { PlainText } from "../../ui/markdown.js";

/** A source opens to the words that the model saw, if the reader may see its turn's `passages`. */
export const Sources = ({ sources, passages = [], label = "Sources" }) => html`
  <ul class="sources" aria-label=${label}>
    ${sources.map((source) => html`<li><${Source} source=${source} text=${passages[source.number - 1]?.text} /></li>`)}
  </ul>`;

export const Passages = ({ passages }) =>
  html`<${Sources} sources=${passages.map((it, at) => ({ ...it, number: at + 1 }))} passages=${passages} label="Passages" />`;

function Source({ source: { number, title, location, document_id }, text }) {
  const name = `[${number}] ${[...new Set([title, location, document_id])].filter(Boolean).join(" · ")}`;
  if (!text) return name;
  return html`<details><summary>${name}</summary><blockquote><${PlainText} text=${text} /></blockquote></details>`;
}
