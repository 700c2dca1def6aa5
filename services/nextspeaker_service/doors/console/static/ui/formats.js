// Numbers, times and lists, as people read them.

import { html } from "./html.js";

const formatOf = (options) => new Intl.DateTimeFormat([], options).format;
const [clock, day, dayOfYear, whole] = [
  { timeStyle: "short" },
  { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" },
  { dateStyle: "medium", timeStyle: "short" },
  { dateStyle: "full", timeStyle: "medium" },
].map(formatOf);

export const listed = (names, type = "conjunction") => new Intl.ListFormat("en-GB", { type }).format(names);

export const number = (value = 0) => Number(value).toLocaleString("en");

export const counted = (count = 0, noun) => `${number(count)} ${noun}${Number(count) === 1 ? "" : "s"}`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const shortVersion = (version) => version.slice(0, 8);

export const tokensOf = (usage = {}) => Number(usage.input_tokens ?? 0) + Number(usage.output_tokens ?? 0);

/** A graph's prices name no currency, so neither does this. */
export const costOf = ({ cost = 0 } = {}) => cost.toLocaleString("en", { maximumSignificantDigits: 3 });

export function sizeOf(bytes = 0) {
  if (bytes < 1000) return counted(bytes, "byte");
  return bytes < 1e6 ? `${Math.round(bytes / 1e3)} kB` : `${(bytes / 1e6).toFixed(1)} MB`;
}

/** No more of the date than it takes to tell it from today. */
export function Time({ value }) {
  const [time, now] = [new Date(value), new Date()];
  const isToday = time.toDateString() === now.toDateString();
  const brief = isToday ? clock : time.getFullYear() === now.getFullYear() ? day : dayOfYear;
  return html`<time datetime=${value} title=${whole(time)}>${brief(time)}</time>`;
}
