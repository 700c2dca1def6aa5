// What a reply and a note both have: a seat, a text and files.

import { IconButton, Problem, Select } from "../../ui/controls.js";
import { html } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { GRAPH_CHANGED } from "./draft.js";

/** A seat that can no longer be used stays chosen, since choosing another is the writer's to do. */
export function SeatChoice({ seat, seats, onValue }) {
  const options = seats.includes(seat) ? seats : [[seat, seat || "Choose…"], ...seats];
  return html`<${Select} label="Write as" options=${options} value=${seat} onValue=${onValue} required />`;
}

/** Enter sends, and Shift-Enter starts a new line. */
export function Text({ label, placeholder, value, onValue }) {
  const onKeyDown = (event) => {
    if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
    event.preventDefault();
    if (!event.repeat) event.target.form.requestSubmit();
  };
  return html`
    <textarea rows="2" dir="auto" aria-label=${label} placeholder=${placeholder} value=${value}
      onKeyDown=${onKeyDown} onInput=${(event) => onValue(event.target.value)} />`;
}

export function Files({ files, onValue }) {
  const add = ({ target }) => {
    onValue([...files, ...target.files]);
    target.value = "";
  };
  return html`
    <label class="button subtle attach">
      <${Icon} name="file" /><span>Attach</span>
      <input aria-label="Attach" type="file" multiple onChange=${add} />
    </label>
    ${files.map((file) => html`
      <span class="chip">
        ${file.name}
        <${IconButton} icon="close" label="Remove ${file.name}" onClick=${() => onValue(files.filter((it) => it !== file))} />
      </span>`)}`;
}

export const Problems = ({ draft, seat }) => html`
  ${draft.seat && !seat && html`<p class="warning">${GRAPH_CHANGED}</p>`}
  <${Problem} error=${draft.error} />`;
