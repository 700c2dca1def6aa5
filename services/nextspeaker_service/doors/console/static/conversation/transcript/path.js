// The way that a conversation has gone through its graph, for the drawing to light.

const REACHES_END = ["END_REASON_TERMINATED", "END_REASON_COMPLETED"];

export class Path {
  steps = new Map(); // each of `from`, `to` and `how`, which is "taken", "repair" or "refused"
  end = ""; // "END", once it has got there
  #floor = "";
  #isRepairing = false;

  add({ started, graph_changed, handoff, handoff_rejected, ended }) {
    this.#floor = (started ?? graph_changed)?.speaker ?? this.#floor;
    if (handoff_rejected) {
      this.#note(handoff_rejected.speaker, handoff_rejected.wanted, "refused");
      this.#isRepairing = true;
    }
    if (handoff) this.#take(handoff.next);
    if (REACHES_END.includes(ended?.reason)) this.#take((this.end = "END"));
  }

  #take(next) {
    this.#note(this.#floor, next, this.#isRepairing ? "repair" : "taken");
    [this.#floor, this.#isRepairing] = [next, false];
  }

  #note(from, to, how) {
    this.steps.set(JSON.stringify([from, to, how]), { from, to, how });
  }
}
