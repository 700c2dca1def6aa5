// A graph's drawing, with its controls. With `progress`, it shows where one conversation has gone.

import { useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { Empty, IconButton, Loading } from "../ui/controls.js";
import { classes, html } from "../ui/html.js";
import { Picture } from "./picture.js";
import { Viewport } from "./viewport.js";

const ZOOM = 1.3;
const KEYS = { now: "has the turn", taken: "taken", refused: "refused", repair: "instead" };

/** `loaded` is what `useLoad` gives. */
export function Drawing({ loaded: { value, error }, progress }) {
  const body = () => {
    if (!value) return html`<${Loading} error=${error} />`;
    if (!value.svg) return html`<${Empty}><p>This graph is too large to draw.</p><//>`;
    return html`<${Drawn} drawing=${value} progress=${progress} />`;
  };
  return html`<figure class="drawing">${body()}</figure>`;
}

function Drawn({ drawing, progress }) {
  const box = useRef();
  const picture = useMemo(() => new Picture(drawing), [drawing]);
  const [viewport, setViewport] = useState();
  const { path, floor, members = [] } = progress ?? {};
  // Each kind of speaker lights up in its own colour, so the legend follows.
  const lit = `is-${drawing.nodes.find((it) => it.name === floor && it.kind !== "searched")?.kind ?? "end"}`;
  useLayoutEffect(() => setViewport(new Viewport(box.current, picture.element)), [picture]);
  useLayoutEffect(() => picture.lightPath(path?.steps.values() ?? []), [picture, path, path?.steps.size]);
  useLayoutEffect(() => {
    picture.lightFloor(floor, members);
    viewport?.reveal(picture.focus);
  }, [viewport, floor, JSON.stringify(members)]);

  return html`
    <div class="viewport" ref=${box} tabindex="0" role="group" aria-label="Drawing" ...${viewport?.handlers} />
    <figcaption class="row spread">
      <span class="row legend">
        ${progress && Object.entries(KEYS).map(([key, label]) => html`
          <span class=${classes("key", key, key === "now" && lit)}>${label}</span>`)}
        ${!progress && "Drag to move it. Hold Ctrl and scroll to zoom."}
      </span>
      <span class="zoom">
        <${IconButton} icon="minus" label="Zoom out" onClick=${() => viewport.zoom(1 / ZOOM)} />
        <${IconButton} icon="plus" label="Zoom in" onClick=${() => viewport.zoom(ZOOM)} />
        <${IconButton} icon="fit" label="Show all of it" onClick=${() => viewport.fit()} />
      </span>
    </figcaption>`;
}
