// Typing a label. It offers the model's classes, and a new class has to be confirmed.
import { modelNamed } from "./daemon.js";
import { button, fill, form, make, named } from "./dom.js";
import { nearNames } from "./near.js";

let boxes = 0;

export class LabelBox {
  #offers = make("datalist", { id: `labels-${++boxes}` });
  #question = make("p", { class: "row" });

  /** `model` gives the name of the model that is taught, and `chosen` gets the label. */
  constructor(verb, model, chosen) {
    this.model = model;
    this.chosen = chosen;
    this.input = make("input", {
      "aria-label": "Label",
      placeholder: "label",
      class: "grow",
      list: this.#offers.id,
      required: "",
      maxlength: 200,
      autocomplete: "off",
      autocapitalize: "none",
      onfocus: () =>
        fill(
          this.#offers,
          this.#classes.map((label) => make("option", { value: label })),
        ),
      oninput: () => fill(this.#question),
    });
    const row = make("p", { class: "row" }, this.input, make("button", { class: "main" }, verb), this.#offers);
    this.element = form({}, () => this.#submit(), row, this.#question);
  }

  reset(label = "") {
    this.input.value = label;
    fill(this.#question);
  }

  get #classes() {
    return modelNamed(this.model()).choices;
  }

  #submit() {
    const typed = this.input.value.trim().normalize("NFC");
    if (!typed) return this.reset();
    const { former_names, retired, gives_verdicts } = modelNamed(this.model());
    const among = (labels) => labels.find((label) => label.trim().normalize("NFC") === typed);
    const inAnyCase = (labels) => labels.find((label) => label.toLowerCase() === typed.toLowerCase());
    const known = among(this.#classes) ?? inAnyCase(this.#classes);
    const former = inAnyCase(Object.keys(former_names));
    const near = nearNames(typed, this.#classes);
    if (known !== undefined) this.#choose(known);
    else if (inAnyCase(retired)) this.#ask(typed, " is retired. It can be brought back under Classes.", near);
    else if (former) this.#ask(typed, " has been renamed or merged.", [former_names[former]]);
    else if (gives_verdicts) this.#ask(typed, " is no label of a filter.", near.length ? near : this.#classes);
    else
      this.#ask(
        typed,
        " would be a new class.",
        near,
        button("Make a new class", () => this.#choose(typed)),
      );
  }

  /** The focus goes to the likeliest class, and never to a new one, so that a second Enter makes none. */
  #ask(typed, fault, classes, otherwise = null) {
    const uses = classes.map((label) => button(`Use ${label}`, () => this.#choose(label), "main"));
    fill(this.#question, make("span", {}, named(typed), fault), uses, otherwise);
    uses[0]?.focus();
  }

  #choose(label) {
    if (this.#question.contains(document.activeElement)) this.input.focus();
    this.reset(label);
    this.chosen(label);
  }
}
