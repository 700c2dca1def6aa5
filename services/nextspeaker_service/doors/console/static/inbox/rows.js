// The rows of the list: who wrote first, what they said, and where things stand.

import { useCaller } from "../shell/caller.js";
import { linkBeside, useAddress } from "../tab/address.js";
import { Standing } from "../ui/controls.js";
import { Time } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { LinkList } from "../ui/link-list.js";

export function Rows({ rows }) {
  const { page, name } = useAddress();
  return html`
    <${LinkList}>
      ${rows.map(({ conversation, opening }) => html`
        <li key=${conversation.id}>
          <a href=${linkBeside("c", conversation.id)} aria-current=${page === "c" && name === conversation.id}>
            <${Row} conversation=${conversation} opening=${opening} />
          </a>
        </li>`)}
    <//>`;
}

function Row({ conversation, opening }) {
  const { id, graph, parent_id, update_time, taken_over = {} } = conversation;
  const [standIn] = Object.values(taken_over);
  const facts = [graph, parent_id && `part of ${parent_id}`, standIn && `taken over by ${standIn}`];
  const silence = opening ? "Nothing has been said yet." : "None of your seats is in this conversation.";
  return html`
    <span class="row spread">
      <span class="who-and-id">
        ${opening?.author && html`<strong class="author">${opening.author}</strong>${" "}`}
        <span class="quiet id">${id}</span>
      </span>
      <${Time} value=${update_time} />
    </span>
    <span class="first-words" dir="auto">${opening?.text || html`<i>${silence}</i>`}</span>
    ${opening?.found && html`<span class="first-words found" dir="auto">${opening.found}</span>`}
    <span class="row">
      <${Standing} conversation=${conversation} caller=${useCaller()} />
      <span class="quiet">${facts.filter(Boolean).join(" · ")}</span>
    </span>`;
}
