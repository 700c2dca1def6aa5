// The address holds all that says what is shown, so any link survives a reload.
//
//   #/?FILTERS    #/new?FILTERS    #/c/ID?viewer=NAME&FILTERS    #/graphs    #/graphs/NAME?version=VERSION

import { Observable, useObserved } from "../ui/observable.js";

const current = new Observable(parsed(location.hash));
addEventListener("hashchange", () => (current.value = parsed(location.hash)));

function parsed(hash) {
  const [, page = "", name = "", query] = hash.match(/^#\/([^/?]*)\/?([^?]*)\??(.*)/) ?? [];
  return { page, name: decoded(name), query: Object.fromEntries(new URLSearchParams(query)) };
}

function decoded(name) {
  try {
    return decodeURIComponent(name);
  } catch {
    return name;
  }
}

export const useAddress = () => useObserved(current);

export function linkTo({ page = "", name = "", query = {} }) {
  const search = String(new URLSearchParams(Object.entries(query).filter(([, value]) => value)));
  return `#/${page}${name && `/${encodeURIComponent(name)}`}${search && `?${search}`}`;
}

/** This page, with some of its query changed. */
export const linkHere = (changes) => linkTo({ ...current.value, query: { ...current.value.query, ...changes } });

/** Another page beside the same list. */
export const linkBeside = (page, name, changes = {}) =>
  linkTo({ page, name, query: { ...current.value.query, viewer: "", start: "", ...changes } });

/** A parent, child or fork, which is read as the same viewer. */
export const linkToRelative = (id) => linkBeside("c", id, { viewer: current.value.query.viewer });

export const linkToGraph = (name, version) => linkTo({ page: "graphs", name, query: { version } });

export function go(link) {
  location.hash = link;
}
