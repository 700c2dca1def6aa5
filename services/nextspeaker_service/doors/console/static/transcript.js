// What was said, as it is said.

import { linkTo, tokensOf, word } from "./api.js";
import { argumentsOf } from "./approval.js";
import { attachmentRow } from "./attachments.js";
import { counted, h } from "./dom.js";

const UNREMARKABLE = ["hint", "only", "client", "back"];

export class Transcript {
  element = h("div.transcript", { role: "log", tabIndex: 0, "aria-label": "Transcript" });
  #kinds;
  #viewer;
  #fork;
  #preview = null;
  #lastTurn = null;
  #refusal = null;
  #calls = new Map();
  #scrollDue = false;

  constructor(speakers, viewer, fork) {
    this.#kinds = new Map(speakers.map((it) => [it.name, it.kind]));
    this.#viewer = viewer;
    this.#fork = fork;
  }

  /** A person's token is sent no variables, usage or searches. */
  get #asPerson() {
    return this.#kinds.get(this.#viewer) === "human";
  }

  add(event) {
    const { conversation_id, seq, time, ...rest } = event;
    const [[kind, body] = []] = Object.entries(rest);
    this.keepingPlace(() => {
      this.#show[kind]?.(body, event);
      for (const file of body?.attachments ?? []) this.#append(attachmentRow(conversation_id, this.#viewer, file));
    });
  }

  /** Follows the end, unless the reader has scrolled away from it. */
  keepingPlace(change) {
    const log = this.element;
    if (!this.#scrollDue && log.scrollHeight - log.scrollTop - log.clientHeight < 60) {
      this.#scrollDue = true;
      requestAnimationFrame(() => ((log.scrollTop = log.scrollHeight), (this.#scrollDue = false)));
    }
    change();
  }

  dropPreview() {
    this.#preview?.element.remove();
    this.#preview = null;
  }

  #show = {
    started: ({ task, forked_from }) => {
      if (forked_from) this.#note("", "A fork of ", h("a", { href: linkTo(forked_from) }, forked_from));
      if (task) this.#append(h("div.task", {}, h("strong", {}, "Task"), h("p.text", {}, task)));
    },
    delta: ({ speaker, turn, attempt, text = "" }) => {
      if (this.#preview?.key !== `${turn} ${attempt}`) {
        this.dropPreview();
        const element = this.#bubble({ speaker, turn }, "");
        element.classList.add("live");
        element.ariaHidden = true; // a screen reader gets the finished message
        this.element.append(element);
        this.#preview = { key: `${turn} ${attempt}`, element };
      }
      this.#preview.element.querySelector(".text").append(text);
    },
    message: (message) => {
      if (message.turn) this.dropPreview();
      const bubble = this.#append(this.#bubble(message, message.text ?? (message.attachments ? "" : "…")));
      if (message.turn) this.#lastTurn = bubble;
      for (const { number, title, location, document_id } of message.sources ?? []) {
        this.#note(".source", `[${number}] ${[...new Set([title, location, document_id])].filter(Boolean).join(" · ")}`);
      }
      const fields = Object.entries(message.data ?? {}).filter(([name, it]) => name !== "text" || it !== message.text);
      if (fields.length) this.#note(".data", `Data: ${fields.map(([name, it]) => `${name} = ${JSON.stringify(it)}`).sort().join(", ")}`);
      this.#variables(message.variables);
    },
    retrieved: ({ speaker, passages = [], recalled = [] }) => {
      if (this.#asPerson) return;
      const found = [passages.length && counted(passages.length, "passage"), recalled.length && counted(recalled.length, "earlier message")];
      this.#note(".retrieved", `A search for ${speaker} found ${found.filter(Boolean).join(" and ") || "nothing"}.`);
    },
    reply_rejected: ({ speaker, detail = "" }) => {
      this.dropPreview();
      this.#note(".refused", `${speaker}'s reply does not fit its output. ${detail}`);
    },
    waiting: ({ speaker, approval }) => {
      if (!approval) return;
      const question = `${speaker} is asked to approve ${approval.tool ?? "a tool call"}.`;
      this.#append(h("div.note", {}, question, approval.arguments && argumentsOf(approval)));
    },
    approval_decided: ({ speaker, author, tool = "the call", approved, timed_out, text }) => {
      const verdict = approved ? "approved" : timed_out ? "did not decide in time, which denies" : "denied";
      const who = author ? `${speaker} (${author})` : speaker;
      this.#note(approved ? ".approved" : ".refused", `${who} ${verdict} ${tool}${text ? `: ${text}` : "."}`);
    },
    handoff: ({ next, decided_by }, { seq }) => {
      const how = word(decided_by);
      if (this.#refusal) this.#refusal.append(h("span.repair", {}, `Repaired by ${how}: ${next} speaks next.`));
      else if (!UNREMARKABLE.includes(how)) this.#note("", `${next} is next, by ${how}.`);
      const fork = h("button.link", { onclick: () => this.#fork(seq), title: "Copy it up to here" }, "Fork");
      this.#lastTurn?.querySelector("header").append(fork);
      this.#lastTurn = this.#refusal = null;
    },
    handoff_rejected: ({ speaker, wanted = "", reason, allowed = [] }) => {
      const choices = `Allowed: ${allowed.join(", ") || "nobody"}.`;
      this.#refusal = this.#note(".refused", `Refused: ${speaker} → ${wanted} (${word(reason)}). ${choices}`);
    },
    tool_called: ({ speaker, tool = "", call_id, arguments: given = "" }) => {
      if (this.#viewer && this.#viewer !== speaker) return; // it is in nobody else's prompt
      const summary = h("summary", {}, `${speaker} called `, h("code", {}, tool));
      this.#calls.set(call_id, this.#append(h("details.tool", {}, summary, h("pre", {}, given))));
    },
    tool_returned: ({ call_id, result = "", is_error, variables }) => {
      const call = this.#calls.get(call_id);
      call?.firstChild.append(h(is_error ? "span.failed" : "span.quiet", {}, ` → ${result.slice(0, 60)}`));
      call?.append(h("pre", {}, result));
      this.#variables(variables);
    },
    passed: ({ speaker, timed_out }) => this.#note("", `${speaker} ${timed_out ? "timed out" : "passed"}.`),
    child_started: ({ speaker, conversation_id }) =>
      this.#note("", `${speaker} is a graph: `, h("a", { href: linkTo(conversation_id) }, "see its conversation")),
    guard_failed: ({ speaker, target, detail = "" }) =>
      this.#note(".refused", `The guard on ${speaker} → ${target} failed. ${detail}`),
    selection_failed: ({ detail = "" }) => this.#note("", `Nobody was selected${detail && `: ${detail}`}.`),
    paused: ({ reason, detail = "" }) => {
      this.dropPreview();
      if (word(reason) !== "requested") this.#note(".refused", `Paused: ${word(reason)}. ${detail}`);
    },
    ended: ({ reason, turns = 0 }) => {
      this.dropPreview();
      this.#note(".end", `Ended: ${word(reason)}, after ${counted(turns, "turn")}`);
    },
  };

  #bubble({ speaker, author, turn, audience, truncated, usage, warning }, text) {
    const facts = [
      !turn && "out of turn",
      audience && `only to ${audience.join(", ")}`,
      truncated && "cut off",
      warning,
      !this.#asPerson && tokensOf(usage) && counted(tokensOf(usage), "token"),
    ];
    return h(`article.message.is-${this.#kinds.get(speaker)}`, {},
      h("header", {}, h("strong", {}, speaker), author && h("span", {}, author),
        h("span.quiet", {}, facts.filter(Boolean).join(" · "))),
      h("p.text", { dir: "auto" }, text));
  }

  #variables(values) {
    const set = Object.entries(values ?? {}).map(([name, value]) => `${name} = ${JSON.stringify(value)}`);
    if (set.length && !this.#asPerson) this.#note("", `Set ${set.sort().join(", ")}`);
  }

  #note(classes, ...content) {
    return this.#append(h(`p.note${classes}`, {}, content));
  }

  #append(element) {
    return this.element.insertBefore(element, this.#preview?.element ?? null);
  }
}
