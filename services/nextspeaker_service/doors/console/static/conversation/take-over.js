// Speaking in the place of models, and giving them their place back.

import { useState } from "preact/hooks";
import { useAction } from "../server/hooks.js";
import { call } from "../server/requests.js";
import { useAuthor } from "../shell/caller.js";
import { Button, Choices, Dialog, Field, Form, Problem } from "../ui/controls.js";
import { listed } from "../ui/formats.js";
import { html } from "../ui/html.js";
import { useDraft } from "./composer/draft.js";

export function TakeOver({ situation, onHandBack }) {
  const [isChoosing, setChoosing] = useState(false);
  const [isWarning, setWarning] = useState(false);
  const { author } = useAuthor();
  const reply = useDraft(situation.conversation.id, "reply");
  const { taken_over: standIns } = situation.conversation;
  const models = situation.cast.speakers.filter((it) => it.has_model).map((it) => it.name);
  const isAllMine = models.every((name) => standIns?.[name] === author);
  const colleagues = new Set(Object.values(standIns ?? {}).filter((it) => it !== author));
  const handBack = async () => {
    setWarning(false);
    await onHandBack();
    const [seat] = situation.cast.seats.filter((it) => it !== situation.cast.first_seat);
    if (seat && !reply.isBegun) reply.edit({ seat, version: situation.cast.version, question: null });
  };
  return html`
    ${!isAllMine && html`<${Button} onClick=${() => setChoosing(true)}>Take over<//>`}
    ${standIns && html`<${Button} class="primary" onClick=${colleagues.size ? () => setWarning(true) : handBack}>Hand back<//>`}
    ${isWarning && colleagues.size > 0 && html`
      <${EndingAnothers} colleagues=${colleagues} onHandBack=${handBack} onClose=${() => setWarning(false)} />`}
    ${isChoosing && html`<${Choosing} situation=${situation} models=${models} onClose=${() => setChoosing(false)} />`}`;
}

const EndingAnothers = ({ colleagues, onHandBack, onClose }) => html`
  <${Dialog} title="End a colleague's takeover?" onClose=${onClose}>
    <p>${listed(colleagues)} took over, and may be writing now. Handing back ends every takeover in this conversation.</p>
    <footer class="row">
      <${Button} onClick=${onClose}>Leave it<//>
      <${Button} class="primary" onClick=${onHandBack}>Hand back<//>
    </footer>
  <//>`;

function Choosing({ situation: { conversation, questions, cast }, models, onClose }) {
  const { author, isFixed, typed, setTyped } = useAuthor();
  const [chosen, setChosen] = useState(models);
  const reply = useDraft(conversation.id, "reply");
  const action = useAction();
  const others = new Set(chosen.map((name) => conversation.taken_over?.[name]).filter((it) => it && it !== author));
  const awaitingApproval = new Set(questions.flatMap((it) => it.approval?.tool ?? []));

  const takeOver = async (request_id) => {
    if (!chosen.length) throw new Error("Choose at least one model.");
    await call("TakeOver", { conversation_id: conversation.id, author, speakers: chosen, request_id });
    // The person has just said whom they speak for. But words that they have begun stay with their seat.
    const own = cast.speakers.filter((it) => it.kind === "llm" && chosen.includes(it.name)).map((it) => it.name);
    const seat = own.includes(conversation.speaker) ? conversation.speaker : own[0];
    if (seat && !reply.isBegun) reply.edit({ seat, version: cast.version, question: null });
    onClose();
  };
  return html`
    <${Dialog} title="Take over from a model" onClose=${onClose}>
      <${Form} class="stack" onSubmit=${() => action.run(takeOver, JSON.stringify([author, chosen]))}>
        <p>Each one that you choose stops at once, and waits for you to write in its place until you hand back.</p>
        <${Choices} legend="Models" names=${models} chosen=${chosen} onValue=${setChosen} />
        ${!isFixed && html`<${Field} label="Take over as" placeholder="Your name" required value=${typed} onValue=${setTyped} />`}
        ${others.size > 0 && html`<p class="warning">You will replace ${listed(others)}.</p>`}
        ${awaitingApproval.size > 0 && html`
          <p class="warning">
            A call of ${listed(awaitingApproval)} awaits approval. Taking over from its model withdraws it, and it will not run.
          </p>`}
        <${Problem} error=${action.error} />
        <footer class="row"><${Button} type="submit" class="primary" isOff=${action.isBusy}>Take over<//></footer>
      <//>
    <//>`;
}
