// Templates, and the two helpers that go with them.

import htm from "htm";
import { Component, h } from "preact";

export const html = htm.bind(h);

/** The names among these that are not false or empty, for a `class`. */
export const classes = (...names) => names.filter(Boolean).join(" ");

/** A component that is drawn again only when one of its properties has changed. */
export const memo = (View) =>
  class extends Component {
    shouldComponentUpdate(next) {
      return Object.keys(next).some((name) => next[name] !== this.props[name]);
    }

    render(props) {
      return h(View, props);
    }
  };
