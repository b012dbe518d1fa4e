// Building the page. Users' text only ever reaches it as text nodes and attribute values.

const DRAWN = new Set(["svg", "line", "polyline", "text"]);

export const byId = (id) => document.getElementById(id);

/** An attribute such as `onclick` is a listener. Attributes and children that are null or false are left out. */
export function make(tag, attributes = {}, ...children) {
  const element = DRAWN.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (isGiven(value)) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(Infinity).filter(isGiven));
  return element;
}

/** For figures that are refreshed: a selection stays unless they have changed, and a link keeps the focus. */
export function refill(element, ...children) {
  const fresh = fill(element.cloneNode(), ...children);
  if (fresh.isEqualNode(element)) return;
  const focused = [...element.querySelectorAll("a")].indexOf(document.activeElement);
  element.replaceChildren(...fresh.childNodes);
  element.querySelectorAll("a")[focused]?.focus({ preventScroll: true });
}

export const paragraph = (...children) => make("p", {}, ...children);
export const aside = (...children) => make("p", { class: "soft" }, ...children);
export const alarm = (...children) => make("p", { class: "alarm" }, ...children);
export const button = (text, onclick, look = null) => make("button", { type: "button", class: look, onclick }, text);

/** A label or a name within a sentence, where right-to-left letters can't reorder the words around it. */
export const named = (text) => make("strong", {}, make("bdi", {}, text));

export function form(attributes, submit, ...children) {
  const onsubmit = (event) => {
    event.preventDefault();
    submit();
  };
  return make("form", { ...attributes, onsubmit }, ...children);
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;
