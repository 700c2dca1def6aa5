// Answering through a seat, or in the place of a model.

import { useMemo, useState } from "preact/hooks";
import { linkToRelative } from "../../tab/address.js";
import { Button, Form, Select } from "../../ui/controls.js";
import { html } from "../../ui/html.js";
import { SchemaFields } from "../../ui/schema-form.js";
import { seatOf } from "./draft.js";
import { Files, Problems, SeatChoice, Text } from "./parts.js";
import { KEEP_FLOOR, postReply, schemasOf, TooLateError } from "./posting.js";

export function Reply({ situation: { questions, cast }, draft, seats, viewer }) {
  const [wasLate, setWasLate] = useState(false);
  // The server's word that a question is answered comes before the page has caught up.
  const isOver = (it) => it.speaker === draft.answered?.speaker && it.turn === draft.answered.turn;
  const open = questions.filter(
    (it) => it.reason === "WAIT_REASON_POST" && !it.approval && seats.includes(it.speaker) && !isOver(it),
  );
  // This is worked out once for each view. So the floor may move on, and the seat stays.
  const usual = useMemo(() => (seats.includes(viewer) ? viewer : (open[0]?.speaker ?? seats[0])), [viewer, cast.version]);
  const seat = seatOf(draft, cast, usual ?? "");
  const due = open.find((it) => it.speaker === seat);
  const isLate = draft.isBegun && Boolean(draft.question) && draft.question.turn !== due?.turn;
  const question = isLate ? draft.question : due;

  const choose = (chosen) => {
    const asked = open.find((it) => it.speaker === chosen) ?? null;
    draft.edit({ seat: chosen, version: cast.version, question: asked, next: "", data: {}, variables: {} });
  };
  const edit = (fields) => {
    setWasLate(false);
    draft.edit({ ...(seat && { seat, version: cast.version }), question: question ?? null, ...fields });
  };
  const attach = (files) => {
    draft.setFiles(files);
    edit({});
  };
  const send = () => draft.send(cast.version, async (common) => {
    if (isForModel && !seats.includes(seat)) throw new Error("This was not sent. Take over again, or choose a seat of your own.");
    const answered = question && draft.next !== KEEP_FLOOR ? { speaker: seat, turn: question.turn } : draft.answered;
    const queues = cast.speakers.some((it) => it.name === seat && it.queues);
    try {
      setWasLate(await postReply(common, { ...draft, seat, question, queues }));
    } catch (error) {
      if (error instanceof TooLateError) draft.edit({ answered, question: null, next: "" });
      throw error;
    }
    return { answered };
  });

  const isTurn = Boolean(question) && draft.next !== KEEP_FLOOR;
  const isForModel = cast.speakers.some((it) => it.name === seat && it.kind === "llm") || question?.is_for_model;
  const others = due ? [] : open.filter((it) => it.speaker !== seat);
  return html`
    <${Form} onSubmit=${send}>
      <div class="row seat">
        <${SeatChoice} seat=${seat} seats=${seats} onValue=${choose} />
        ${others.map(({ speaker }) => html`
          <button type="button" class="link" key=${speaker} onClick=${() => choose(speaker)}>Answer as ${speaker}</button>`)}
        ${question?.child_id && html`<a href=${linkToRelative(question.child_id)}>See the conversation that asks</a>`}
      </div>
      <${Problems} draft=${draft} seat=${seat} />
      ${isForModel && html`
        <p class="quiet">
          ${seats.includes(seat) ? `You are writing in the place of ${seat}.` : `You no longer speak for ${seat}.`}
        </p>`}
      ${isLate && !draft.isSending && html`<p class="quiet">The turn that you began this for is over.</p>`}
      ${wasLate && html`<p class="quiet" aria-live="polite">Someone else answered first, so yours was added out of turn.</p>`}
      <${Text} label="Message" placeholder=${question ? `Answer as ${seat}` : "Say something out of turn"}
        value=${draft.text} onValue=${(text) => edit({ text })} />
      ${isTurn && html`<${Answers} question=${question} draft=${draft} edit=${edit} />`}
      <div class="row send">
        <${Files} files=${draft.files} onValue=${attach} />
        ${question && html`<${NextChoice} question=${question} value=${draft.next} onValue=${(next) => edit({ next })} />`}
        <${Button} type="submit" class="primary" isOff=${draft.isSending}>${isTurn ? "Send" : "Send out of turn"}<//>
      </div>
    <//>`;
}

/** The seat's form, and the variables that it may set. */
function Answers({ question, draft, edit }) {
  const { data, variables } = schemasOf(question);
  return html`
    <div class="fields">
      <${SchemaFields} schema=${data} entered=${draft.data} onValue=${(it) => edit({ data: it })} />
      <${SchemaFields} schema=${variables} entered=${draft.variables} onValue=${(it) => edit({ variables: it })} />
    </div>`;
}

function NextChoice({ question: { allowed = [], require_next, is_in_group, child_id }, value, onValue }) {
  const isIgnored = is_in_group && !child_id; // a member has no say in who follows its group
  const targets = isIgnored ? [] : allowed.map((it) => [it, it === "END" ? "Nobody: end it" : it]);
  const options = [["", require_next ? "Choose…" : "The graph decides"], ...targets, [KEEP_FLOOR, "Keep the turn"]];
  return html`<${Select} label="Next" options=${options} value=${value} onValue=${onValue} required=${require_next} />`;
}
