// Turning a reply into a post, and what to do if its turn has gone by.

import { call } from "../../server/requests.js";
import { schemaOfVariables, valuesOf, withoutFields } from "../../ui/schema-form.js";

export const KEEP_FLOOR = "*"; // which no speaker can be named

export class TooLateError extends Error {
  message = "This was not sent: the turn that it answers is over. Read what was said before you send it again.";
}

/** A form's field `text` is the message itself, and a field that sets a variable is asked for once. */
export function schemasOf({ form, sets }) {
  return {
    data: withoutFields(form ?? { properties: {} }, ["text"]),
    variables: withoutFields(schemaOfVariables(sets), Object.keys(form?.properties ?? {})),
  };
}

/** Gives whether it came too late for its turn, and was stored as a remark. */
export async function postReply(common, { seat, question, next, data, variables, queues }) {
  const post = (how) => call("PostMessage", { ...common, speaker: seat, ...how });
  // `keep_floor` stops a remark from answering a question that comes meanwhile. But it also keeps a
  // post out of its seat's queue, whose purpose is to answer the next question.
  const asRemark = { keep_floor: !queues || next === KEEP_FLOOR };
  const isTurn = question && next !== KEEP_FLOOR;
  const schemas = isTurn && schemasOf(question);
  const choices = isTurn ? { next, data: valuesOf(schemas.data, data), variables: valuesOf(schemas.variables, variables) } : {};
  const hasChoices = Object.values(choices).some((it) => Object.keys(it).length);
  if (!(common.text.trim() || common.attachments.length || hasChoices)) throw new Error("There is nothing to send.");

  try {
    await post(isTurn ? { ...choices, expected_turn: question.turn } : asRemark);
    return false;
  } catch (error) {
    if (error.reason !== "WRONG_TURN") throw error;
    // Words are still worth storing, as when several people share a seat. A decision or a vote is not.
    if (hasChoices || question.form || question.is_in_group || question.is_for_model) throw new TooLateError();
    await post(asRemark);
    return true;
  }
}
