// A message, with all that goes under it. It may be stored, held for later, or still being written.

import { download } from "../../server/files.js";
import { useAction } from "../../server/hooks.js";
import { Button, Problem } from "../../ui/controls.js";
import { costOf, counted, listed, sizeOf, Time, tokensOf } from "../../ui/formats.js";
import { classes, html } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { Markdown, PlainText } from "../../ui/markdown.js";
import { Values } from "../../ui/values.js";
import { Sources } from "./sources.js";

const HELD = { post_queued: "queued", member_replied: "waits for the others" };

export function Message({ entry, reader }) {
  const { kind, body: message } = entry;
  const { speaker, author, role, audience, sources, attachments, variables } = message;
  const isByPerson = role === "ROLE_HUMAN";
  const isByColleague = isByPerson && speaker !== reader.firstSeat; // the first seat is as a rule the customer's
  const isLive = kind === "delta"; // a screen reader is given the finished message
  const look = `is-${isByPerson ? "human" : (reader.kinds.get(speaker) ?? "script")}`;
  const { text, fields } = contentOf(message);
  return html`
    <article class=${classes("message", look, isByColleague && "by-colleague", isLive && "live", kind in HELD && "pending", audience && "private")}
      inert=${isLive}>
      <span class="avatar" aria-hidden="true">${[...(author ?? speaker)][0].toUpperCase()}</span>
      <header>
        ${author && html`<strong class="author">${author}</strong>`}
        <strong class="speaker">${speaker}</strong>
        ${audience && html`<span class="audience"><${Icon} name="lock" />only to ${listed(audience)}</span>`}
        <span class="quiet marks">${marksOf(entry, reader).join(" · ")}</span>
        ${!isLive && html`<${Time} value=${entry.time} />`}
        ${kind === "message" && html`<${TurnActions} entry=${entry} reader=${reader} />`}
      </header>
      <div class="bubble">
        ${text && html`<${isByPerson ? PlainText : Markdown} text=${text} />`}
        ${fields && html`<div class="data"><${Values} values=${fields} /></div>`}
        ${!(text || fields || attachments) && html`<p class="quiet">Nothing was said.</p>`}
        <${Attachments} files=${attachments} message=${message} reader=${reader} />
        ${sources && html`<${Sources} sources=${sources} passages=${reader.isAsCustomer ? [] : entry.passages} />`}
        ${!reader.isAsCustomer && html`<${VariablesSet} values=${variables} />`}
      </div>
    </article>`;
}

/** A typed reply's text is its field `text`. With no such field it is the data again, as JSON. */
function contentOf({ text = "", data }) {
  const fields = Object.entries(data ?? {}).filter(([name, value]) => name !== "text" || value !== text);
  if (!fields.length) return { text };
  return { text: isJsonOf(text, data) ? "" : text, fields: Object.fromEntries(fields) };
}

function isJsonOf(text, data) {
  try {
    return String(Object.keys(JSON.parse(text)).sort()) === String(Object.keys(data).sort());
  } catch {
    return false;
  }
}

function marksOf({ kind, body: { turn, interrupted, truncated, warning, audience }, usage }, reader) {
  const showsUsage = !reader.isAsCustomer && tokensOf(usage) > 0;
  return [
    HELD[kind] ?? (turn ? `turn ${turn}` : audience ? "note" : "out of turn"),
    interrupted ? "interrupted" : truncated && "cut off",
    warning,
    showsUsage && counted(tokensOf(usage), "token"),
    showsUsage && usage.cost > 0 && `cost ${costOf(usage)}`,
  ].filter(Boolean);
}

function TurnActions({ entry: { body, forkSeq }, reader: { kinds, showPrompt, fork } }) {
  const isByModel = body.turn && body.role !== "ROLE_HUMAN" && (kinds.get(body.speaker) ?? "llm") === "llm";
  return html`
    <span class="actions">
      ${showPrompt && isByModel && html`
        <${Button} class="link" title="What the model was sent" onClick=${() => showPrompt(body.turn)}>Prompt<//>`}
      ${fork && forkSeq && html`
        <${Button} class="link" title="Make a paused copy, up to this turn" onClick=${() => fork(forkSeq)}>Fork<//>`}
    </span>`;
}

export function VariablesSet({ values }) {
  const set = Object.entries(values ?? {}).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
  return set.length > 0 && html`<p class="quiet">Set ${set.sort().join(", ")}</p>`;
}

export const Attachments = ({ files, message, reader: { id, viewerOf } }) =>
  files && html`
    <div class="row">${files.map((file) => html`<${Attachment} id=${id} viewer=${viewerOf(message)} file=${file} />`)}</div>`;

function Attachment({ id, viewer, file }) {
  const action = useAction();
  return html`
    <${Button} class="attachment" title="Download" onClick=${() => action.run(() => download(id, viewer, file))}>
      <${Icon} name="file" />${file.name} <span class="quiet">${sizeOf(file.size)}</span>
    <//>
    <${Problem} error=${action.error} />`;
}
