// History: find a message, read why it got its prediction, and correct it.
import { get } from "./api.js";
import { daemon, modelMenu } from "./daemon.js";
import { aside, button, fill, form, make, named, paragraph } from "./dom.js";
import { explanation } from "./explanation.js";
import { LabelBox } from "./labelbox.js";
import { brief, content, reference, said } from "./message.js";
import { Outcome } from "./outcome.js";
import { teach } from "./teach.js";
import { moment } from "./words.js";

const PAGE = 50;

export class History {
  #search = make("input", {
    type: "search",
    class: "grow",
    "aria-label": "Search",
    placeholder: "words, id, sender or Message-ID",
  });
  #model = modelMenu("all models", () => this.open());
  #list = make("div");
  #more = make("p");
  #outcome = new Outcome();
  element = make(
    "div",
    {},
    form(
      { class: "card row" },
      () => this.open(),
      this.#search,
      this.#model,
      make("button", { class: "main" }, "Search"),
    ),
    this.#list,
    this.#outcome.element,
    this.#more,
  );

  open() {
    fill(this.#list);
    this.#page({ search: this.#search.value.trim(), model: this.#model.value, limit: PAGE });
  }

  #page(query) {
    fill(this.#more);
    const show = ({ messages, next }) => {
      const entries = messages.map((message) => new Entry(message).element);
      this.#list.append(...entries);
      if (query.before) entries[0]?.querySelector("summary").focus();
      if (next)
        fill(
          this.#more,
          button("Show older", () => this.#page({ ...query, before: next })),
        );
      if (!this.#list.children.length) {
        const limit =
          !daemon.health.keeps_text && " It keeps no text, so only an id, a whole address or a Message-ID is found.";
        this.#outcome.say(
          query.search
            ? ["No message in this daemon's history has that.", limit]
            : "This daemon has scored no message yet.",
        );
      }
    };
    this.#outcome.load(get("console/history", query), show, "Searching…");
  }
}

class Entry {
  #label = make("span");
  #why = make("div");
  #loading = new Outcome();
  #outcome = new Outcome();

  constructor(message) {
    this.message = message;
    const about = aside(`${moment(message.time)} · ${message.model} said `, said(message), this.#label);
    this.element = make(
      "details",
      { class: "card", ontoggle: () => this.#toggled() },
      make("summary", {}, brief(message), about),
    );
    this.#showLabel(message.current_label);
  }

  #toggled() {
    if (!this.element.open) return;
    if (!this.#why.isConnected) {
      const { id, message_id, user, model } = this.message;
      const box = new LabelBox(
        "Teach",
        () => model,
        (label) => this.#teach(label),
      );
      const names = aside([`id ${id}`, message_id, user && `for ${user}`].filter(Boolean).join(" · "));
      const left = make("div", {}, content(this.message), names, box.element, this.#outcome.element);
      this.element.append(make("div", { class: "halves" }, left, make("div", {}, this.#loading.element, this.#why)));
    }
    this.#explain();
  }

  #explain() {
    this.#loading.load(get("console/explain", reference(this.message)), (now) => {
      this.#showLabel(now.current_label);
      const strongest = (now.then.terms ?? []).slice(0, 6).map(([name]) => name);
      fill(
        this.#why,
        strongest.length > 0 && aside(`What counted most at the time: ${strongest.join("; ")}`),
        paragraph("Now it says ", said(now), "."),
        explanation(now.explanation),
      );
    });
  }

  #teach(label) {
    this.#outcome.attempt(async () => {
      const answer = await teach("console/label", { ...reference(this.message), label });
      this.#outcome.taught(answer, () => this.#explain());
      this.#explain();
    });
  }

  #showLabel(label) {
    const differs = label !== this.message.label;
    fill(this.#label, label && [" · ", make("span", { class: differs ? "bad" : "good" }, "labelled ", named(label))]);
  }
}
