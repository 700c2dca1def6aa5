// Deciding on a tool call. Each question gets its own buttons, so a click answers the call shown.

import { AUTHOR, call } from "./api.js";
import { errorBox, field, fill, h } from "./dom.js";

const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const escaped = (found) =>
  found.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");

/** The JSON is never parsed, which could round a number. What draws nothing is spelt out. */
export const argumentsOf = ({ arguments: given = "" }) => h("pre.arguments", {}, given.replace(INVISIBLE, escaped));

export class ApprovalBox {
  element = h("section.approval", { hidden: true, "aria-label": "Approval" });
  #id;
  #viewer;
  #shown;

  constructor(id, viewer) {
    [this.#id, this.#viewer] = [id, viewer];
  }

  update({ waiting: { speaker, approval } = {} }) {
    if (this.#shown === (this.#shown = approval?.id)) return;
    this.element.hidden = !approval || !["", speaker].includes(this.#viewer);
    fill(this.element, !this.element.hidden && this.#question(speaker, approval));
  }

  #question(seat, approval) {
    const [errors, reason] = [errorBox(), h("input", { placeholder: "Optional" })];
    const name = h("input", { placeholder: "Optional", value: localStorage.getItem(AUTHOR) ?? "" });
    // The second half of a double click could land on the next question.
    const decide = (approved) => (click) => click.detail < 2 && errors.attempt(async () => {
      const [author, text] = [name.value.trim(), reason.value];
      await call("DecideApproval", { conversation_id: this.#id, approval_id: approval.id, approved, author, text });
      localStorage.setItem(AUTHOR, author);
    });
    return [
      errors,
      h("h2", {}, `${seat} is asked to approve `, h("code", {}, approval.tool)),
      argumentsOf(approval),
      h("div.row", {}, field("Reason", reason), field("Decided by", name),
        h("button.danger", { onclick: decide(false) }, "Deny"),
        h("button.primary", { onclick: decide(true) }, "Approve")),
    ];
  }
}
