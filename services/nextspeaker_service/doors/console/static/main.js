// The address bar holds all that says which page is shown, so any link survives a reload.

import { TOKEN } from "./api.js";
import { showConversation } from "./conversation.js";
import { field, fill, h } from "./dom.js";
import { showHome } from "./home.js";

const main = document.querySelector("main");
const signOut = document.querySelector("header button");
let leaving = new AbortController();

async function route() {
  leaving.abort();
  const { signal } = (leaving = new AbortController());
  const page = h("div.page");
  fill(main, page);
  signOut.hidden = !sessionStorage.getItem(TOKEN);
  try {
    const [, id, search] = location.hash.match(/^#\/(?:c\/([^?]+))?\??(.*)/) ?? [];
    const query = new URLSearchParams(search);
    if (id) await showConversation(page, decodeURIComponent(id), query.get("viewer") ?? "", signal);
    else await showHome(page, query, signal);
  } catch (error) {
    if (signal.aborted) return;
    leaving.abort();
    fill(page, error.code === "UNAUTHENTICATED" ? signIn(error) : failure(error));
    page.querySelector("input")?.focus();
  }
}

function signIn(error) {
  const ascii = { pattern: "\\s*[!-~]+\\s*", title: "A key is one word, with no quotes" }; // as a header must be
  const token = h("input", { type: "password", required: true, autocomplete: "off", ...ascii });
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
  return h("div.card.alone", {},
    h("h1", {}, "This page cannot be shown"),
    h("p.error", { role: "alert" }, error.message),
    h("div.row", {},
      h("button", { onclick: route }, "Try again"),
      h("a", { href: "#/" }, "All conversations")));
}

signOut.onclick = () => (sessionStorage.removeItem(TOKEN), route());
addEventListener("hashchange", () => (route(), main.focus()));
route();
