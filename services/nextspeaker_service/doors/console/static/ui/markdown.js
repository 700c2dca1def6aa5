// Markdown. markdown-it only parses it: each token becomes an element here, so no HTML is ever read.

import MarkdownIt from "markdown-it";
import { h } from "preact";
import { html } from "./html.js";

const LONGEST = 100_000; // a longer text is shown as it is, since the page would stand still
const SAFE_LINK = /^(https?:\/\/|mailto:)/i;
const PLAIN_TAGS = new Set(["p", "em", "strong", "s", "ul", "li", "blockquote", "thead", "tbody", "tr"]);

const parser = new MarkdownIt({ html: false, linkify: true });

export const PlainText = ({ text }) => html`<p class="text plain" dir="auto">${text}</p>`;

export function Markdown({ text }) {
  if (text.length > LONGEST) return html`<${PlainText} text=${text} />`;
  return html`<div class="text markdown" dir="auto">${elementsOf(parser.parse(text, {}))}</div>`;
}

/** Tokens come flat, with one that opens each element and one that closes it. */
function elementsOf(tokens) {
  const open = [{ children: [] }];
  for (const token of tokens) {
    if (token.nesting > 0) {
      open.push({ token, children: [] });
    } else {
      const element = token.nesting < 0 ? container(open.pop()) : leaf(token);
      open.at(-1).children.push(element);
    }
  }
  return open[0].children;
}

function container({ token, children }) {
  const { tag } = token;
  if (token.hidden) return children;
  if (PLAIN_TAGS.has(tag)) return h(tag, null, children);
  if (tag === "a") return link(token.attrGet("href"), children);
  if (tag === "ol") return h(tag, { start: token.attrGet("start") ?? 1 }, children);
  if (tag === "table") return html`<div class="scrolls" tabindex="0"><table>${children}</table></div>`;
  if (tag === "th" || tag === "td") return h(tag, { class: token.attrGet("style")?.replace(":", "-") }, children);
  // A message's headings rank below the page's own.
  return /^h\d$/.test(tag) ? h(tag < "h3" ? "h3" : "h4", null, children) : children;
}

function leaf(token) {
  switch (token.type) {
    case "inline":
      return elementsOf(token.children);
    case "softbreak":
    case "hardbreak":
      return [h("br"), "\n"];
    case "hr":
      return h("hr");
    case "code_inline":
      return h("code", null, token.content);
    case "code_block":
    case "fence":
      return h("pre", null, h("code", null, token.content));
    case "image": // Loading it would tell its host who is reading, and whatever a model put in the address.
      return link(token.attrGet("src"), `Image: ${token.content || token.attrGet("src")}`);
    default:
      return token.content;
  }
}

function link(href, children) {
  if (!SAFE_LINK.test(href)) return children;
  return h("a", { href, title: href, target: "_blank", rel: "noopener noreferrer" }, children);
}
