// Answering as a person. What is typed is kept until the server has taken it.

import { call, linkTo, word } from "./api.js";
import { errorBox, field, fill, h, option } from "./dom.js";

const AUTHOR = "nextspeaker.author";

export class Composer {
  #id;
  #seats;
  #waiting;
  #requestId;
  #answering; // the turn that was due when typing began, so that a slow answer cannot answer the next
  #shown;
  #errors = errorBox();
  #seat = h("select", { onchange: () => this.#arrange() });
  #author = h("input", { placeholder: "Optional", value: localStorage.getItem(AUTHOR) ?? "" });
  #next = h("select");
  #text = h("textarea", { rows: 2, "aria-label": "Message" });
  #note = h("p.quiet");
  #send = h("button.primary", {}, "Send");

  constructor(id, speakers) {
    this.#id = id;
    this.#seats = speakers.filter((it) => it.kind === "human").map((it) => it.name);
    this.#text.value = sessionStorage.getItem(`draft ${id}`) ?? "";
    this.#text.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.element.requestSubmit();
    };
    const oninput = () => {
      this.#requestId = null;
      this.#answering ??= this.#isTurn ? this.#waiting.turn : null;
      sessionStorage.setItem(`draft ${id}`, this.#text.value.slice(0, 100_000));
    };
    const onsubmit = (event) => (event.preventDefault(), this.#submit());
    this.element = h("form.composer", { oninput, onsubmit }, this.#errors, this.#note, this.#text,
      h("div.row", {},
        field("Seat", this.#seat), field("Your name", this.#author), field("Next", this.#next), this.#send));
  }

  update({ waiting, end_reason }) {
    const seats = new Set([...(this.#isPost(waiting) ? [waiting.speaker] : []), ...this.#seats]);
    this.element.hidden = Boolean(end_reason) || !(waiting || seats.size);
    if (this.#shown === (this.#shown = JSON.stringify(waiting ?? null))) return;
    this.#waiting = waiting;
    // Someone who is typing keeps their seat, so that their words cannot go out as another's.
    const kept = this.#text.value && seats.has(this.#seat.value) ? this.#seat.value : [...seats][0];
    fill(this.#seat, [...seats].map((name) => option(name))).value = kept;
    this.#arrange();
  }

  #isPost = (waiting) => word(waiting?.reason) === "post";

  get #needsHandoff() {
    return Boolean(this.#waiting) && !this.#isPost(this.#waiting);
  }

  get #isTurn() {
    return this.#isPost(this.#waiting) && this.#waiting.speaker === this.#seat.value;
  }

  #arrange() {
    const { allowed = [], require_next, child_id, speaker } = this.#waiting ?? {};
    const mustChoose = this.#needsHandoff || (this.#isTurn && Boolean(require_next));
    fill(this.#next, option("", mustChoose ? "Choose…" : "Automatic"), allowed.map((it) => option(it)));
    this.#next.required = mustChoose;
    this.#next.parentNode.hidden = !(this.#isTurn || this.#needsHandoff);
    for (const part of [this.#text, this.#seat.parentNode, this.#author.parentNode]) {
      part.hidden = this.#needsHandoff;
    }
    this.#text.placeholder = this.#isTurn ? `Answer as ${speaker}` : "Say something out of turn";
    fill(this.#note,
      this.#needsHandoff && `Choose who speaks after ${speaker}. `,
      child_id && h("a", { href: linkTo(child_id) }, "See the conversation that is asking"));
  }

  async #submit() {
    if (this.#send.disabled) return;
    this.#send.disabled = true;
    this.#requestId ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    await this.#errors.attempt(async () => {
      const request = { conversation_id: this.#id, request_id: this.#requestId };
      if (this.#needsHandoff) {
        await call("HandOff", { ...request, next: this.#next.value });
      } else {
        const expected_turn = this.#answering ?? this.#waiting?.turn;
        const how = this.#isTurn ? { next: this.#next.value, expected_turn } : { keep_floor: true };
        const who = { speaker: this.#seat.value, author: this.#author.value.trim() };
        await call("PostMessage", { ...request, ...how, ...who, text: this.#text.value });
        localStorage.setItem(AUTHOR, who.author);
        sessionStorage.removeItem(`draft ${this.#id}`);
        this.#text.value = "";
        if (this.#isPost(this.#waiting)) this.#seat.value = this.#waiting.speaker;
        this.#arrange();
      }
      this.#requestId = null;
    });
    this.#answering = null;
    this.#send.disabled = false;
  }
}
