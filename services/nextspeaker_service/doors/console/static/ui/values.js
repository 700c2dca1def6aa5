// Showing JSON values: typed data, variables, and the arguments of a tool.

import { Facts } from "./controls.js";
import { html } from "./html.js";

const INVISIBLE = /(?! )[\p{C}\p{Z}\p{Default_Ignorable_Code_Point}\u2800]/gu;
const JSON_TOKEN = /"(?:[^"\\]|\\.)*"|\{\s*\}|\[\s*\]|[{}[\],:]|[^\s"{}[\],:]+/g;
const DEEPEST_INDENT = 12;

function shown(value) {
  if (typeof value === "boolean") return value ? "Yes" : "No";
  if (value === "" || value === null) return "—";
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

export function Values({ values }) {
  const names = Object.keys(values).sort();
  return html`<${Facts} pairs=${names.map((name) => [name, shown(values[name])])} />`;
}

/** JSON with a line for each value. It is never parsed, which could round a number. */
function indented(json) {
  let depth = 0;
  const newLine = () => `\n${"  ".repeat(Math.min(Math.max(depth, 0), DEEPEST_INDENT))}`;
  const laidOut = (token) => {
    if (token === "{" || token === "[") return (depth++, token + newLine());
    if (token === "}" || token === "]") return (depth--, newLine() + token);
    return token === "," ? token + newLine() : token === ":" ? ": " : spelt(token);
  };
  return (json.match(JSON_TOKEN) ?? []).map(laidOut).join("");
}

/** What draws nothing is spelt out, so that it cannot hide from whoever approves it. */
function spelt(text) {
  const escaped = (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return text.replace(INVISIBLE, (found) => found.split("").map(escaped).join(""));
}

export const Arguments = ({ json }) =>
  html`<pre class="arguments" tabindex="0" role="group" aria-label="Arguments">${indented(json)}</pre>`;
