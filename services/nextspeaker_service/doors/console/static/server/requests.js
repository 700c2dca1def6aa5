// Calls to the server, and what they show about the connection and the token.

import { token } from "../tab/storage.js";
import { Observable } from "../ui/observable.js";

const CALL_MS = 60_000;

/** Whether the last call got through. */
export const isReachable = new Observable(true);

/** The error with which the server last refused the token. */
export const tokenRefusal = new Observable(null);

export class ApiError extends Error {
  constructor({ code, reason, message }) {
    super(message);
    Object.assign(this, { code, reason });
  }

  /** Whether the same call may work a moment later. */
  get isPassing() {
    return this.code === "UNAVAILABLE" || this.code === "RESOURCE_EXHAUSTED";
  }
}

/** `read` is given the response. A connection may break while it reads, so that is covered too. */
export async function request(path, options, read) {
  const headers = token() ? { authorization: `Bearer ${token()}` } : {};
  try {
    const response = await fetch(path, { ...options, headers });
    if (!response.ok) throw new ApiError(await response.json());
    isReachable.value = true;
    return await read(response);
  } catch (cause) {
    if (options.signal?.reason?.name === "AbortError") throw options.signal.reason;
    const isAnswer = cause instanceof ApiError && cause.code; // and not a proxy's page
    const error = isAnswer ? cause : new ApiError({ code: "UNAVAILABLE", message: "The server cannot be reached." });
    isReachable.value = error.code !== "UNAVAILABLE";
    if (error.code === "UNAUTHENTICATED") tokenRefusal.value = error;
    throw error;
  }
}

function json(path, options, leaving) {
  const signal = AbortSignal.any([AbortSignal.timeout(CALL_MS), leaving].filter(Boolean));
  return request(path, { ...options, signal }, (response) => response.json());
}

/** One of the API's RPCs. */
export function call(method, body, signal) {
  const service = method.includes("Graph") ? "GraphService" : "ConversationService";
  return json(`nextspeaker.v1.${service}/${method}`, { method: "POST", body: JSON.stringify(body) }, signal);
}

/** One of the console's own routes. */
export const ask = (route, query, signal) => json(`console/${route}?${new URLSearchParams(query)}`, {}, signal);

export async function allGraphs(signal) {
  const all = [];
  let page_token;
  do {
    const page = await call("ListGraphs", { page_size: 1000, page_token }, signal);
    all.push(...(page.graphs ?? []));
    page_token = page.next_page_token;
  } while (page_token);
  return all;
}

/** `randomUUID` is missing from a page that came over plain HTTP. */
export const newRequestId = () => crypto.getRandomValues(new Uint32Array(4)).join("-");

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
