// Deciding on tool calls. Each question has its own buttons, so a click answers the call that is shown.

import { useId, useRef, useState } from "preact/hooks";
import { useAction } from "../server/hooks.js";
import { call } from "../server/requests.js";
import { useAuthor } from "../shell/caller.js";
import { Button, Field, Problem } from "../ui/controls.js";
import { Time } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { Arguments } from "../ui/values.js";

/** With `onlyFor`, the page shows one speaker's view, which has no other seat's question in it. */
export function Approvals({ situation: { conversation, questions, cast }, onlyFor }) {
  const due = questions.filter((it) => it.approval && (!onlyFor || it.speaker === onlyFor));
  // A new one goes on top. Below, it would push another's buttons from under the pointer.
  const arrivals = useRef(new Set()).current;
  for (const { approval } of due) arrivals.add(approval.id);
  const newestFirst = [...arrivals].reverse().flatMap((id) => due.filter((it) => it.approval.id === id));
  return newestFirst.map((question) => {
    const View = cast.seats.includes(question.speaker) ? Approval : AnothersApproval;
    return html`<${View} key=${question.approval.id} id=${conversation.id} question=${question} />`;
  });
}

function Approval({ id, question: { speaker, approval, deadline } }) {
  const [text, setText] = useState("");
  const { author } = useAuthor();
  const action = useAction();
  const hintId = useId();
  const decide = (approved) => {
    const decision = { conversation_id: id, approval_id: approval.id, approved, author, text };
    action.run((request_id) => call("DecideApproval", { ...decision, request_id }), approved);
  };
  return html`
    <section class="question approval" aria-label="Approval of ${approval.tool}">
      <div class="row spread">
        <h3>${speaker} is asked to approve <code>${approval.tool}</code></h3>
        ${deadline && html`<span class="quiet">Denied if undecided by <${Time} value=${deadline} /></span>`}
      </div>
      <${Arguments} json=${approval.arguments ?? ""} />
      <${Problem} error=${action.error} />
      <div class="row answer">
        <${Field} label="Reason" placeholder="Optional" aria-describedby=${hintId} value=${text} onValue=${setText} />
        <${Button} class="danger" isOff=${action.isBusy} onClick=${() => decide(false)}>Deny<//>
        <${Button} class="primary" isOff=${action.isBusy} onClick=${() => decide(true)}>Approve<//>
      </div>
      <p class="quiet" id=${hintId}>If you deny, the model is told your reason, and may repeat it.</p>
    </section>`;
}

const AnothersApproval = ({ question: { speaker, approval } }) => html`
  <p class="question">
    Only ${speaker} can approve or deny <code>${approval.tool}</code>, and that is not one of your seats.
  </p>`;
