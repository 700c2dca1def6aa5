// The group that has the floor. A conversation's `waiting` has room for one member's question, so
// the others' are read from the events.

import { word } from "./api.js";

export class Group {
  #turn = 0;
  #unanswered = new Set();
  #waits = new Map(); // by member, in the listed order; null for one that waits for nothing

  add(event) {
    const { members_asked: asked, member_waiting: waits, approval_decided: decided, handed_back: back } = event;
    if (asked?.join) {
      [this.#turn, this.#unanswered] = [asked.turn, new Set()];
      this.#waits = new Map(asked.members.map((it) => [it, null]));
    }
    for (const member of asked?.members ?? []) this.#unanswered.add(member);
    if (event.graph_changed) this.#rename(new Map(Object.entries(event.graph_changed.renames ?? {})));
    if (waits) this.#waits.set(waits.member, waits.waiting);

    const answered = (event.member_replied ?? event.passed)?.speaker;
    const goesOn = (event.interrupted ?? event.child_continued ?? event.child_ended)?.speaker;
    this.#unanswered.delete(answered ?? event.member_failed?.speaker);
    for (const [member, waiting] of this.#waits) {
      const { approval, child_id } = waiting ?? {};
      const isDecided = decided && decided.approval_id === approval?.id;
      const isHandedBack = back?.speakers.includes(member) && !approval && !child_id;
      if (member === answered || member === goesOn || isDecided || isHandedBack) this.#waits.set(member, null);
    }
  }

  /** The members who are speaking, or are awaited. */
  unansweredIn(conversation) {
    return this.#isOn(conversation) ? [...this.#unanswered] : [];
  }

  /** One `waiting` for each post or approval that is due, with or without a group. */
  questionsIn(conversation) {
    const { waiting } = conversation;
    if (!waiting) return [];
    // A member's choice of who is next would be ignored.
    const ofMembers = [...this.#waits.values()].filter(Boolean).map((it) => (it.child_id ? it : { ...it, allowed: [] }));
    return (this.#isOn(conversation) ? ofMembers : [waiting])
      .filter((it) => word(it.reason) === "post")
      .flatMap(forEachSeat);
  }

  #rename(names) {
    const renamed = (member) => names.get(member) ?? member;
    this.#unanswered = new Set([...this.#unanswered].map(renamed));
    this.#waits = new Map([...this.#waits].map(([member, waiting]) => [renamed(member), waiting]));
  }

  #isOn = ({ turns = 0, end_reason }) => !end_reason && this.#turn === turns + 1;
}

/** A child's group has its members' events in the child. Approvals lead, so with none, all wait for posts. */
const forEachSeat = (waiting) =>
  waiting.speakers && !waiting.approval ? waiting.speakers.map((speaker) => ({ ...waiting, speaker })) : [waiting];
