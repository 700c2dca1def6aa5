// The address bar holds all that says which page is shown, so any link survives a reload.

import { TOKEN } from "./api.js";
import { showConversation } from "./conversation.js";
import { field, fill, h } from "./dom.js";
import { showHome } from "./home.js";

const main = document.querySelector("main");
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const page = h("div.page");
  fill(main, page);
  try {
    const [, id, query] = location.hash.match(/^#\/c\/([^?]+)\??(.*)/) ?? [];
    const viewer = new URLSearchParams(query).get("viewer") ?? "";
    await (id ? showConversation(page, decodeURIComponent(id), viewer, signal) : showHome(page, signal));
  } catch (error) {
    if (signal.aborted) return;
    leaving.abort();
    fill(page, error.code === "UNAUTHENTICATED" ? signIn(error) : failure(error));
    page.querySelector("input")?.focus();
  }
}

function signIn(error) {
  const token = h("input", { type: "password", required: true, autocomplete: "off" });
  const onsubmit = (event) => {
    event.preventDefault();
    sessionStorage.setItem(TOKEN, token.value.trim());
    route();
  };
  return h("form.card.alone", { onsubmit },
    h("h1", {}, "Sign in"),
    error.reason !== "TOKEN_MISSING" && h("p.error", { role: "alert" }, error.message),
    field("Admin key", token),
    h("p.quiet", {}, "Make one with: nextspeaker keys create --admin. It is kept until this tab closes."),
    h("button.primary", {}, "Sign in"));
}

function failure(error) {
  const signOut = () => (sessionStorage.removeItem(TOKEN), route());
  return h("div.card.alone", {},
    h("h1", {}, "This page cannot be shown"),
    h("p.error", { role: "alert" }, error.message),
    h("div.row", {},
      h("button", { onclick: route }, "Try again"),
      error.code === "PERMISSION_DENIED" && h("button", { onclick: signOut }, "Use another key"),
      h("a", { href: "#/" }, "All conversations")));
}

addEventListener("hashchange", () => (route(), main.focus()));
route();
