// What was said, as it is said.

import { linkTo, tokensOf, word } from "./api.js";
import { argumentsOf } from "./approval.js";
import { attachmentRow } from "./attachments.js";
import { counted, h } from "./dom.js";
import { ReadingOrder } from "./order.js";

const UNREMARKABLE = ["hint", "only", "client", "back"];

const assignments = (entries) => entries.map(([name, it]) => `${name} = ${JSON.stringify(it)}`).sort().join(", ");

export class Transcript {
  element = h("div.transcript", { role: "log", tabIndex: 0, "aria-label": "Transcript" });
  #order = new ReadingOrder(this.element);
  #kinds;
  #viewer;
  #fork;
  #lastTurn = null;
  #refusal = null;
  #calls = new Map();
  #approvals = new Set();
  #usages = new Map(); // of members, whose messages do not repeat it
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
      if (kind !== "message") for (const row of this.#files(body, event)) this.#append(row);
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

  /** One speaker's, or everyone's. A member's finished reply is stored, so it stays. */
  dropPreview(speaker) {
    this.#order.dropReplies((it) => it.attempt && (!speaker || it.speaker === speaker));
  }

  #show = {
    started: ({ task, forked_from }) => {
      if (forked_from) this.#note("", "A fork of ", h("a", { href: linkTo(forked_from) }, forked_from));
      if (task) this.#append(h("div.task", {}, h("strong", {}, "Task"), h("p.text", {}, task)));
    },
    delta: ({ speaker, turn, attempt, text = "" }) => {
      const shown = this.#order.replyOf(speaker);
      if (shown?.turn !== turn || shown.attempt !== attempt) {
        const element = this.#bubble({ speaker, turn }, "");
        element.classList.add("live");
        element.ariaHidden = true; // a screen reader gets the finished message
        this.#order.showReply({ speaker, turn, attempt, element });
      }
      this.#order.replyOf(speaker).element.querySelector(".text").append(text);
    },
    message: (message, event) => {
      const usage = message.group ? this.#usages.get(message.speaker) : message.usage;
      const entry = this.#entry({ ...message, usage }, event);
      this.#order.addMessage(message, event.seq, entry);
      if (message.turn && !message.interrupted) this.#lastTurn = entry;
    },
    post_queued: ({ speaker, message }, event) => this.#order.enqueue(speaker, this.#entry(message, event, "queued")),
    interrupted: ({ speaker }) => this.dropPreview(speaker),
    members_asked: ({ speaker, members, join }) => {
      if (join) this.#order.members = members;
      this.#note("", `${speaker} asks ${members.join(", ")}${join ? "" : " again"}.`);
    },
    member_waiting: ({ waiting }) => this.#show.waiting(waiting),
    member_replied: ({ speaker, message, usage }, event) => {
      this.#usages.set(speaker, usage);
      const element = this.#entry({ ...message, usage }, event, "waits for the others");
      this.#order.showReply({ speaker, turn: message.turn, element });
    },
    member_failed: ({ speaker, reason, detail = "" }) => {
      this.dropPreview(speaker);
      this.#note(".refused", `${speaker} could not reply: ${word(reason)}. ${detail}`);
    },
    joined: ({ speaker, turn, cancelled }) => {
      this.#order.members = [];
      this.#order.dropReplies((it) => it.turn <= turn);
      if (cancelled) this.#note("", `${speaker} went on without ${cancelled.join(", ")}.`);
    },
    taken_over: ({ author = "A person", speakers }) => this.#note("", `${author} took over from ${speakers.join(", ")}.`),
    handed_back: ({ speakers }) => this.#note("", `Handed back to ${speakers.join(", ")}.`),
    graph_changed: ({ previous_version, graph_version, renames = {} }) => {
      const versions = `from version ${previous_version.slice(0, 8)} to ${graph_version.slice(0, 8)}`;
      const renamed = Object.entries(renames).map(([old, name]) => `; ${old} is now ${name}`);
      const names = new Map(Object.entries(renames));
      this.#order.rename(names);
      for (const [key, call] of [...this.#calls]) this.#calls.set(key.replace(/.*/, (it) => names.get(it) ?? it), call);
      this.#note("", `The graph changed ${versions}${renamed.sort().join("")}.`);
    },
    retrieved: ({ speaker, passages = [], recalled = [] }) => {
      if (this.#asPerson) return;
      const found = [passages.length && counted(passages.length, "passage"), recalled.length && counted(recalled.length, "earlier message")];
      this.#note(".retrieved", `A search for ${speaker} found ${found.filter(Boolean).join(" and ") || "nothing"}.`);
    },
    reply_rejected: ({ speaker, detail = "" }) => {
      this.dropPreview(speaker);
      this.#note(".refused", `${speaker}'s reply does not fit its output. ${detail}`);
    },
    waiting: ({ speaker, approval }) => {
      if (!approval || this.#approvals.has(approval.id)) return; // a group repeats its first question
      this.#approvals.add(approval.id);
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
      this.#calls.set(`${speaker}\n${call_id}`, this.#append(h("details.tool", {}, summary, h("pre", {}, given))));
    },
    tool_returned: ({ speaker, call_id, result = "", is_error, variables }) => {
      const call = this.#calls.get(`${speaker}\n${call_id}`); // two members may use one id
      call?.firstChild.append(h(is_error ? "span.failed" : "span.quiet", {}, ` → ${result.slice(0, 60)}`));
      call?.append(h("pre", {}, result));
      for (const note of this.#variables(variables)) this.#append(note);
    },
    passed: ({ speaker, timed_out }) => {
      this.dropPreview(speaker);
      this.#note("", `${speaker} ${timed_out ? "timed out" : "passed"}.`);
    },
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
      this.#order.members = [];
      this.dropPreview();
      this.#note(".end", `Ended: ${word(reason)}, after ${counted(turns, "turn")}`);
    },
  };

  /** A message with all that goes under it, so that they move together. */
  #entry(message, event, pending = "") {
    const sources = (message.sources ?? []).map(({ number, title, location, document_id }) =>
      h("p.note.source", {}, `[${number}] ${[...new Set([title, location, document_id])].filter(Boolean).join(" · ")}`));
    const fields = Object.entries(message.data ?? {}).filter(([name, it]) => name !== "text" || it !== message.text);
    return h(pending ? "div.entry.pending" : "div.entry", {},
      this.#bubble(message, message.text ?? (message.attachments ? "" : "…"), pending),
      sources,
      fields.length && h("p.note.data", {}, `Data: ${assignments(fields)}`),
      this.#variables(message.variables),
      this.#files(message, event));
  }

  #bubble({ speaker, author, role, turn, audience, truncated, interrupted, usage, warning }, text, pending) {
    const facts = [
      pending || (!turn && "out of turn"),
      audience && `only to ${audience.join(", ")}`,
      interrupted ? "interrupted" : truncated && "cut off",
      warning,
      !this.#asPerson && tokensOf(usage) && counted(tokensOf(usage), "token"),
    ];
    return h(`article.message.is-${word(role) === "human" ? "human" : this.#kinds.get(speaker)}`, {},
      h("header", {}, h("strong", {}, speaker), author && h("span", {}, author),
        h("span.quiet", {}, facts.filter(Boolean).join(" · "))),
      h("p.text", { dir: "auto" }, text));
  }

  #variables(values) {
    const set = Object.entries(values ?? {});
    return set.length && !this.#asPerson ? [h("p.note", {}, `Set ${assignments(set)}`)] : [];
  }

  #files(body, { conversation_id }) {
    return (body?.attachments ?? []).map((file) => attachmentRow(conversation_id, this.#viewer, file));
  }

  #note(classes, ...content) {
    return this.#append(h(`p.note${classes}`, {}, content));
  }

  #append(element) {
    return this.#order.append(element);
  }
}
