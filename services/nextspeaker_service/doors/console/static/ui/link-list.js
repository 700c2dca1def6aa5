// A list of links to open beside it. The arrow keys move through it.

import { html } from "./html.js";
import { Icon } from "./icons.js";

const STEPS = { ArrowDown: 1, ArrowUp: -1 };

function moveFocus(event) {
  if (!(event.key in STEPS)) return;
  event.preventDefault();
  const links = [...event.currentTarget.querySelectorAll("a")];
  links[links.indexOf(event.target) + STEPS[event.key]]?.focus();
}

/** Someone who opens a link by keyboard goes on from there, and not from the rest of the list. */
function followLink(event) {
  if (event.detail === 0) requestAnimationFrame(() => document.getElementById("opened").focus());
}

export const LinkList = ({ children }) =>
  html`<ul class="link-list" onKeyDown=${moveFocus} onClick=${followLink}>${children}</ul>`;

/** For a narrow screen, where the list is not beside what it opened. */
export const BackToList = ({ href }) =>
  html`<a class="icon-button back" href=${href} aria-label="Back to the list"><${Icon} name="back" /></a>`;
