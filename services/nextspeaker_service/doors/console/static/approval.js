// Deciding on a tool call. Each question gets its own buttons, so a click answers the call shown.

import { AUTHOR, call } from "./api.js";
import { errorBox, field, h } from "./dom.js";

const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const escaped = (found) =>
  found.split("").map((unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`).join("");

/** The JSON is never parsed, which could round a number. What draws nothing is spelt out. */
export const argumentsOf = ({ arguments: given = "" }) => h("pre.arguments", {}, given.replace(INVISIBLE, escaped));

export class ApprovalBox {
  element = h("div.approvals");
  #id;
  #viewer;
  #shown = new Map(); // by the approval's id

  constructor(id, viewer) {
    [this.#id, this.#viewer] = [id, viewer];
  }

  /** A question that stays is left as it is, with what has been typed into it. */
  update(questions) {
    const due = questions.filter((it) => it.approval && ["", it.speaker].includes(this.#viewer));
    for (const [id, box] of this.#shown) {
      if (due.some((it) => it.approval.id === id)) continue;
      box.remove();
      this.#shown.delete(id);
    }
    for (const { speaker, approval } of due.filter((it) => !this.#shown.has(it.approval.id))) {
      const box = h("section.approval", { "aria-label": "Approval" }, this.#question(speaker, approval));
      this.#shown.set(approval.id, box);
      this.element.prepend(box); // below, it would push another's buttons from under the pointer
    }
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
