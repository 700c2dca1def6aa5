// Who is using the console: what the server says of their token, and the name that they go by.

import { createContext } from "preact";
import { useContext } from "preact/hooks";
import { useStored } from "../tab/storage.js";

export const Caller = createContext();

export const useCaller = () => useContext(Caller);

/** A person's token says who they are. With a key, they type a name, which is this tab's own. */
export function useAuthor() {
  const { author } = useCaller();
  const [{ name }, change] = useStored("author", { name: "" });
  return { author: author || name.trim(), isFixed: Boolean(author), typed: name, setTyped: (name) => change({ name }) };
}

export const NEEDS_STEER = "A token for staff needs the claim “steer” to start, pause, resume, fork or cancel.";
