// What this tab keeps until it closes or signs out. Nothing is shared with another tab.

import { useCallback } from "preact/hooks";
import { Observable, useObserved } from "../ui/observable.js";

const [TOKEN, OWNER] = ["nextspeaker.token", "nextspeaker.owner"];

const values = new Map(); // by key

// The first release kept a name for all tabs, which a sign-out left behind.
localStorage.removeItem("nextspeaker.author");

export const token = () => sessionStorage.getItem(TOKEN);

export const keepToken = (value) => sessionStorage.setItem(TOKEN, value);

/** Someone who signs in again after their token expired finds their drafts. Anyone else does not. */
export function claimFor({ tenant, author }) {
  const [owner, kept] = [JSON.stringify([tenant, author]), token()];
  if (sessionStorage.getItem(OWNER) === owner) return;
  sessionStorage.clear();
  values.clear();
  sessionStorage.setItem(OWNER, owner);
  if (kept) keepToken(kept);
}

/** The page is loaded again, so that nothing stays in its memory either. */
export function signOut() {
  addEventListener("pagehide", () => sessionStorage.clear()); // a call may finish meanwhile, and store a draft
  sessionStorage.clear();
  location.replace(location.pathname);
}

/** An object that survives a reload. `change` lays some fields over it, or a function's result. */
export function useStored(key, initial) {
  const stored = observableAt(key);
  const change = useCallback((fields) => {
    const before = { ...initial, ...stored.value };
    stored.value = { ...stored.value, ...(typeof fields === "function" ? fields(before) : fields) };
  }, [stored]);
  return [{ ...initial, ...useObserved(stored) }, change];
}

function observableAt(key) {
  if (!values.has(key)) {
    const observable = new Observable(JSON.parse(sessionStorage.getItem(key)));
    observable.listen((value) => write(key, value));
    values.set(key, observable);
  }
  return values.get(key);
}

function write(key, value) {
  try {
    sessionStorage.setItem(key, JSON.stringify(value));
  } catch {
    sessionStorage.removeItem(key); // The storage is full. After a reload, an older value would mislead.
  }
}
