// Choosing who speaks next, where the graph leaves that to a person.

import { useAction } from "../server/hooks.js";
import { call } from "../server/requests.js";
import { useCaller } from "../shell/caller.js";
import { Button, Problem } from "../ui/controls.js";
import { html } from "../ui/html.js";

export function HandOff({ situation: { conversation, questions } }) {
  const { may } = useCaller();
  const action = useAction();
  const question = questions.find((it) => it.reason === "WAIT_REASON_HANDOFF");
  if (!question || conversation.paused) return null;

  const choose = (next) =>
    action.run((request_id) => call("HandOff", { conversation_id: conversation.id, next, request_id }), next);
  const choices = (question.allowed ?? []).map((next) => html`
    <${Button} key=${next} isOff=${action.isBusy} onClick=${() => choose(next)}>${next === "END" ? "Nobody: end it" : next}<//>`);
  return html`
    <section class="question" aria-label="Who speaks next">
      <h3>Who speaks after ${question.speaker}?</h3>
      <${Problem} error=${action.error} />
      ${may.steer ? html`<div class="row">${choices}</div>` : html`<p>Your token needs the claim “steer” to choose.</p>`}
    </section>`;
}
