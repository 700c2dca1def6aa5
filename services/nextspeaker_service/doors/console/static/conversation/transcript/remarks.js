// What the transcript says of each event that is not a message.

import { linkToRelative } from "../../tab/address.js";
import { counted, listed, shortVersion } from "../../ui/formats.js";
import { html } from "../../ui/html.js";
import { plain } from "../../ui/words.js";

const EXPECTED = ["DECIDED_BY_HINT", "DECIDED_BY_ONLY", "DECIDED_BY_CLIENT", "DECIDED_BY_BACK", "DECIDED_BY_FALLBACK"];

const note = (words, detail) => ({ tone: "", words, detail });
const fault = (words, detail) => ({ tone: "refused", words, detail });

/** By kind: a function from the body and its entry to a remark, or to nothing if none is called for. */
export const REMARKS = {
  handoff: ({ next, decided_by }, { isRepair }) =>
    (isRepair || !EXPECTED.includes(decided_by)) && {
      tone: isRepair ? "repair" : "",
      words: `${next} speaks next, ${plain(decided_by)}.`,
    },
  handoff_rejected: ({ speaker, wanted = "", reason, allowed = [] }) =>
    fault(`${speaker} asked for ${wanted}, but ${plain(reason)}.`, `Allowed: ${allowed.join(", ") || "nobody"}.`),
  guard_failed: ({ speaker, target, detail }) =>
    fault(`The condition on the way from ${speaker} to ${target} could not be worked out.`, detail),
  selection_failed: ({ detail }) => note("The model could not choose who speaks next.", detail),
  reply_rejected: ({ speaker, detail }) => fault(`A reply by ${speaker} did not fit its form.`, detail),
  passed: ({ speaker, timed_out }) => note(`${speaker} ${timed_out ? "did not answer in time" : "passed"}.`),
  retrieved: ({ speaker, passages = [], recalled = [] }) => {
    const found = [[passages, "passage"], [recalled, "earlier message"]].filter(([all]) => all.length);
    return note(`${speaker} searched, and found ${listed(found.map(([all, noun]) => counted(all.length, noun))) || "nothing"}.`);
  },
  approval_decided: ({ speaker, author, tool = "the call", approved, timed_out, text }) => {
    const verdict = approved ? "approved" : timed_out ? "did not decide in time, which denies" : "denied";
    const words = `${author ? `${author} (${speaker})` : speaker} ${verdict} ${tool}${text ? `: ${text}` : "."}`;
    return { tone: approved ? "approved" : "refused", words };
  },
  // The next two are not events. approval-trail.js makes them out of several.
  approved_call_returned: ({ tool, is_error }) =>
    is_error
      ? fault(`${tool} gave an error.`, "It may still have taken effect, so check before you repeat it.")
      : { tone: "approved", words: `${tool} has run.` },
  approval_withdrawn: ({ tool = "a tool call" }) => fault(`The request to approve ${tool} was withdrawn, so it did not run.`),
  members_asked: ({ speaker, members, join }) => note(`${speaker} asks ${listed(members)}${join ? "" : " again"}.`),
  member_failed: ({ speaker, reason, detail }) => fault(`${speaker} is held up: ${plain(reason)}.`, detail),
  joined: ({ speaker, cancelled }) => cancelled && note(`${speaker} went on without ${listed(cancelled)}.`),
  child_started: ({ speaker, conversation_id }) =>
    note(html`${speaker} takes its turn in <a href=${linkToRelative(conversation_id)}>a conversation of its own</a>.`),
  taken_over: ({ author = "A person", speakers }) => note(`${author} took over from ${listed(speakers)}.`),
  handed_back: ({ speakers }) => note(`Handed back to ${listed(speakers)}.`),
  graph_changed: ({ previous_version, graph_version, renames = {} }) => {
    const versions = `from version ${shortVersion(previous_version)} to ${shortVersion(graph_version)}`;
    const renamed = Object.entries(renames).map(([old, name]) => `; ${old} is now ${name}`);
    return note(`The graph changed ${versions}${renamed.sort().join("")}.`);
  },
  paused: ({ reason, detail }) => reason !== "PAUSE_REASON_REQUESTED" && fault(`Paused: ${plain(reason)}.`, detail),
  ended: ({ reason, turns }) => ({ tone: "end", words: `Ended after ${counted(turns, "turn")}: ${plain(reason)}.` }),
};

/** Whether it has a line of its own. Messages and approvals are given their places by the log. */
export function isRemarkable(entry) {
  const { kind, body } = entry;
  if (kind === "started") return Boolean(body.task || body.forked_from || body.attachments);
  return kind === "tool_called" || Boolean(REMARKS[kind]?.(body, entry));
}
