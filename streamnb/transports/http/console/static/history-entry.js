// One message of the history: why it got its prediction, what the model says now, and correcting it.
import { get } from "./api.js";
import { modelNamed } from "./daemon.js";
import { aside, fill, make, named, paragraph } from "./dom.js";
import { explanation } from "./explanation.js";
import { LabelBox } from "./labelbox.js";
import { Opinions, nextMail, verdictButtons } from "./mail.js";
import { brief, content, reference, said } from "./message.js";
import { Outcome } from "./outcome.js";
import { announce, teach } from "./teach.js";
import { UndoStack } from "./undo.js";
import { moment } from "./words.js";

export class HistoryEntry {
  #seen = null; // its label, as the page shows it
  #label = make("span");
  #next = make("div");
  #why = make("div");
  #opinions = null;
  #loading = new Outcome();
  #outcome = new Outcome();
  #undos = new UndoStack(this.#outcome);

  constructor(message) {
    this.message = message;
    const { time, model, user } = message;
    const about = aside(
      moment(time),
      user && [" · for ", named(user)],
      ` · ${model} said `,
      said(message),
      this.#label,
    );
    const summary = make("summary", {}, brief(message), about);
    this.element = make("details", { class: "card", ontoggle: () => this.#toggled() }, summary);
    this.#showLabel(message.current_label);
  }

  #toggled() {
    if (!this.element.open) return;
    if (!this.#why.isConnected) this.element.append(this.#details());
    this.#refresh();
  }

  #details() {
    const { id, message_id, user, model } = this.message;
    const isMail = modelNamed(model).gives_verdicts;
    const chosen = (label) => this.#teach(label);
    if (isMail && user) this.#opinions = new Opinions(model, user, () => this.#refresh());
    const teaching = [
      content(this.message),
      aside([`id ${id}`, message_id].filter(Boolean).join(" · ")),
      isMail ? verdictButtons(user, chosen) : new LabelBox("Teach", () => model, chosen).element,
      this.#outcome.element,
      this.#next,
      this.#opinions?.element,
    ];
    return make(
      "div",
      { class: "halves" },
      make("div", {}, teaching),
      make("div", {}, this.#loading.element, this.#why),
    );
  }

  #refresh() {
    const show = (now) => {
      const { then, next_mail } = now;
      const isMail = Boolean(next_mail);
      const present = [
        paragraph(isMail ? "By its score alone, it is now " : "Now it says ", said(now), "."),
        explanation(now.explanation, isMail),
      ];
      const past = then.explanation && [
        paragraph("At the time it said ", said(then), then.rule ? ". Its score didn't count:" : "."),
        explanation(then.explanation, isMail, "Explanation at the time"),
      ];
      this.#showLabel(now.current_label);
      fill(this.#next, isMail && nextMail(next_mail, this.message.user));
      fill(this.#why, past, present);
      this.#opinions?.refresh(next_mail?.sender);
    };
    this.#loading.load(() => get("console/explain", reference(this.message)), show);
  }

  #teach(label) {
    const query = { ...reference(this.message), label, seen: this.#seen ?? "" };
    teach(this.#outcome, { path: "console/label", query }, (answer) => {
      announce(this.#undos, answer, () => this.#refresh());
      this.#refresh();
    });
  }

  #showLabel(label) {
    const look = label === this.message.label ? "good" : "bad";
    this.#seen = label;
    fill(this.#label, label && [" · ", make("span", { class: look }, "labelled ", named(label))]);
  }
}
