// Building the page. Users' text only ever reaches it as text nodes and attribute values.
import { number } from "./words.js";

const LISTED = 10; // rows of a long table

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

/** For figures that are refreshed: a selection stays unless they have changed, and a control keeps the focus. */
export function refill(element, ...children) {
  const fresh = fill(element.cloneNode(), ...children);
  if (fresh.isEqualNode(element)) return;
  const focused = [...element.querySelectorAll("a, button")].indexOf(document.activeElement);
  element.replaceChildren(...fresh.childNodes);
  element.querySelectorAll("a, button")[focused]?.focus({ preventScroll: true });
}

/** Adds an option to a menu, unless it has that one. */
export function offer(menu, value) {
  if (![...menu.options].some((option) => option.value === value)) menu.append(new Option(value, value));
}

export const paragraph = (...children) => make("p", {}, ...children);
export const aside = (...children) => make("p", { class: "soft" }, ...children);
export const alarm = (...children) => make("p", { class: "alarm" }, ...children);
export const link = (address, ...children) => make("a", { href: address }, ...children);
export const card = (title, ...parts) => make("section", { class: "card" }, make("h2", {}, title), ...parts);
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

/** Each row has a heading, and then a figure for each title. */
export function table(label, titles, rows) {
  const figures = (tag, texts) => texts.map((text) => make(tag, { class: "number" }, text));
  const head = make("tr", {}, make("th"), figures("th", titles));
  const body = rows.map(([heading, ...own]) => make("tr", {}, make("td", {}, heading), figures("td", own)));
  return make("table", { "aria-label": label }, make("thead", {}, head), make("tbody", {}, body));
}

/** A table with a `row` for each of the first items, and a button that shows them all. */
export function longTable(label, titles, items, row, most = LISTED) {
  const showAll = () => element.replaceWith(longTable(label, titles, items, row, Infinity));
  const more = items.length > most && button(`Show all ${number(items.length)}`, showAll, "plain");
  const element = make("div", {}, table(label, titles, items.slice(0, most).map(row)), more);
  return element;
}

const isGiven = (value) => value !== null && value !== undefined && value !== false;
