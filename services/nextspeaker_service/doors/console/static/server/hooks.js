// How components read from the server, and act on it.

import { useEffect, useRef, useState } from "preact/hooks";
import { newRequestId, pause } from "./requests.js";
import { noteChange } from "./streams.js";

const RETRY_MS = 1000;
const LEAST_REST_MS = 100;
const MOST_REST_MS = 3000;
const UNANSWERED = "The server did not answer, so this may not have been done. It is safe to try again.";

/** Runs `start` with a signal that aborts when `keys` change or the component goes. */
export function useTask(start, keys) {
  useEffect(() => {
    const leaving = new AbortController();
    start(leaving.signal);
    return () => leaving.abort();
  }, keys);
}

/**
 * Gives `{ value }`, `{ error }`, or `{}` until `load` has finished for these `keys`.
 *
 * A new `revision` loads again while the last value stays, and `load` is given that value. An outage
 * is no error here: the page has one notice for it, and this keeps trying.
 */
export function useLoad(load, keys, revision) {
  const key = JSON.stringify(keys);
  const [result, setResult] = useState({});
  const refresh = useRef();
  useTask((signal) => {
    let value;
    refresh.current = oneAtATime(async () => {
      if (signal.aborted) return;
      try {
        value = await load(signal, value);
        if (!signal.aborted) setResult({ key, value });
      } catch (error) {
        if (error.isPassing) await pause(RETRY_MS).then(refresh.current);
        else if (!signal.aborted) setResult({ key, error });
      }
    });
  }, [key]);
  useEffect(() => void refresh.current(), [key, revision]);
  return result.key === key ? result : {};
}

/** Calls that come while `work` runs make it run once more, after a rest that grows with its cost. */
function oneAtATime(work) {
  let [isRunning, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isRunning) return;
    for (isRunning = true; isWanted; ) {
      isWanted = false;
      const started = performance.now();
      await work();
      await pause(Math.min(Math.max(performance.now() - started, LEAST_REST_MS), MOST_REST_MS));
    }
    isRunning = false;
  };
}

/**
 * Something that a person does. `run(work, what)` does nothing while an earlier run is under way.
 *
 * `work` is given a request id. That stays the same until the same `what` has been answered, so
 * trying again after a lost answer does not do it twice.
 */
export function useAction() {
  const [state, setState] = useState({ isBusy: false });
  const last = useRef({}).current;
  async function run(work, what = "") {
    if (last.isBusy) return;
    if (!last.id || last.what !== what) Object.assign(last, { id: newRequestId(), what });
    last.isBusy = true;
    setState({ isBusy: true });
    let error;
    try {
      await work(last.id);
      last.id = "";
    } catch (cause) {
      error = cause.code === "UNAVAILABLE" ? new Error(UNANSWERED) : cause;
    }
    last.isBusy = false;
    setState({ isBusy: false, error });
    noteChange();
  }
  return { ...state, run };
}
