// What became of each tool call that needed approval. No single event says that.

export class ApprovalTrail {
  #asked = new Set();
  #undecided = new Map(); // by id
  #running = [];

  /** The entries that an event adds to the transcript, each as `{ kind, body }`. */
  follow(kind, body) {
    return this.#folds[kind]?.(body) ?? [];
  }

  #folds = {
    waiting: (waiting) => (waiting.speakers && !waiting.child_id ? [] : this.#ask(waiting)), // a group's repeats a member's
    member_waiting: ({ member, waiting }) => this.#ask(waiting, member),
    approval_decided: ({ approval_id, approved }) => {
      if (approved && this.#undecided.has(approval_id)) this.#running.push(this.#undecided.get(approval_id));
      this.#undecided.delete(approval_id);
    },
    tool_returned: (returned) => {
      // Two members may use one call id, and so may two turns.
      const isSame = (it) => ["call_id", "tool", "turn"].every((name) => it[name] === returned[name]);
      const at = this.#running.findIndex((it) => isSame(it) && isOf(it, returned.speaker));
      if (at < 0) return [];
      this.#running.splice(at, 1);
      return [{ kind: "approved_call_returned", body: returned }];
    },
    graph_changed: ({ renames = {} }) => {
      for (const call of [...this.#undecided.values(), ...this.#running]) {
        if (Object.hasOwn(renames, call.member)) call.member = renames[call.member];
      }
    },
    interrupted: ({ speaker }) => this.#withdraw((it) => isOf(it, speaker)),
    joined: () => this.#withdraw(() => true),
    ended: () => this.#withdraw(() => true),
  };

  /** A child's question is decided in the child's own log. */
  #ask({ speaker, approval, turn, child_id }, member) {
    if (!approval || this.#asked.has(approval.id)) return [];
    this.#asked.add(approval.id);
    this.#withdraw((it) => it.member === member); // a fork asks again, under a new id
    if (!child_id) this.#undecided.set(approval.id, { ...approval, turn, member });
    return [{ kind: "approval", body: { speaker, ...approval } }];
  }

  #withdraw(isGone) {
    const gone = [...this.#undecided.values()].filter(isGone);
    for (const { id } of gone) this.#undecided.delete(id);
    return gone.map((body) => ({ kind: "approval_withdrawn", body }));
  }
}

const isOf = ({ member }, speaker) => !member || member === speaker;
