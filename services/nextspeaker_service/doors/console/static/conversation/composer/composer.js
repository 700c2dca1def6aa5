// Writing in a conversation. A reply and a private note each have a draft, so neither goes out as the other.

import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { useCaller } from "../../shell/caller.js";
import { useStored } from "../../tab/storage.js";
import { classes, html } from "../../ui/html.js";
import { Icon } from "../../ui/icons.js";
import { useDraft } from "./draft.js";
import { Note } from "./note.js";
import { Reply } from "./reply.js";

export function Composer({ situation, viewer }) {
  const { conversation, questions, cast } = situation;
  const [reply, note] = [useDraft(conversation.id, "reply"), useDraft(conversation.id, "note")];
  const [{ isNote }, change] = useStored(`composer ${conversation.id}`, { isNote: false });
  const [timesOpened, setTimesOpened] = useState(0);
  const box = useRef();
  useLayoutEffect(() => {
    if (!timesOpened || !box.current) return;
    box.current.querySelector("textarea")?.focus();
    box.current.scrollIntoView({ block: "nearest" });
  }, [timesOpened]);
  const [seats, noteSeats] = [replySeats(situation, useCaller()), ownSeats(cast)];
  const isBegun = reply.isBegun || note.isBegun;
  if ((conversation.end_reason || !seats.length) && !isBegun) return null;

  // While only approvals are due, it leaves them the room until it is asked for.
  const isFolded = !isBegun && !timesOpened && questions.length > 0 && questions.every((it) => it.approval);
  const tab = (isForNote, label) => html`
    <button type="button" aria-pressed=${!isFolded && isNote === isForNote}
      onClick=${() => (change({ isNote: isForNote }), setTimesOpened(timesOpened + 1))}>${label}</button>`;
  return html`
    <div ref=${box} class=${classes("composer", isFolded ? "is-folded" : isNote && "is-note")}>
      <div class="tabs" role="group" aria-label="What to write">
        ${tab(false, "Reply")}
        ${(isNote || noteSeats.length > 0) && tab(true, html`<${Icon} name="lock" />Private note`)}
      </div>
      ${isNote
        ? html`<${Note} situation=${situation} draft=${note} seats=${noteSeats} viewer=${viewer} />`
        : html`<${Reply} situation=${situation} draft=${reply} seats=${seats} viewer=${viewer} />`}
    </div>`;
}

/** The caller's seats in this graph, without those that only a child has. */
const ownSeats = (cast) => cast.seats.filter((seat) => cast.speakers.some((it) => it.name === seat));

/** Those, a child's while it asks them, and the models that the caller may speak for. */
function replySeats({ conversation: { taken_over = {} }, questions, cast }, { author }) {
  const mine = cast.speakers.filter(({ name }) => Object.hasOwn(taken_over, name) && (!author || taken_over[name] === author));
  const isMine = (question) =>
    question.is_for_model ? mine.some((it) => it.kind === "graph") && question.child_id : cast.seats.includes(question.speaker);
  const models = mine.filter((it) => it.kind === "llm").map((it) => it.name);
  const asked = questions.filter((it) => it.reason === "WAIT_REASON_POST" && isMine(it)).map((it) => it.speaker);
  return [...new Set([...ownSeats(cast), ...models, ...asked])];
}
