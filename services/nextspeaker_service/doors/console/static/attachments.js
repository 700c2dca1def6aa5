// Files, to and from the server.

import { attachmentOf } from "./api.js";
import { counted, errorBox, h } from "./dom.js";

const SAVING_MS = 60_000;

/** A button, since a link cannot send a token. */
export function attachmentRow(conversationId, viewer, { id, name, media_type, size = 0 }) {
  const errors = errorBox();
  const onclick = () => errors.attempt(async () => {
    // Whatever it is, it has a type that no browser would run as a page of ours.
    const bytes = new Blob([await attachmentOf(conversationId, id, viewer)], { type: "application/octet-stream" });
    const href = URL.createObjectURL(bytes);
    h("a", { href, download: name }).click();
    setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
  });
  return h("div.note.attachment", {},
    "Attached", h("button.link", { onclick, title: "Download" }, name), `${media_type}, ${counted(size, "byte")}`, errors);
}

/** The files of an input, as a request takes them. */
export const attachmentsFrom = (input) => Promise.all([...input.files].map((file) => new Promise((resolve, reject) => {
  const reader = new FileReader();
  reader.onload = () => resolve({ name: file.name, media_type: file.type, data: reader.result.split(",")[1] });
  reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
  reader.readAsDataURL(file);
})));
