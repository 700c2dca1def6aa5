// A graph as Graphviz drew it. It is laid out once and then only lit, so nothing moves as it plays.

const SVG = "http://www.w3.org/2000/svg";
const BENDS = [0.12, -0.12, 0.25, -0.25, 0.4, -0.4, 0.55, -0.55]; // of a refusal's arc, to go round speakers
const CLEARANCE = 12;
const CROSS = 6;

export class Picture {
  #parts = new Map(); // by Graphviz's title: "n0", or "n0->n1"
  #ids; // by name
  #members;

  constructor({ svg, nodes }) {
    this.element = new DOMParser().parseFromString(svg, "image/svg+xml").documentElement;
    this.element.setAttribute("role", "img");
    this.element.setAttribute("aria-label", "The speakers, and who may speak after whom");
    for (const title of this.element.querySelectorAll("title")) {
      // A dashed arrow, such as an approval's, has the same title as a handoff between the same two.
      if (!title.parentNode.matches(".edge:has([stroke-dasharray])")) this.#parts.set(title.textContent, title.parentNode);
      title.remove();
    }
    for (const { id, kind } of nodes) this.#parts.get(id).classList.add(`is-${kind}`);
    // A member is drawn in each of its groups, so its name alone does not find it.
    this.#members = nodes.filter((it) => it.group);
    this.#ids = new Map(nodes.filter((it) => it.kind !== "searched" && !it.group).map((it) => [it.name, it.id]));
  }

  /** Where to look first: at whoever has the floor, or else at the start. */
  get focus() {
    return this.element.querySelector(".now") ?? this.element.querySelector(".is-start");
  }

  lightFloor(speaker, members) {
    for (const lit of this.element.querySelectorAll(".now")) lit.classList.remove("now");
    this.#node(speaker)?.classList.add("now");
    for (const { id, name, group } of this.#members) {
      if (group === this.#ids.get(speaker) && members.includes(name)) this.#parts.get(id).classList.add("now");
    }
  }

  lightPath(steps) {
    for (const arc of this.element.querySelectorAll("g.refused")) arc.remove();
    for (const lit of this.element.querySelectorAll(".edge, .reached")) lit.classList.remove("taken", "repair", "reached");
    for (const { from, to, how } of steps) {
      if (how === "refused") this.#drawRefusal(this.#node(from), this.#node(to));
      else this.#lightEdge(this.#ids.get(from), this.#ids.get(to), how);
    }
  }

  #node(name) {
    return this.#parts.get(this.#ids.get(name));
  }

  /** An arrow may stand for both ways, and then has the head at its tail first. */
  #lightEdge(from, to, how) {
    const forward = this.#parts.get(`${from}->${to}`);
    const edge = forward ?? this.#parts.get(`${to}->${from}`);
    edge?.classList.add(how);
    [...(edge?.querySelectorAll("polygon") ?? [])].at(forward ? -1 : 0)?.classList.add("reached");
  }

  /** A dashed arc with a cross on it, under the speakers. */
  #drawRefusal(from, to) {
    if (!from || !to || from === to) return;
    const [[x1, y1], [x2, y2]] = [from, to].map(centreOf);
    const aside = (by) => [(x1 + x2) / 2 - (y2 - y1) * by, (y1 + y2) / 2 + (x2 - x1) * by];
    const bend = BENDS.find((by) => this.#isClear(aside(by))) ?? BENDS[0];
    const [[x, y], control] = [aside(bend), aside(2 * bend)];
    const arc = `M${x1} ${y1}Q${control.join(" ")} ${x2} ${y2}`;
    const cross = `M${x - CROSS} ${y - CROSS}L${x + CROSS} ${y + CROSS}M${x + CROSS} ${y - CROSS}L${x - CROSS} ${y + CROSS}`;
    const group = document.createElementNS(SVG, "g");
    group.classList.add("refused");
    for (const d of [arc, cross]) group.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", d);
    this.element.querySelector(".node").before(group);
  }

  #isClear([x, y]) {
    const isNear = (at, start, length) => at > start - CLEARANCE && at < start + length + CLEARANCE;
    const boxes = [...this.element.querySelectorAll(".node")].map((node) => node.getBBox());
    return !boxes.some((box) => isNear(x, box.x, box.width) && isNear(y, box.y, box.height));
  }
}

function centreOf(node) {
  const { x, y, width, height } = node.getBBox();
  return [x + width / 2, y + height / 2];
}
