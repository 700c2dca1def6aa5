// A graph's drawing, with its controls. With `progress`, it shows where one conversation has gone.

import { useEffect, useMemo, useRef, useState } from "preact/hooks";
import { Dialog, Empty, IconButton, Loading } from "../ui/controls.js";
import { html } from "../ui/html.js";
import { Picture } from "./picture.js";
import { Viewport } from "./viewport.js";

const ZOOM = 1.3;
const STEPS = { taken: "taken", refused: "refused", repair: "taken instead" };

/** `loaded` is what `useLoad` gives. */
export function Drawing({ loaded: { value, error }, progress }) {
  const [isEnlarged, setEnlarged] = useState(false);
  if (!value) return html`<div class="drawing"><${Loading} error=${error} /></div>`;
  if (!value.svg) return html`<div class="drawing"><${Empty}><p>This graph is too large to draw.</p><//></div>`;
  return html`
    <${Drawn} drawing=${value} progress=${progress} onEnlarge=${() => setEnlarged(true)} />
    ${isEnlarged && html`
      <${Dialog} class="whole" title="The graph" onClose=${() => setEnlarged(false)}>
        <${Drawn} drawing=${value} progress=${progress} />
      <//>`}`;
}

function Drawn({ drawing, progress, onEnlarge }) {
  const box = useRef();
  const picture = useMemo(() => new Picture(drawing), [drawing]);
  const [viewport, setViewport] = useState();
  const { path, floor, members = [] } = progress ?? {};
  // Not a layout effect, since a dialog has no size until its own has opened it.
  useEffect(() => setViewport(new Viewport(box.current, picture.element)), [picture]);
  useEffect(() => viewport && picture.lightPath(path?.steps.values() ?? []), [viewport, path, path?.steps.size]);
  useEffect(() => {
    picture.lightFloor(floor, members);
    viewport?.reveal(picture.focus);
  }, [viewport, floor, JSON.stringify(members)]);

  return html`
    <figure class="drawing">
      <div class="viewport" ref=${box} tabindex="0" role="group" aria-label="Drawing" ...${viewport?.handlers} />
      <figcaption class="row spread">
        <span class="row legend">
          ${progress ? html`<${Legend} nodes=${drawing.nodes} ...${progress} />` : "Drag to move. Ctrl and the wheel zoom."}
        </span>
        <span class="zoom">
          <${IconButton} icon="minus" label="Zoom out" onClick=${() => viewport.zoom(1 / ZOOM)} />
          <${IconButton} icon="plus" label="Zoom in" onClick=${() => viewport.zoom(ZOOM)} />
          <${IconButton} icon="fit" label="Show all of it" onClick=${() => viewport.fit()} />
          ${onEnlarge && html`<${IconButton} icon="enlarge" label="Enlarge" onClick=${onEnlarge} />`}
        </span>
      </figcaption>
    </figure>`;
}

/** Only of what is lit. Each kind of speaker lights up in its own colour. */
function Legend({ nodes, path, floor }) {
  const { kind } = nodes.find((it) => it.name === floor && it.kind !== "searched") ?? {};
  const used = Object.keys(STEPS).filter((how) => [...path.steps.values()].some((it) => it.how === how));
  return html`
    ${kind && html`<span class="key now is-${kind}">now</span>`}
    ${used.map((how) => html`<span key=${how} class="key ${how}">${STEPS[how]}</span>`)}`;
}
