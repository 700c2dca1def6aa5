// Zooming and panning a drawing. Panning is scrolling, so the keyboard and a finger already do it.

// A scale is in pixels for each unit of the drawing, in which a speaker's name is 12 high.
const [LEAST, READABLE, AMPLE, MOST] = [0.1, 1, 1.6, 4];
const WHEEL_PIXELS = 300; // that zoom by a factor of e

const within = (value, least, most) => Math.min(Math.max(value, least), most);

export class Viewport {
  #box;
  #svg;
  #scale = 1;

  /** A large drawing starts at a size that can be read, and not at one that fits. */
  constructor(box, svg) {
    [this.#box, this.#svg] = [box, svg];
    box.replaceChildren(svg);
    this.#resize(within(this.#fitting, READABLE, AMPLE));
  }

  fit() {
    this.#resize(Math.min(this.#fitting, AMPLE));
  }

  /** The point of the screen that is given, or else the middle, stays over the same part. */
  zoom(factor, point = middleOf(this.#box)) {
    const before = this.#svg.getBoundingClientRect();
    this.#resize(within(this.#scale * factor, Math.min(LEAST, this.#fitting), MOST));
    const after = this.#svg.getBoundingClientRect();
    const grown = after.width / before.width;
    this.#box.scrollBy(after.x + (point.x - before.x) * grown - point.x, after.y + (point.y - before.y) * grown - point.y);
  }

  /** Unless it is in view already. */
  reveal(part) {
    const [box, wanted] = [this.#box, part].map((it) => it.getBoundingClientRect());
    if (wanted.left >= box.left && wanted.right <= box.right && wanted.top >= box.top && wanted.bottom <= box.bottom) return;
    const [from, to] = [middleOf(this.#box), middleOf(part)];
    this.#box.scrollBy(to.x - from.x, to.y - from.y);
  }

  /** For the box. A pinch on a trackpad arrives as the wheel with Ctrl. */
  handlers = {
    onWheel: (event) => {
      if (!event.ctrlKey && !event.metaKey) return;
      event.preventDefault();
      this.zoom(Math.exp(-event.deltaY / WHEEL_PIXELS), event);
    },
    onPointerDown: (event) => {
      if (event.pointerType === "mouse" && event.button === 0) this.#box.setPointerCapture(event.pointerId);
    },
    onPointerMove: (event) => {
      const isDragging = event.pointerType === "mouse" && this.#box.hasPointerCapture(event.pointerId);
      if (isDragging) this.#box.scrollBy(-event.movementX, -event.movementY);
    },
  };

  get #fitting() {
    const { width, height } = this.#svg.viewBox.baseVal;
    return Math.min((this.#box.offsetWidth - 1) / width, (this.#box.offsetHeight - 1) / height);
  }

  #resize(scale) {
    const { width, height } = this.#svg.viewBox.baseVal;
    this.#scale = scale;
    Object.assign(this.#svg.style, { width: `${width * scale}px`, height: `${height * scale}px` });
  }
}

function middleOf(element) {
  const { x, y, width, height } = element.getBoundingClientRect();
  return { x: x + width / 2, y: y + height / 2 };
}
