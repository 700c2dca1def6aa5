// The console. The browser runs these modules as they are, with no build step.
//
//   shell/         signing in, the top bar, and which page is shown
//   inbox/         finding conversations, and starting one
//   conversation/  reading one, and acting on it
//   graphs/        the graphs' pages, and their drawings
//   server/        calls and streams
//   tab/           what a tab remembers: its address and its storage
//   ui/            controls, forms, Markdown and wording
//   vendor/        other people's libraries, from `make vendor`
//
// Text only ever reaches the page as text. Nothing here parses HTML.

import { render } from "preact";
import { App } from "./shell/app.js";
import { html } from "./ui/html.js";

render(html`<${App} />`, document.getElementById("console"));
