// What has been written and not sent. It is kept until the server has taken it.
//
// A draft stays with the seat, the question and the version of the graph that it was written for,
// so it cannot go out as anything else. Its request id lasts as long as its words do, so sending it
// again after a lost answer stores it once, even after a reload.

import { useState } from "preact/hooks";
import { asAttachments } from "../../server/files.js";
import { useAction } from "../../server/hooks.js";
import { ask, newRequestId } from "../../server/requests.js";
import { useAuthor } from "../../shell/caller.js";
import { useStored } from "../../tab/storage.js";

const UNWRITTEN = { text: "", next: "", data: {}, variables: {}, question: null, attempt: null };
const BLANK = { ...UNWRITTEN, seat: "", version: "", audience: [], answered: null };

export const GRAPH_CHANGED = "The graph has changed, and a name may now mean someone else. Choose the seat again.";

export function useDraft(id, kind) {
  const [draft, change] = useStored(`${kind} ${id}`, BLANK);
  const [files, setFiles] = useState([]);
  const { author } = useAuthor();
  const action = useAction();

  /** `post` is given what every post has, and may give back more fields to change once it is sent. */
  const send = (version, post) => action.run(async () => {
    const attempt = attemptAt(draft, files);
    change({ attempt });
    const attachments = await asAttachments(files);
    // The page may be behind, and the server would take the seat's name as the new version means it.
    const { conversation } = await ask("situation", { conversation_id: id });
    if (conversation.graph_version !== version) throw new Error("This was not sent, since the graph has changed.");

    const after = await post({ conversation_id: id, request_id: attempt.id, author, text: draft.text, attachments });
    setFiles((now) => now.filter((it) => !files.includes(it)));
    // More may have been typed meanwhile.
    change(({ text }) => ({ ...UNWRITTEN, text: text.startsWith(draft.text) ? text.slice(draft.text.length) : text, ...after }));
  });

  const hasValues = (entered) => Object.values(entered).some(Boolean);
  return {
    ...draft,
    files,
    isBegun: Boolean(draft.text || draft.next || files.length) || hasValues(draft.data) || hasValues(draft.variables),
    isSending: action.isBusy,
    error: action.error,
    // Once the text has been cleared, the same words are a new message.
    edit: (fields) => change(fields.text === "" ? { ...fields, attempt: null } : fields),
    setFiles,
    send,
  };
}

/** The last attempt, if this one repeats it. A reload loses the files, so fewer of them still do. */
function attemptAt({ attempt: last, text, data, variables }, files) {
  const words = JSON.stringify([text.trim(), data, variables]);
  const names = files.map((it) => `${it.name} ${it.size}`);
  const isRepeat = last?.words === words && names.every((it) => last.names.includes(it));
  return isRepeat ? last : { id: newRequestId(), words, names };
}

/** The draft's own seat once it has one, which is none after a migration. Until then, `usual`. */
export function seatOf(draft, cast, usual) {
  if (!draft.seat) return usual;
  return draft.version === cast.version ? draft.seat : "";
}
