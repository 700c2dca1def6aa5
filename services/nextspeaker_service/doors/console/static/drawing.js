// The graph. The server lays it out once, and this lights it, so nothing moves as it plays.

import { fill, h } from "./dom.js";

const SVG = "http://www.w3.org/2000/svg";
const BENDS = [0.12, -0.12, 0.25, -0.25, 0.4, -0.4, 0.55, -0.55]; // of a refusal's arc, to go round speakers

const reachesEnd = (reason) => /TERMINATED|COMPLETED/.test(reason);

export class Drawing {
  element = h("section.card.drawing", { "aria-label": "Graph" });
  #drawn;
  #ids = new Map();
  #members = [];
  #parts = new Map(); // by Graphviz's title: "n0", or "n0->n1"
  #floor = "";
  #repairing = false;

  /** A layout can take seconds, so whatever happens meanwhile waits for it. */
  constructor(arriving) {
    fill(this.element, h("p.empty", {}, "Drawing…"));
    this.#drawn = arriving
      .then((drawing) => this.#draw(drawing))
      .catch((error) => fill(this.element, h("p.empty", {}, error.message)));
  }

  add(event) {
    if (event.seq) this.#drawn.then(() => this.#add(event));
  }

  light(conversation, members) {
    this.#drawn.then(() => this.#light(conversation, members));
  }

  #draw({ svg, nodes }) {
    if (!svg) throw new Error("This graph is too large to draw.");
    // A member is drawn in each of its groups, so its name alone does not find it.
    this.#members = nodes.filter((it) => it.group);
    this.#ids = new Map(nodes.filter((it) => it.kind !== "searched" && !it.group).map((it) => [it.name, it.id]));
    const picture = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
    for (const title of picture.querySelectorAll("title")) {
      this.#parts.set(title.textContent, title.parentNode);
      title.remove();
    }
    for (const { id, kind } of nodes) this.#parts.get(id).classList.add(`is-${kind}`);
    picture.style.maxWidth = `${parseFloat(picture.getAttribute("width")) * 1.9}px`;
    picture.setAttribute("role", "img");
    picture.setAttribute("aria-label", "The speakers and their edges");
    const keys = { now: "has the floor", taken: "taken", refused: "refused", repair: "repair" };
    const legend = Object.entries(keys).map(([key, label]) => h(`span.key.${key}`, {}, label));
    fill(this.element, picture, h("div.row.legend", {}, legend));
  }

  #add({ started, graph_changed, handoff, handoff_rejected, ended }) {
    if (started ?? graph_changed) this.#floor = (started ?? graph_changed).speaker;
    if (handoff_rejected) this.#refuse(handoff_rejected.speaker, handoff_rejected.wanted);
    if (handoff) this.#take(handoff.next);
    if (reachesEnd(ended?.reason)) this.#take("END");
  }

  #light({ speaker, end_reason }, members) {
    for (const lit of this.element.querySelectorAll("svg .now")) lit.classList.remove("now");
    const node = this.#node(reachesEnd(end_reason) ? "END" : speaker);
    node?.classList.add("now");
    for (const { id, name, group } of this.#members) {
      if (group === this.#ids.get(speaker) && members.includes(name)) this.#parts.get(id).classList.add("now");
    }
    // Each kind of speaker lights up in its own colour, so the legend follows.
    const kind = [...(node?.classList ?? [])].find((name) => name.startsWith("is-"));
    this.element.querySelector(".key.now")?.setAttribute("class", `key now ${kind ?? "is-end"}`);
  }

  #node = (name) => this.#parts.get(this.#ids.get(name));

  #take(next) {
    const [from, to] = [this.#ids.get(this.#floor), this.#ids.get(next)];
    const [forward, backward] = [this.#parts.get(`${from}->${to}`), this.#parts.get(`${to}->${from}`)];
    const heads = [...((forward ?? backward)?.querySelectorAll("polygon") ?? [])]; // the tail's first, if it has two
    heads.at(forward ? -1 : 0)?.classList.add("reached");
    (forward ?? backward)?.classList.add(this.#repairing ? "repair" : "taken");
    [this.#floor, this.#repairing] = [next, false];
  }

  #isClear([x, y]) {
    const boxes = [...this.element.querySelectorAll("svg .node")].map((node) => node.getBBox());
    const covers = (it) => x > it.x - 12 && x < it.x + it.width + 12 && y > it.y - 12 && y < it.y + it.height + 12;
    return !boxes.some(covers);
  }

  #refuse(speaker, wanted) {
    this.#repairing = true;
    const [from, to, key] = [this.#node(speaker), this.#node(wanted), `${speaker}\n${wanted}`];
    if (!from || !to || from === to || this.#parts.has(key)) return;
    const [[x1, y1], [x2, y2]] = [from, to].map((node) => {
      const { x, y, width, height } = node.getBBox();
      return [x + width / 2, y + height / 2];
    });
    const aside = (by) => [(x1 + x2) / 2 - (y2 - y1) * by, (y1 + y2) / 2 + (x2 - x1) * by];
    const bend = BENDS.find((by) => this.#isClear(aside(by))) ?? BENDS[0];
    const [[crossX, crossY], [bendX, bendY]] = [aside(bend), aside(2 * bend)];
    const group = document.createElementNS(SVG, "g");
    group.classList.add("refused");
    for (const d of [`M${x1} ${y1}Q${bendX} ${bendY} ${x2} ${y2}`, `M${crossX - 6} ${crossY - 6}l12 12m0-12l-12 12`]) {
      group.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", d);
    }
    this.element.querySelector("svg .node").before(group); // under the speakers
    this.#parts.set(key, group);
  }
}
