// What models were sent in one turn, rebuilt from the log.

import { useLoad } from "../../server/hooks.js";
import { call } from "../../server/requests.js";
import { Dialog, Loading } from "../../ui/controls.js";
import { counted } from "../../ui/formats.js";
import { html } from "../../ui/html.js";
import { plain } from "../../ui/words.js";

export function PromptDialog({ id, turn, onClose }) {
  const { value: prompt, error } = useLoad((signal) => call("GetPrompt", { conversation_id: id, turn }, signal), [turn]);
  const requests = prompt?.requests ?? [];
  return html`
    <${Dialog} class="wide" title="The prompt of turn ${turn}" onClose=${onClose}>
      ${!prompt && html`<${Loading} error=${error} />`}
      ${prompt && !requests.length && html`<p>No model was called in this turn.</p>`}
      ${requests.map((json, at) => html`<${Request} json=${json} details=${prompt.details[at]} />`)}
    <//>`;
}

function Request({ json, details: { speaker, purpose, exact, left_out, notes = [] } }) {
  const { model, messages } = JSON.parse(json);
  return html`
    <section class="request stack">
      <div class="row">
        <h3>${plain(purpose)}: ${speaker}</h3>
        <code>${model}</code>
        <span class="badge ${exact ? "waiting" : "paused"}">${exact ? "Exactly as sent" : "May differ from what was sent"}</span>
      </div>
      ${left_out && html`<p class="quiet">${counted(left_out, "earlier message")} did not fit.</p>`}
      ${notes.map((note) => html`<p class="quiet">${note}</p>`)}
      ${messages.map(({ role, content, ...rest }) => html`
        <div>
          <h4>${role}</h4>
          ${content && html`<pre>${typeof content === "string" ? content : JSON.stringify(content, null, 2)}</pre>`}
          ${Object.keys(rest).length > 0 && html`<pre>${JSON.stringify(rest, null, 2)}</pre>`}
        </div>`)}
      <details><summary>The whole request, as JSON</summary><pre class="whole">${json}</pre></details>
    </section>`;
}
