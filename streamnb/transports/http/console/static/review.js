// Review: label the messages that would teach most, one after another, by keyboard.
import { modelMenu, modelNamed } from "./daemon.js";
import { aside, button, fill, make, paragraph } from "./dom.js";
import { LabelBox } from "./labelbox.js";
import { content, reference } from "./message.js";
import { Outcome } from "./outcome.js";
import { ReviewQueue, claim } from "./review-queue.js";
import { announce, teach } from "./teach.js";
import { UndoStack } from "./undo.js";
import { chance, counted, largestFirst, moment } from "./words.js";

const OFFERED = 5;
const REASONS = { doubt: "the model is torn over it", random: "drawn by lot, as a check" };

export class Review {
  #shown = null;
  #queue = new ReviewQueue();
  #order = new Set(); // of the classes, as they were first offered
  #model = modelMenu("all models", () => this.open());
  #message = make("div");
  #choices = make("p", { class: "row" });
  #box = new LabelBox(
    "Teach",
    () => this.#shown.model,
    (label) => this.#teach(label),
  );
  #loading = new Outcome();
  #outcome = new Outcome();
  #undos = new UndoStack(this.#outcome);
  #card = make(
    "section",
    { class: "card", tabindex: -1, "aria-label": "Message to label" },
    this.#loading.element,
    this.#message,
    this.#choices,
    this.#box.element,
    this.#outcome.element,
  );
  element = make("div", {}, make("div", { class: "row" }, paragraph(this.#model), keysHelp()), this.#card);

  constructor() {
    document.addEventListener("keydown", (event) => this.element.isConnected && this.#pressed(event));
  }

  open() {
    this.#queue.startOver(this.#model.value || null);
    this.#advance();
  }

  refresh() {
    if (this.#shown) claim(this.#shown).catch(() => {}); // the banner says if the daemon is away
  }

  #advance() {
    const show = (message) => {
      this.#show(message);
      if (message) return;
      const others =
        this.#queue.withColleagues.size > 0 &&
        `Colleagues have ${counted(this.#queue.withColleagues.size, "message")}. `;
      this.#loading.say(
        "Nothing is left to review. ",
        others,
        button("Look again", () => this.#again()),
      );
    };
    this.#show(null);
    this.#loading.load(() => this.#queue.next(), show, this.#queue.isEmpty ? "Choosing messages…" : "");
  }

  #again() {
    this.#queue.skipped.clear();
    this.open();
  }

  #show(message) {
    this.#shown = message;
    this.#box.reset();
    this.#box.element.hidden = !message;
    fill(
      this.#message,
      message && [
        seemsRetired(message) && aside("It may be of a class that is retired."),
        aside(`${message.model} · ${moment(message.time)} · ${REASONS[message.reason]}`),
        content(message),
      ],
    );
    fill(this.#choices, message && [this.#offers(message), button("Skip", () => this.#skip(), "plain")]);
    if (document.activeElement !== this.#model || message) this.#card.focus({ preventScroll: true });
  }

  /** A few classes keep their keys from one message to the next. Of many, the likeliest are offered. */
  #offers({ model, probabilities }) {
    const { choices } = modelNamed(model);
    for (const label of choices) this.#order.add(label);
    const likeliest = largestFirst(probabilities)
      .slice(0, OFFERED)
      .map(([label]) => label);
    const labels = choices.length <= OFFERED ? [...this.#order].filter((label) => choices.includes(label)) : likeliest;
    return labels.map((label, place) => {
      const isScored = Object.hasOwn(probabilities, label) && Object.keys(probabilities).length > 1;
      const likelihood = isScored && make("span", { class: "soft" }, ` ${chance(probabilities[label])}`);
      const onclick = (event) => event.detail > 1 || this.#teach(label); // not a double click's second
      const key = String(place + 1);
      return make(
        "button",
        { onclick, "aria-keyshortcuts": key },
        make("kbd", {}, key),
        " ",
        make("bdi", {}, label),
        likelihood,
      );
    });
  }

  #pressed(event) {
    if (event.key === "Escape" && event.target === this.#box.input) return this.#card.focus();
    const isTyping = event.target.matches("input, select") || document.querySelector("dialog[open]");
    if (isTyping || event.repeat || event.ctrlKey || event.metaKey || event.altKey) return;
    const key = event.key.toLowerCase();
    if (/^[1-9]$/.test(key)) this.#choices.querySelector(`[aria-keyshortcuts="${key}"]`)?.click();
    else if (key === "l") this.#box.input.focus();
    else if (key === "s") this.#skip();
    else if (key === "u") this.#undos.undo();
    else return;
    event.preventDefault();
  }

  #teach(label) {
    const message = this.#shown;
    const query = { ...reference(message), user: null, label, seen: "" }; // a reviewer teaches for everyone
    teach(this.#outcome, { path: "console/label", query }, (answer) => {
      announce(this.#undos, answer, () => this.#bringBack(message), true);
      if (this.#shown === message) this.#advance();
    });
  }

  #skip() {
    if (!this.#shown) return;
    this.#outcome.attempt(() => {
      this.#queue.skipped.add(this.#shown.key);
      this.#advance();
    });
  }

  #bringBack(message) {
    this.#queue.putBack(message, this.#shown);
    this.#advance();
  }
}

/** A retired class's probability is shared out evenly, so even the unlikeliest class then has some. */
function seemsRetired({ model, probabilities }) {
  const { retired, choices } = modelNamed(model);
  return retired.length > 0 && Math.min(...Object.values(probabilities)) > 0.5 / choices.length;
}

function keysHelp() {
  const keys = [
    [`1–${OFFERED}`, "choose"],
    ["L", "type a label"],
    ["S", "skip"],
    ["U", "undo"],
  ];
  return aside(keys.map(([key, does]) => [make("kbd", {}, key), `\u00a0${does}\u2003`]));
}
