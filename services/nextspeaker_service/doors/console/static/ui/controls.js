// The pieces that every page uses.

import { useId, useLayoutEffect, useRef } from "preact/hooks";
import { capitalised } from "./formats.js";
import { html } from "./html.js";
import { Icon } from "./icons.js";
import { standing, statusName } from "./words.js";

/**
 * A button that does something on the server. It ignores the second half of a double click, which
 * could land on whatever has taken its place. It is never `disabled`, which would lose the focus.
 */
export function Button({ onClick, isOff = false, type = "button", children, ...attributes }) {
  const click = (event) => (isOff || event.detail > 1 ? event.preventDefault() : onClick?.());
  return html`<button type=${type} aria-disabled=${isOff} onClick=${click} ...${attributes}>${children}</button>`;
}

export const IconButton = ({ icon, label, ...attributes }) => html`
  <button type="button" class="icon-button" aria-label=${label} title=${label} ...${attributes}>
    <${Icon} name=${icon} />
  </button>`;

export function Form({ onSubmit, children, formRef, ...attributes }) {
  const submit = (event) => {
    event.preventDefault();
    onSubmit();
  };
  return html`<form ref=${formRef} onSubmit=${submit} ...${attributes}>${children}</form>`;
}

/** A labelled control. `as` is its tag, and `onValue` is told what it holds after each edit. */
export function Field({ label, hint, as = "input", onValue, children, ...attributes }) {
  const id = useId();
  return html`
    <div class="field">
      <label for=${id}>${label}</label>
      <${as} id=${id} aria-describedby=${hint ? `${id}-hint` : null} ...${attributes}
        onInput=${(event) => onValue(event.target.value)}>${children}<//>
      ${hint && html`<p class="quiet" id="${id}-hint">${hint}</p>`}
    </div>`;
}

/** Each option is a value, or a value and its label. */
export function Select({ options, ...field }) {
  const pairs = options.map((it) => (Array.isArray(it) ? it : [it, it]));
  return html`
    <${Field} as="select" ...${field}>
      ${pairs.map(([value, label]) => html`<option key=${value} value=${value}>${label}</option>`)}
    <//>`;
}

export const Checkbox = ({ checked, onValue, children }) => html`
  <label class="checkbox">
    <input type="checkbox" checked=${checked} onInput=${(event) => onValue(event.target.checked)} />
    <span>${children}</span>
  </label>`;

/** Checkboxes for some of `names`. */
export function Choices({ legend, names, chosen, onValue }) {
  const toggle = (name, isOn) => onValue(names.filter((it) => (it === name ? isOn : chosen.includes(it))));
  return html`
    <fieldset class="choices">
      <legend>${legend}</legend>
      ${names.map((name) => html`
        <${Checkbox} key=${name} checked=${chosen.includes(name)} onValue=${(isOn) => toggle(name, isOn)}>${name}<//>`)}
    </fieldset>`;
}

export const Problem = ({ error }) => error && html`<p class="problem" role="alert">${capitalised(error.message)}</p>`;

export const Empty = ({ title, children }) => html`
  <div class="empty">
    ${title && html`<h2>${title}</h2>`}
    ${children}
  </div>`;

/** In the place of something that `useLoad` has not brought. */
export const Loading = ({ error }) =>
  html`<${Empty}>${error ? html`<${Problem} error=${error} />` : html`<p>Loading…</p>`}<//>`;

/** For a `caller` who has seats, a wait for anyone else is muted. */
export function Standing({ conversation, caller }) {
  const { waiting, paused, status } = conversation;
  const isForOthers = waiting && !paused && caller.seats.length > 0 && !awaits(conversation, caller);
  const look = isForOthers ? "for-others" : waiting?.approval && !paused ? "deciding" : statusName(status);
  return html`<span class="badge ${look}">${standing(conversation)}</span>`;
}

function awaits({ waiting: { speaker, speakers = [speaker] }, taken_over = {} }, { seats, author }) {
  const own = seats.map((it) => it.toLowerCase());
  return speakers.some((it) => own.includes(it.toLowerCase()) || taken_over[it] === author);
}

/** Pairs of a name and what to show for it. A pair with nothing to show is left out. */
export const Facts = ({ pairs }) => html`
  <dl class="facts">
    ${pairs.map(([name, shown]) => shown && html`<div key=${name}><dt>${name}</dt><dd>${shown}</dd></div>`)}
  </dl>`;

/** It is open for as long as it is drawn. The browser keeps the focus in it, and gives that back. */
export function Dialog({ title, onClose, children, ...attributes }) {
  const [dialog, id] = [useRef(), useId()];
  useLayoutEffect(() => {
    const element = dialog.current;
    element.showModal();
    return () => element.close();
  }, []);
  return html`
    <dialog ref=${dialog} aria-labelledby=${id} onClose=${onClose} ...${attributes}>
      <header>
        <h2 id=${id}>${title}</h2>
        <${IconButton} icon="close" label="Close" onClick=${onClose} />
      </header>
      ${children}
    </dialog>`;
}
