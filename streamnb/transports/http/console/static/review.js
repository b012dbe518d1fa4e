// Review: label the messages that would teach most, one after another, by keyboard.
import { get } from "./api.js";
import { modelMenu, modelNamed } from "./daemon.js";
import { aside, button, fill, make, paragraph } from "./dom.js";
import { LabelBox } from "./labelbox.js";
import { content, reference } from "./message.js";
import { Outcome } from "./outcome.js";
import { teach } from "./teach.js";
import { chance, largestFirst, moment } from "./words.js";

const ASKED = 20; // at a time, since each label changes what is worth asking
const OFFERED = 5;
const REASONS = { doubt: "the model is torn over it", random: "drawn by lot, as a check" };

export class Review {
  #queue = [];
  #skipped = new Set();
  #order = new Set(); // of the classes, as they were first offered
  #model = modelMenu("all models", () => this.open());
  #message = make("div");
  #choices = make("p", { class: "row" });
  #box = new LabelBox(
    "Teach",
    () => this.#queue[0].model,
    (label) => this.#teach(label),
  );
  #loading = new Outcome();
  #outcome = new Outcome();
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
    this.#queue = [];
    this.#show();
    const query = { model: this.#model.value, limit: Math.min(ASKED + this.#skipped.size, 5000) };
    const take = ({ messages }) => {
      this.#queue = messages.filter(({ key }) => !this.#skipped.has(key));
      this.#show();
      if (!this.#queue.length)
        this.#loading.say(
          "Nothing is left to review. ",
          button("Look again", () => this.#again()),
        );
    };
    this.#loading.load(get("v1/review", query), take, "Choosing messages…");
  }

  #again() {
    this.#skipped.clear();
    this.open();
  }

  #show() {
    const [message] = this.#queue;
    this.#box.reset();
    this.#box.element.hidden = !message;
    fill(
      this.#message,
      message && [aside(`${message.model} · ${moment(message.time)} · ${REASONS[message.reason]}`), content(message)],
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
      const onclick = (event) => event.detail > 1 || this.#teach(label); // a double click's second is on the next message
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
    else if (key === "u") this.#outcome.element.querySelector("button")?.click();
    else return;
    event.preventDefault();
  }

  #teach(label) {
    const [message] = this.#queue;
    this.#outcome.attempt(async () => {
      const answer = await teach("console/label", { ...reference(message), label });
      this.#outcome.taught(answer, () => this.#bringBack(message), true);
      this.#leave(message);
    });
  }

  #skip() {
    const [message] = this.#queue;
    if (!message) return;
    this.#outcome.attempt(() => {
      this.#skipped.add(message.key);
      this.#leave(message);
    });
  }

  #leave(message) {
    this.#queue = this.#queue.filter(({ key }) => key !== message.key);
    if (this.#queue.length) this.#show();
    else this.open();
  }

  #bringBack(message) {
    this.#loading.cancel();
    this.#queue = [message, ...this.#queue.filter(({ key }) => key !== message.key)];
    this.#show();
  }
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
