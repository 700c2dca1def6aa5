// A value that lives outside any component, and that components can follow.

import { useLayoutEffect, useState } from "preact/hooks";

export class Observable {
  #value;
  #listeners = new Set();

  constructor(value) {
    this.#value = value;
  }

  get value() {
    return this.#value;
  }

  set value(value) {
    if (value === this.#value) return;
    this.#value = value;
    for (const listener of this.#listeners) listener(value);
  }

  /** Gives the function that stops listening. */
  listen(listener) {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }
}

export function useObserved(observable) {
  const [, redraw] = useState(observable.value);
  useLayoutEffect(() => {
    redraw(observable.value);
    return observable.listen(redraw);
  }, [observable]);
  return observable.value;
}
