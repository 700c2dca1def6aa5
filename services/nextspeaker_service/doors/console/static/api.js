// Calls and streams.

export const TOKEN = "nextspeaker.token";
export const AUTHOR = "nextspeaker.author";
const CALL_MS = 30_000;

/** A JWT does, and a key, which has no dots, does not. */
export const tokenNamesAuthor = () => Boolean(sessionStorage.getItem(TOKEN)?.includes("."));

export class ApiError extends Error {
  constructor({ code, reason, message }) {
    super(message);
    Object.assign(this, { code, reason });
  }
}

async function request(path, options = {}) {
  const token = sessionStorage.getItem(TOKEN);
  const headers = { ...options.headers, ...(token && { authorization: `Bearer ${token}` }) };
  let response;
  try {
    response = await fetch(path, { ...options, headers });
  } catch (error) {
    if (error.name === "AbortError") throw error;
    throw new ApiError({ code: "UNAVAILABLE", message: "The server cannot be reached." });
  }
  if (response.ok) return response;
  const fromProxy = { code: "UNAVAILABLE", message: `The server answered ${response.status}.` };
  throw new ApiError(await response.json().catch(() => fromProxy));
}

export async function call(method, body = {}) {
  const service = method.includes("Graph") ? "GraphService" : "ConversationService";
  const options = { method: "POST", body: JSON.stringify(body), signal: AbortSignal.timeout(CALL_MS) };
  return (await request(`nextspeaker.v1.${service}/${method}`, options)).json();
}

/** The "speakers" or the "drawing" of a conversation's graph. */
export const ofGraph = async (part, conversation_id, signal) =>
  (await request(`console/${part}?${new URLSearchParams({ conversation_id })}`, { signal })).json();

export async function attachmentOf(id, attachmentId, viewer) {
  const path = `v1/conversations/${encodeURIComponent(id)}/attachments/${attachmentId}`;
  return (await request(`${path}?${new URLSearchParams({ viewer })}`)).blob();
}

/** Every event once and in order, across broken connections. EventSource cannot send a token. */
export async function follow(id, viewer, leaving, { onEvent, onConnection }) {
  for (let after_seq = 0; !leaving.aborted; ) {
    const signal = AbortSignal.any([leaving, await whileVisible(leaving)]);
    try {
      const query = new URLSearchParams({ follow: true, viewer, after_seq });
      const response = await request(`v1/conversations/${encodeURIComponent(id)}/events?${query}`, { signal });
      onConnection(true);
      for await (const event of eventsIn(response.body)) {
        after_seq = event.seq ?? after_seq;
        onEvent(event);
        if (event.ended) return;
      }
    } catch (error) {
      if (error instanceof ApiError && !["UNAVAILABLE", "RESOURCE_EXHAUSTED"].includes(error.code)) throw error;
    }
    if (signal.aborted) continue;
    onConnection(false);
    await pause(1000);
  }
}

/** Waits until the tab is shown, and aborts when it is hidden: a browser allows all tabs only six connections. */
async function whileVisible(signal) {
  const change = () => new Promise((done) => document.addEventListener("visibilitychange", done, { once: true, signal }));
  while (document.hidden) await change();
  const hiding = new AbortController();
  change().then(() => hiding.abort());
  return hiding.signal;
}

async function* eventsIn(body) {
  const reader = body.pipeThrough(new TextDecoderStream()).getReader();
  for (let rest = "", part; !(part = await reader.read()).done; ) {
    const frames = (rest + part.value).split("\n\n");
    rest = frames.pop();
    for (const frame of frames) {
      const data = frame.split("\n").find((line) => line.startsWith("data: "))?.slice(6);
      if (frame.startsWith("event: error")) throw new ApiError(JSON.parse(data));
      if (data) yield JSON.parse(data);
    }
  }
}

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** END_REASON_MAX_TURNS is "max turns". */
export const word = (value = "") =>
  value.replace(/^(\w+?_REASON|DECIDED_BY|STATUS|ROLE)_/, "").toLowerCase().replaceAll("_", " ");

export const tokensOf = (usage = {}) => Number(usage.input_tokens ?? 0) + Number(usage.output_tokens ?? 0);

export const parsedVariables = (text) => parsed(text, "variables");

export function parsed(text, what) {
  try {
    return JSON.parse(text.trim() || "{}");
  } catch (error) {
    throw new Error(`The ${what} are not JSON: ${error.message}`);
  }
}

export const seatsOf = ({ reason, speaker, speakers }) => speakers ?? (word(reason) === "post" ? [speaker] : []);

export function standing(conversation) {
  const { end_reason, paused, waiting, speaker, status } = conversation;
  if (end_reason) return `Ended: ${word(end_reason)}`;
  if (paused) return `Paused: ${word(paused.reason)}`;
  if (!waiting) return `${speaker} is speaking`;
  const seats = seatsOf(waiting).join(", ");
  if (word(status) === "running") return `${speaker} is speaking, and waits for ${seats || "a handoff"}`;
  if (waiting.speakers?.length > 1) return `Waiting for ${seats}`;
  if (waiting.approval) return `Waiting for ${waiting.speaker} to approve or deny`;
  return word(waiting.reason) === "post" ? `Waiting for ${waiting.speaker}` : "Waiting for a handoff";
}

export const linkTo = (id, viewer = "") =>
  `#/c/${encodeURIComponent(id)}${viewer && `?${new URLSearchParams({ viewer })}`}`;
