// Building elements. Text only ever goes in as text: nothing in the console parses HTML.

export function h(selector, properties = {}, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes);
  for (const [key, value] of Object.entries(properties)) {
    if (key.includes("-") || key === "role") element.setAttribute(key, value);
    else element[key] = value;
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat().filter(Boolean));
  return element;
}

export const field = (label, control) => h("label.field", {}, h("span", {}, label), control);

export const option = (value, label = value) => h("option", { value }, label);

export const counted = (number, noun) =>
  `${Number(number).toLocaleString("en")} ${noun}${Number(number) === 1 ? "" : "s"}`;

/** A place for one action's error. `attempt` leaves everything else as it was. */
export function errorBox() {
  const box = h("p.error", { role: "alert" });
  box.attempt = async (action) => {
    box.textContent = "";
    try {
      await action();
    } catch (error) {
      if (error.name !== "AbortError") box.textContent = error.message;
    }
  };
  return box;
}
