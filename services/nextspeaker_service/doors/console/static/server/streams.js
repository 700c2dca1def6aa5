// Following a conversation, and following all of them, across broken connections.

import { Observable } from "../ui/observable.js";
import { ApiError, ask, pause, request } from "./requests.js";

const RETRY_MS = 1000;
const BETWEEN_CHANGES_MS = 500;
const POLL_MS = 3000;

/** It grows whenever any conversation may have changed. */
export const changes = new Observable(0);

export const noteChange = () => (changes.value += 1);

export async function followChanges(leaving) {
  let seen = "";
  await keepTrying(leaving, async (signal) => {
    const { mark } = await ask("changes", { seen }, signal);
    if (mark === seen) return;
    seen = mark;
    noteChange();
    await pause(BETWEEN_CHANGES_MS);
  });
}

/** For a token that names its conversations, and so is told nothing of the tenant as a whole. */
export const pollForChanges = (leaving) => keepTrying(leaving, () => pause(POLL_MS).then(noteChange));

/** Where a conversation's events are, as one viewer hears them, or as any of the caller's seats does. */
export const eventsFor = (id, viewer) => `v1/conversations/${encodeURIComponent(id)}/events?${new URLSearchParams({ follow: true, viewer })}`;
export const eventsForAllSeats = (id) => `console/events?${new URLSearchParams({ conversation_id: id })}`;

/** Every event once and in order, until the last. An EventSource could not send a token. */
export async function followEvents(source, leaving, { onConnect, onEvent }) {
  const over = new AbortController();
  let after_seq = 0;
  await keepTrying(AbortSignal.any([leaving, over.signal]), async (signal) => {
    await request(`${source}&after_seq=${after_seq}`, { signal }, async ({ body }) => {
      onConnect();
      for await (const event of eventsIn(body)) {
        after_seq = event.seq ?? after_seq;
        // Apart from the reading, so that a fault in it is not taken for a broken connection.
        queueMicrotask(() => onEvent(event));
        if (event.ended) over.abort();
      }
    });
    await pause(RETRY_MS);
  });
}

/** Repeats `attempt` while the tab is shown, since a browser allows all its tabs only six connections. */
async function keepTrying(leaving, attempt) {
  const visibilityChange = (signal) =>
    new Promise((done) => document.addEventListener("visibilitychange", done, { once: true, signal }));
  while (!leaving.aborted) {
    while (document.hidden) await visibilityChange(leaving);
    const over = new AbortController();
    visibilityChange(over.signal).then(() => over.abort());
    try {
      await attempt(AbortSignal.any([leaving, over.signal]));
    } catch (error) {
      if (error.isPassing) await pause(RETRY_MS);
      else if (error.name !== "AbortError") throw error;
    } finally {
      over.abort();
    }
  }
}

async function* eventsIn(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const frames = (rest + part.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const data = frame.split("\n").find((line) => line.startsWith("data: "))?.slice("data: ".length);
      if (frame.startsWith("event: error")) throw new ApiError(JSON.parse(data));
      if (data) yield JSON.parse(data);
    }
  }
}
