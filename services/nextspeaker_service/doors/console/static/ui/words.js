// Plain words for the API's names. A test fails if one of those is missing here.

import { listed } from "./formats.js";

export const WORDS = {
  STATUS_RUNNING: "Running",
  STATUS_WAITING: "Waiting",
  STATUS_PAUSED: "Paused",
  STATUS_ENDED: "Ended",

  ROLE_HUMAN: "person",
  ROLE_AI: "model",

  WAIT_REASON_POST: "a reply",
  WAIT_REASON_HANDOFF: "a choice of who speaks next",

  PAUSE_REASON_REQUESTED: "on request",
  PAUSE_REASON_PROVIDER_UNAVAILABLE: "a service that it needs is down",
  PAUSE_REASON_SPEAKER_FAILED: "a reply could not be made",
  PAUSE_REASON_CRASH_LOOP: "the server kept stopping on this turn",

  END_REASON_TERMINATED: "a speaker finished it",
  END_REASON_COMPLETED: "it reached its end",
  END_REASON_NO_HANDOFF: "nobody could speak next",
  END_REASON_CANCELLED: "it was cancelled",
  END_REASON_MAX_TURNS: "it reached its limit on turns",
  END_REASON_MAX_UNATTENDED_TURNS: "it went too long without a person",
  END_REASON_MAX_TOTAL_TOKENS: "it reached its limit on tokens",
  END_REASON_MAX_COST: "it reached its limit on cost",
  END_REASON_MAX_DURATION: "it ran out of time",

  DECIDED_BY_HINT: "as the last speaker asked",
  DECIDED_BY_CLIENT: "as a person chose",
  DECIDED_BY_ONLY: "as the only choice",
  DECIDED_BY_TOWARD: "as the way to the one who was asked for",
  DECIDED_BY_SELECT: "as a model chose",
  DECIDED_BY_BACK: "as the one who asked",
  DECIDED_BY_ROUND_ROBIN: "as the next in order",
  DECIDED_BY_RANDOM: "by a random choice",
  DECIDED_BY_FALLBACK: "as the graph's fallback",
  DECIDED_BY_TIMEOUT: "since time ran out",

  REJECT_REASON_NO_EDGE: "the graph does not allow that",
  REJECT_REASON_UNKNOWN_SPEAKER: "there is no such speaker",
  REJECT_REASON_EDGE_CLOSED: "that way is closed for now",

  // The kinds of speaker.
  llm: "Model",
  human: "Person",
  script: "Fixed text",
  function: "Code",
  remote: "Remote service",
  graph: "Another graph",
  parallel: "Group",

  // What a request to a model was for.
  reply: "Reply",
  summary: "Summary",
  select: "Choice of who speaks next",
};

/** A later server may send a value that this page does not know. */
export const plain = (name) => WORDS[name] ?? "no reason was given";

/** STATUS_PAUSED is "paused", for a class or an address. */
export const statusName = (status) => status.replace("STATUS_", "").toLowerCase();

/** Where a conversation stands, in a few words. */
export function standing({ status, end_reason, paused, waiting, speaker, taken_over = {} }) {
  if (end_reason) return `Ended: ${plain(end_reason)}`;
  if (paused) return paused.reason === "PAUSE_REASON_REQUESTED" ? "Paused" : `Paused: ${plain(paused.reason)}`;
  if (!waiting) return `${speaker} is speaking`;
  const seats = waiting.speakers ?? (waiting.reason === "WAIT_REASON_POST" ? [waiting.speaker] : []);
  const nameOf = (seat) => (Object.hasOwn(taken_over, seat) ? `${taken_over[seat]} (as ${seat})` : seat);
  const awaited = listed(seats.map(nameOf)) || plain(waiting.reason);
  if (status === "STATUS_RUNNING") return `${speaker} is speaking, and waits for ${awaited}`;
  return waiting.approval && seats.length === 1 ? `Needs approval by ${awaited}` : `Waiting for ${awaited}`;
}
