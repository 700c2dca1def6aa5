// A private note: a post that takes no turn, and that only its own seat and those it names can hear.

import { useMemo } from "preact/hooks";
import { call } from "../../server/requests.js";
import { Button, Choices, Form } from "../../ui/controls.js";
import { listed } from "../../ui/formats.js";
import { html } from "../../ui/html.js";
import { seatOf } from "./draft.js";
import { Files, Problems, SeatChoice, Text } from "./parts.js";

export function Note({ situation: { cast }, draft, seats, viewer }) {
  // A graph's first seat is as a rule its customer's, so a note goes there only if the writer says so.
  const usual = useMemo(() => {
    const inside = seats.filter((it) => it !== cast.first_seat);
    return inside.includes(viewer) ? viewer : (inside[0] ?? "");
  }, [viewer, cast.version]);
  const seat = seatOf(draft, cast, usual);
  const others = cast.speakers
    .filter((it) => it.name !== seat && !["script", "parallel"].includes(it.kind))
    .toSorted((one, other) => placeOf(one, cast) - placeOf(other, cast));
  const audience = seat ? [seat, ...draft.audience.filter((it) => it !== seat)] : [];

  const edit = (fields) => draft.edit({ ...(seat && { seat, version: cast.version }), ...fields });
  const choose = (chosen) => draft.edit({ seat: chosen, version: cast.version, audience: [] });
  const attach = (files) => {
    draft.setFiles(files);
    edit({});
  };
  const send = () => draft.send(cast.version, async (common) => {
    if (!common.text.trim() && !common.attachments.length) throw new Error("There is nothing to send.");
    await call("PostMessage", { ...common, speaker: seat, audience, keep_floor: true });
    return { audience: [] };
  });

  return html`
    <${Form} onSubmit=${send}>
      <div class="row seat"><${SeatChoice} seat=${seat} seats=${seats} onValue=${choose} /></div>
      <${Problems} draft=${draft} seat=${seat} />
      <${Text} label="Note" placeholder="Write a private note" value=${draft.text} onValue=${(text) => edit({ text })} />
      ${seat && others.length > 0 && html`
        <${Choices} legend="Also show it to" names=${others.map((it) => it.name)} chosen=${draft.audience}
          onValue=${(chosen) => edit({ audience: chosen })} />`}
      ${seat && html`
        <p class=${audience.includes(cast.first_seat) ? "warning" : "quiet"}>
          It can be read by anyone who reads as ${listed(audience, "disjunction")}, and by the operator.
        </p>`}
      <div class="row send">
        <${Files} files=${draft.files} onValue=${attach} />
        <${Button} type="submit" class="primary" isOff=${draft.isSending}>Add note<//>
      </div>
    <//>`;
}

/** Colleagues come first, and the likely customer last, where a slip of the hand will not tick it. */
const placeOf = ({ name, kind }, cast) => (name === cast.first_seat ? 2 : kind === "human" ? 0 : 1);
