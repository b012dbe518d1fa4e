// Taught: a teacher's latest actions, each of which can be undone by itself. The daemon's ledger holds them.
import { get } from "./api.js";
import { aside, fill, form, make, named } from "./dom.js";
import { brief } from "./message.js";
import { Outcome } from "./outcome.js";
import { teacherName } from "./teacher.js";
import { counted, moment } from "./words.js";

export class Taught {
  #teacher = make("input", { class: "grow", "aria-label": "Teacher", placeholder: "a teacher's name", required: "" });
  #outcome = new Outcome();
  #list = make("div");
  element = make(
    "div",
    {},
    form(
      { class: "card row" },
      () => this.#load(),
      "Taught by",
      this.#teacher,
      make("button", { class: "main" }, "Show"),
    ),
    this.#outcome.element,
    this.#list,
  );

  open() {
    this.#teacher.value = teacherName() ?? "";
    this.#load();
  }

  #load() {
    const by = this.#teacher.value.trim();
    fill(this.#list);
    if (!by) return this.#outcome.say("What you teach is listed here, where each action can be undone.");
    const show = ({ actions }) => {
      fill(this.#list, actions.map(card));
      if (!actions.length) this.#outcome.say(named(by), " has taught nothing that can be undone.");
    };
    this.#outcome.load(get("console/actions", { by }), show, "Looking…");
  }
}

function card(action) {
  const outcome = new Outcome();
  outcome.offerUndo(described(action), action.action);
  const about = aside(`${moment(action.time)} · ${action.model}`);
  return make("section", { class: "card" }, about, action.message && brief(action.message), outcome.element);
}

function described({ lessons, labels, cluster, was }) {
  const list = labels.map((label, place) => [place > 0 && ", ", label === null ? "forgotten" : named(label)]);
  if (was && cluster === null && was !== labels[0]) return ["Corrected from ", named(was), " to ", list, "."];
  return [counted(lessons, "message"), cluster !== null && ` of cluster ${cluster}`, " as ", list, "."];
}
