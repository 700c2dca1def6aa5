// Attachments, to and from the server.

import { request } from "./requests.js";

const SAVING_MS = 60_000;

/** A link could not send the token, so the file is fetched and then handed to the browser. */
export async function download(conversationId, viewer, { id, name }) {
  const path = `v1/conversations/${encodeURIComponent(conversationId)}/attachments/${encodeURIComponent(id)}`;
  const bytes = await request(`${path}?${new URLSearchParams({ viewer })}`, {}, (response) => response.blob());
  // Whatever it is, it gets a type that no browser would run as a page of ours.
  const href = URL.createObjectURL(new Blob([bytes], { type: "application/octet-stream" }));
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVING_MS);
}

/** Files as a request takes them. */
export const asAttachments = (files) => Promise.all(files.map(asAttachment));

const asAttachment = (file) =>
  new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name: file.name, media_type: file.type, data: reader.result.split(",").at(-1) });
    reader.onerror = () => reject(new Error(`${file.name} cannot be read.`));
    reader.readAsDataURL(file);
  });
