// Answering as a person. What is typed is kept until the server has taken it.

import { AUTHOR, call, linkTo, parsed, parsedVariables, word } from "./api.js";
import { attachmentsFrom } from "./attachments.js";
import { errorBox, field, fill, h, option } from "./dom.js";

const KEEP_FLOOR = "*"; // which no speaker can be named
const TOO_LATE = "This was not sent: the turn that it answers is over. Read what was said before you send it again.";

export class Composer {
  #id;
  #sets; // by seat
  #forms; // the names of the fields, by seat
  #queuing; // the seats whose posts may wait for their turn
  #waiting;
  #posts = []; // a `waiting` for each seat whose post is due
  #takenOver = [];
  #ended;
  #turnsOver = new Map(); // by seat: as a post has shown, before `update` says so
  #requestId;
  #shown;
  // Text stays with the seat and the turn that it was written for, so it cannot go out as anything else.
  #draft;
  #errors = errorBox();
  #seat = h("select", { onchange: () => (this.#remember({ turn: null }), this.#arrange()) });
  #author = h("input", { placeholder: "Optional", value: localStorage.getItem(AUTHOR) ?? "" });
  #next = h("select");
  #variables = h("input", { spellcheck: false });
  #text = h("textarea", { rows: 2, "aria-label": "Message" });
  #data = h("textarea", { rows: 2, spellcheck: false });
  #files = h("input", { type: "file", multiple: true });
  #note = h("p.quiet");
  #send = h("button.primary");

  constructor(id, speakers) {
    this.#id = id;
    this.#sets = new Map(speakers.filter((it) => it.kind === "human").map((it) => [it.name, it.sets]));
    this.#forms = new Map(speakers.map((it) => [it.name, it.form]));
    this.#queuing = speakers.filter((it) => it.queues).map((it) => it.name);
    this.#draft = JSON.parse(sessionStorage.getItem(`draft ${id}`) ?? "{}");
    this.#text.value = this.#draft.text ?? "";
    this.#text.oninput = this.#data.oninput = this.#files.oninput = () => this.#remember();
    this.#text.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.element.requestSubmit();
    };
    const oninput = () => (this.#requestId = null);
    const onsubmit = (event) => (event.preventDefault(), this.#submit());
    this.element = h("form.composer", { oninput, onsubmit }, this.#errors, this.#note, this.#text,
      h("div.row", {}, field("Form, as JSON", this.#data), field("Attach", this.#files)),
      h("div.row", {},
        field("Seat", this.#seat), field("Your name", this.#author), field("Variables", this.#variables),
        field("Next", this.#next), this.#send));
  }

  update({ waiting, end_reason, taken_over = {} }, questions) {
    const [posts, takenOver] = [questions.filter((it) => !it.approval), Object.keys(taken_over).sort()];
    if (this.#shown === (this.#shown = JSON.stringify([waiting, posts, takenOver, end_reason]))) return;
    [this.#waiting, this.#posts, this.#takenOver, this.#ended] = [waiting, posts, takenOver, Boolean(end_reason)];
    // The seat that is chosen stays so while it is awaited, whatever its fellow members do.
    const chosen = this.#draft.seat ?? this.#question?.speaker;
    const seats = [this.#draft.seat, ...posts.map((it) => it.speaker), ...this.#sets.keys()];
    fill(this.#seat, [...new Set(seats.filter(Boolean))].map((name) => option(name)));
    if (chosen) this.#seat.value = chosen;
    this.#remember();
    this.#arrange();
  }

  signAs(author) {
    this.#author.value = author;
  }

  #isOpen = ({ speaker, turn }) => turn !== this.#turnsOver.get(speaker);

  get #question() {
    return this.#posts.find((it) => it.speaker === this.#seat.value);
  }

  get #needsHandoff() {
    return word(this.#waiting?.reason) === "handoff";
  }

  get #turnDue() {
    return this.#question && this.#isOpen(this.#question) ? this.#question.turn : null;
  }

  #remember({ turn } = this.#draft) {
    const text = this.#text.value.slice(0, 100_000); // the browser's storage is small
    const isBegun = text || this.#data.value || this.#files.value;
    this.#draft = isBegun ? { text, seat: this.#seat.value, turn: turn ?? this.#turnDue } : {};
    if (text) sessionStorage.setItem(`draft ${this.#id}`, JSON.stringify(this.#draft));
    else sessionStorage.removeItem(`draft ${this.#id}`);
  }

  #arrange() {
    const { allowed = [], require_next, child_id, speaker } = (this.#needsHandoff ? this.#waiting : this.#question) ?? {};
    const [isTurn, sets] = [Boolean(this.#turnDue), this.#sets.get(this.#seat.value) ?? []];
    const mustChoose = this.#needsHandoff || (isTurn && Boolean(require_next));
    const awaitsOnlyApproval = Boolean(this.#waiting?.approval) && !this.#posts.length;
    const isIdle = this.#ended || awaitsOnlyApproval || !(this.#waiting || this.#sets.size);
    this.element.hidden = !this.#draft.seat && isIdle;
    // A child's speakers are not known here, so any of its seats may have a form.
    const form = child_id ? [] : this.#forms.get(this.#seat.value);
    this.#data.parentNode.hidden = !(isTurn && form);
    this.#data.placeholder = `{${(form ?? []).map((it) => `"${it}": …`).join(", ")}}`;
    fill(this.#next,
      option("", mustChoose ? "Choose…" : "Automatic"),
      allowed.map((it) => option(it)),
      isTurn && option(KEEP_FLOOR, "Keep the floor"));
    this.#next.required = mustChoose;
    this.#next.parentNode.hidden = !(isTurn || this.#needsHandoff);
    this.#variables.parentNode.hidden = !(isTurn && sets.length);
    this.#variables.placeholder = `{${sets.map((it) => `"${it}": …`).join(", ")}}`;
    for (const part of [this.#text, this.#files.parentNode, this.#seat.parentNode, this.#author.parentNode]) {
      part.hidden = this.#needsHandoff;
    }
    this.#text.placeholder = isTurn ? `Answer as ${speaker}` : "Say something out of turn";
    this.#send.textContent = isTurn || this.#needsHandoff ? "Send" : "Send out of turn";
    fill(this.#note,
      this.#needsHandoff && `Choose who speaks after ${speaker}. `,
      this.#takenOver.includes(this.#seat.value) && `You are writing in the place of ${this.#seat.value}. `,
      child_id && h("a", { href: linkTo(child_id) }, "See the conversation that is asking"));
  }

  async #submit() {
    if (this.#send.ariaDisabled) return;
    this.#send.ariaDisabled = true;
    this.#requestId ??= crypto.getRandomValues(new Uint32Array(4)).join("-");
    await this.#errors.attempt(async () => {
      const request = { conversation_id: this.#id, request_id: this.#requestId };
      await (this.#needsHandoff ? call("HandOff", { ...request, next: this.#next.value }) : this.#post(request));
      this.#requestId = null;
    });
    this.#send.ariaDisabled = null;
  }

  async #post(request) {
    const [text, author, next] = [this.#text.value, this.#author.value.trim(), this.#next.value];
    const expected_turn = this.#draft.turn ?? this.#turnDue;
    const variables = this.#variables.parentNode.hidden ? {} : parsedVariables(this.#variables.value);
    const data = this.#data.parentNode.hidden ? {} : parsed(this.#data.value, "form's fields");
    const isTurn = expected_turn && next !== KEEP_FLOOR;
    // Out of turn, `keep_floor` stops a post from answering a question that comes meanwhile. But it
    // also keeps a post out of the queue, whose purpose is to answer the next one.
    const mayQueue = !expected_turn && this.#queuing.includes(this.#seat.value);
    const how = isTurn ? { next, variables, data } : { keep_floor: !mayQueue };
    const [speaker, attachments] = [this.#seat.value, await attachmentsFrom(this.#files)];
    const hasValues = Object.keys({ ...variables, ...data }).length || attachments.length;
    if (!(text.trim() || how.next || hasValues)) throw new Error("There is nothing to send.");
    try {
      await call("PostMessage", { ...request, ...how, expected_turn, speaker, author, text, attachments });
    } catch (error) {
      if (error.reason !== "WRONG_TURN") throw error;
      this.#turnsOver.set(speaker, expected_turn);
      this.#remember({ turn: null });
      this.#arrange();
      throw new Error(TOO_LATE);
    }
    localStorage.setItem(AUTHOR, author);
    const typed = this.#text.value; // which may have grown meanwhile
    this.#text.value = typed.startsWith(text) ? typed.slice(text.length) : typed;
    this.#files.value = "";
    if (isTurn) {
      this.#turnsOver.set(speaker, expected_turn);
      this.#variables.value = this.#data.value = "";
    }
    const due = this.#posts.find((it) => this.#isOpen(it));
    if (!this.#text.value && due && !this.#turnDue) this.#seat.value = due.speaker;
    this.#remember({ turn: null });
    this.#arrange();
  }
}
