// Keeping the reader's place in a transcript that grows, and across a reload.
//
// A place is the `seq` of the row at the top, and how far past that row's start the reader is. With
// no place, the reader is at the end, and follows it.

const SLACK = 2; // pixels, since a zoomed page scrolls by fractions

export class PlaceKeeper {
  #box;
  #onPlace;
  #sought; // a place to go to, once its row is there and enough follows it
  #anchor; // the row at the top, and where it was
  #lastTop = 0;

  constructor(box, place, onPlace) {
    [this.#box, this.#sought, this.#onPlace] = [box, place, onPlace];
  }

  /** Null is the end. */
  goTo(place) {
    [this.#sought, this.#anchor, this.#lastTop] = [place, null, 0];
    this.#onPlace(place);
  }

  /** The reader has taken hold of the scrollbar, so the page must not pull at it. */
  stopSeeking() {
    this.#sought = null;
  }

  /** After anything that may have moved the rows or the reader. */
  settle() {
    const box = this.#box;
    if (this.#sought) {
      this.#seek();
    } else if (this.#anchor) {
      const { row, top } = this.#anchor;
      if (row.isConnected && row.offsetTop !== top) box.scrollTop += row.offsetTop - top;
      this.#mark();
    } else if (box.scrollTop < this.#lastTop - SLACK / 2 && !this.#isAtEnd) {
      this.#mark();
    } else {
      box.scrollTop = box.scrollHeight;
    }
    this.#lastTop = box.scrollTop;
  }

  get #isAtEnd() {
    const { scrollHeight, scrollTop, clientHeight, dataset } = this.#box;
    return scrollHeight - scrollTop - clientHeight < SLACK && dataset.hasLater !== "true";
  }

  #seek() {
    const row = this.#box.querySelector(`[data-seq="${this.#sought.seq}"]`);
    if (!row) return;
    const wanted = Math.max(row.offsetTop + this.#sought.past, 0);
    this.#box.scrollTop = wanted;
    this.#anchor = { row, top: row.offsetTop };
    if (Math.abs(this.#box.scrollTop - wanted) < SLACK && !this.#isAtEnd) this.#sought = null;
  }

  #mark() {
    const { scrollTop } = this.#box;
    const rows = [...this.#box.querySelectorAll("[data-seq]")];
    const row = this.#isAtEnd ? null : (rows.findLast((it) => it.offsetTop <= scrollTop) ?? rows[0]);
    this.#anchor = row && { row, top: row.offsetTop };
    this.#onPlace(row ? { seq: Number(row.dataset.seq), past: Math.round(scrollTop - row.offsetTop) } : null);
  }
}
