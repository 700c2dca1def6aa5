// Drawing one entry of a transcript. `reader` says who is reading, and what they can do with a turn.

import { linkToRelative } from "../../tab/address.js";
import { Time } from "../../ui/formats.js";
import { html, memo } from "../../ui/html.js";
import { PlainText } from "../../ui/markdown.js";
import { Arguments } from "../../ui/values.js";
import { Attachments, Message, VariablesSet } from "./message.js";
import { REMARKS } from "./remarks.js";
import { Passages } from "./sources.js";

const RESULT_START = 80;

/** `revision` is not read: it is what tells `memo` that the entry has been added to. */
export const Entry = memo(({ entry, reader }) => {
  const View = VIEWS[entry.kind] ?? Remark;
  return html`<${View} entry=${entry} reader=${reader} />`;
});

function Remark({ entry }) {
  const { tone, words, detail } = REMARKS[entry.kind](entry.body, entry);
  return html`
    <p class="remark ${tone}">
      <span>${words}${detail && html`${" "}<span class="detail">${detail}</span>`}</span>
      <${Time} value=${entry.time} />
    </p>`;
}

function Search({ entry, reader }) {
  if (reader.isAsCustomer) return null;
  if (!entry.body.passages) return html`<${Remark} entry=${entry} />`;
  return html`
    <details class="asked">
      <summary>${REMARKS.retrieved(entry.body).words}</summary>
      <${Passages} passages=${entry.body.passages} />
    </details>`;
}

const Outcome = ({ entry, reader }) => !reader.isAsCustomer && html`<${Remark} entry=${entry} />`;

const Start = ({ entry: { body }, reader }) => html`
  ${body.forked_from && html`
    <p class="remark"><span>A fork of <a href=${linkToRelative(body.forked_from)}>${body.forked_from}</a>.</span></p>`}
  ${(body.task || body.attachments) && html`
    <div class="task">
      <strong>Task</strong>
      <${PlainText} text=${body.task} />
      <${Attachments} files=${body.attachments} reader=${reader} />
    </div>`}`;

function ToolCall({ entry: { body, returned }, reader }) {
  if (reader.viewer && reader.viewer !== body.speaker) return null; // it is in nobody else's prompt
  const result = returned?.result ?? "";
  return html`
    <div class="tool">
      <details>
        <summary>
          ${body.speaker} called <code>${body.tool}</code>
          ${returned && html`<span class=${returned.is_error ? "failed" : ""}> → ${result.slice(0, RESULT_START)}</span>`}
        </summary>
        <pre>${body.arguments}</pre>
        ${returned && html`<pre>${result}</pre>`}
      </details>
      <${VariablesSet} values=${returned?.variables} />
      <${Attachments} files=${returned?.attachments} reader=${reader} />
    </div>`;
}

function ApprovalAsked({ entry: { body } }) {
  const words = `${body.speaker} was asked to approve ${body.tool ?? "a tool call"}.`;
  if (!body.arguments) return html`<p class="remark"><span>${words}</span></p>`;
  return html`<details class="asked"><summary>${words}</summary><${Arguments} json=${body.arguments} /></details>`;
}

const VIEWS = {
  started: Start,
  message: Message,
  delta: Message,
  post_queued: Message,
  member_replied: Message,
  tool_called: ToolCall,
  approval: ApprovalAsked,
  approved_call_returned: Outcome,
  retrieved: Search,
};
