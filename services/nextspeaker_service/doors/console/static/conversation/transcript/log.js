// A conversation's events, folded into the entries of its transcript. Nothing here touches the page.
//
// An entry has its event's `kind`, `body`, `seq` and `time`. A later event may add to it, as a tool's
// result does to its call, and then its `revision` grows.

import { ApprovalTrail } from "./approval-trail.js";
import { ReadingOrder } from "./order.js";
import { Path } from "./path.js";
import { isRemarkable } from "./remarks.js";

const AMOUNTS = ["input_tokens", "output_tokens", "cost"];
const TITLE_LENGTH = 160;
const GREETING_LENGTH = 14; // as in the list, the next post is added to words as short as this

export class Log {
  order = new ReadingOrder();
  path = new Path();
  lastSeq = 0;
  children = [];
  forkedFrom = "";
  migration; // the latest: its `seq` and `renames`
  #task = "";
  #firstPost = "";
  #opener;
  #lastTurn; // until its handoff, after which it can be forked
  #refusal; // until its repair
  #calls = []; // that have no result yet
  #approvals = new ApprovalTrail();
  #passages = new Map(); // by speaker: what its last search found
  #usages = new Map(); // by speaker: of the calls that led up to its next message

  /** What it is about, for a title. */
  get opening() {
    return (this.#firstPost || this.#task).slice(0, TITLE_LENGTH);
  }

  add(event) {
    const { conversation_id, seq = 0, time, ...rest } = event;
    const [[kind, body] = []] = Object.entries(rest);
    const entry = { kind, body, seq: Number(seq), time, revision: 0 };
    this.lastSeq = entry.seq || this.lastSeq;
    this.path.add(event);
    this.#folds[kind]?.(body, entry);
    for (const made of this.#approvals.follow(kind, body)) this.order.append({ ...entry, ...made });
    if (isRemarkable(entry)) this.order.append(entry);
  }

  /** One speaker's, or everyone's. A member's finished reply is stored, so it stays. */
  dropPreviews(speaker) {
    this.order.dropReplies((entry, name) => entry.kind === "delta" && (!speaker || name === speaker));
  }

  #folds = {
    started: ({ task = "", forked_from = "" }) => ([this.#task, this.forkedFrom] = [task, forked_from]),
    delta: ({ speaker, turn, attempt, text = "" }, entry) => {
      const earlier = this.order.replyOf(speaker)?.body;
      const before = earlier?.turn === turn && earlier.attempt === attempt ? earlier.text : "";
      const group = this.order.members.length > 0;
      this.order.showReply(speaker, { ...entry, body: { speaker, turn, attempt, group, text: before + text } });
    },
    message: (message, entry) => {
      if (message.role === "ROLE_HUMAN" && !message.audience && message.text) this.#noteOpening(message);
      entry.passages = this.#passages.get(message.speaker);
      if (message.turn) {
        entry.usage = this.#spend(message);
        this.#usages.delete(message.speaker);
      }
      if (message.turn && !message.interrupted) this.#lastTurn = entry;
      this.order.addMessage(entry);
    },
    post_queued: ({ speaker, message }, entry) => this.order.enqueue(speaker, { ...entry, body: message }),
    member_replied: (reply, entry) =>
      this.order.showReply(reply.speaker, { ...entry, body: reply.message, usage: this.#spend(reply) }),
    members_asked: ({ members, join }) => {
      if (join) this.order.members = members;
    },
    joined: ({ turn }) => {
      this.order.members = [];
      this.order.dropReplies((it) => it.body.turn <= turn);
    },
    retrieved: ({ speaker, passages }) => this.#passages.set(speaker, passages),
    handoff_rejected: (_, entry) => (this.#refusal = entry),
    handoff: (_, entry) => {
      entry.isRepair = Boolean(this.#refusal);
      amend(this.#lastTurn, { forkSeq: entry.seq });
      this.#lastTurn = this.#refusal = undefined;
    },
    tool_called: (call, entry) => {
      this.#spend(call);
      this.#calls.push({ speaker: call.speaker, entry });
    },
    tool_returned: (returned) => {
      // Two members may use one id.
      const at = this.#calls.findLastIndex((it) => it.speaker === returned.speaker && it.entry.body.call_id === returned.call_id);
      if (at >= 0) amend(this.#calls.splice(at, 1)[0].entry, { returned });
    },
    child_started: ({ conversation_id }) => this.children.push(conversation_id),
    child_ended: (child) => this.#spend(child),
    graph_changed: ({ renames = {} }, { seq }) => {
      this.migration = { seq, renames: new Map(Object.entries(renames)) };
      const renamed = (name) => this.migration.renames.get(name) ?? name;
      this.order.rename(renamed);
      for (const call of this.#calls) call.speaker = renamed(call.speaker);
    },
    reply_rejected: (rejected) => {
      this.#spend(rejected);
      this.dropPreviews(rejected.speaker);
    },
    interrupted: ({ speaker }) => this.dropPreviews(speaker),
    member_failed: ({ speaker }) => this.dropPreviews(speaker),
    passed: ({ speaker }) => {
      this.#usages.delete(speaker);
      this.dropPreviews(speaker);
    },
    paused: () => this.dropPreviews(),
    ended: () => {
      this.order.members = [];
      this.dropPreviews();
    },
  };

  #noteOpening({ speaker, text }) {
    this.#opener ??= speaker;
    if (speaker !== this.#opener || this.#firstPost.length > GREETING_LENGTH) return;
    this.#firstPost += `${this.#firstPost && " · "}${text}`;
  }

  /** Gives what the speaker's turn has used so far. */
  #spend({ speaker, usage = {} }) {
    const before = this.#usages.get(speaker) ?? {};
    const total = Object.fromEntries(AMOUNTS.map((it) => [it, Number(before[it] ?? 0) + Number(usage[it] ?? 0)]));
    this.#usages.set(speaker, total);
    return total;
  }
}

function amend(entry, fields) {
  if (entry) Object.assign(entry, fields, { revision: entry.revision + 1 });
}
