// History: find the messages that this daemon has scored. The search is kept in the address.
import { goTo } from "./address.js";
import { get } from "./api.js";
import { daemon, leaders, modelMenu } from "./daemon.js";
import { button, fill, form, make, offer } from "./dom.js";
import { HistoryEntry } from "./history-entry.js";
import { Outcome } from "./outcome.js";

const PAGE = 50;
const VERDICTS = ["spam", "unsure", "ham"];

export class History {
  #fields = {
    search: make("input", {
      type: "search",
      class: "grow",
      "aria-label": "Search",
      placeholder: 'words, "a phrase", id, sender or Message-ID',
    }),
    model: modelMenu("all models", () => this.#search()),
    verdict: make("select", { "aria-label": "Verdict", onchange: () => this.#search() }),
    user: make("input", { "aria-label": "User", placeholder: "user's whole name", size: 18, autocapitalize: "none" }),
    since: make("input", { type: "datetime-local" }),
    until: make("input", { type: "datetime-local" }),
  };
  #list = make("div");
  #more = make("p");
  #outcome = new Outcome();

  constructor() {
    const { search, model, verdict, user, since, until } = this.#fields;
    const times = [make("label", {}, "Since ", since), make("label", {}, "Until ", until)];
    const controls = form(
      { class: "card" },
      () => this.#search(),
      make("p", { class: "row" }, search, make("button", { class: "main" }, "Search")),
      make("p", { class: "row" }, model, verdict, user, times),
    );
    this.element = make("div", {}, controls, this.#list, this.#outcome.element, this.#more);
  }

  open(query) {
    fill(this.#fields.verdict, new Option("any verdict", ""));
    for (const verdict of verdictsOf(query.model)) offer(this.#fields.verdict, verdict);
    const asked = {};
    for (const [name, field] of Object.entries(this.#fields)) {
      const value = query[name] || null;
      asked[name] = value && isTime(field) ? (new Date(value).toJSON() ?? value) : value;
      if (value && field.options) offer(field, value);
      field.value = value && isTime(field) ? localTime(value) : (value ?? "");
    }
    fill(this.#list);
    this.#page(asked);
  }

  #search() {
    const given = (field) => (isTime(field) && field.value ? new Date(field.value).toISOString() : field.value.trim());
    goTo("history", Object.fromEntries(Object.entries(this.#fields).map(([name, field]) => [name, given(field)])));
  }

  #page(query, before = null) {
    fill(this.#more);
    const show = ({ messages, next }) => {
      const entries = messages.map((message) => new HistoryEntry(message).element);
      this.#list.append(...entries);
      if (before) entries[0]?.querySelector("summary").focus();
      fill(this.#more, next && button("Show older", () => this.#page(query, next)));
      if (!this.#list.children.length) this.#outcome.say(nothingFound(query));
    };
    this.#outcome.load(() => get("console/history", { ...query, before, limit: PAGE }), show, "Searching…");
  }
}

/** A mail has a verdict, and another message the label that was predicted. */
function verdictsOf(chosen) {
  const models = leaders().filter((model) => (chosen ? model.name === chosen : !model.unused));
  return models.flatMap((model) => (model.gives_verdicts ? VERDICTS : labelsOf(model)));
}

/** The history has the names that classes had at the time. */
const labelsOf = ({ choices, retired, former_names }) => [...choices, ...retired, ...Object.keys(former_names)];

function nothingFound(query) {
  if (!Object.values(query).some(Boolean)) return "This daemon has scored no message yet.";
  const isLimited = query.search && !daemon.health.keeps_text;
  const limit = isLimited && " It keeps no text, so only an id, a whole address or a Message-ID is found.";
  return ["No message in this daemon's history fits that.", limit];
}

const isTime = (field) => field.type === "datetime-local";

/** A time as such a field has it: to the minute, in the browser's zone. */
function localTime(text) {
  const time = new Date(text);
  return isNaN(time) ? "" : new Date(time - 60_000 * time.getTimezoneOffset()).toISOString().slice(0, 16);
}
