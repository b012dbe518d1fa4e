// Typing a label. It offers the model's classes, and a new class has to be confirmed.
import { modelNamed } from "./daemon.js";
import { button, fill, form, make, named } from "./dom.js";

let boxes = 0;

const plainly = (label) =>
  label
    .normalize("NFKC")
    .toLowerCase()
    .replace(/[\s._-]/g, "");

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
    const known = this.#classes.find((label) => label.trim().normalize("NFC") === typed);
    if (known !== undefined) return this.#choose(known);
    if (modelNamed(this.model()).gives_verdicts) return this.#choose(typed); // a filter makes no new classes
    const twins = this.#classes.filter((label) => plainly(label) === plainly(typed));
    fill(
      this.#question,
      make("span", {}, named(typed), " would be a new class."),
      twins.map((twin) => button(`Use ${twin}`, () => this.#choose(twin), "main")),
      button("Make a new class", () => this.#choose(typed)),
    );
    this.#question.querySelector("button").focus();
  }

  #choose(label) {
    if (this.#question.contains(document.activeElement)) this.input.focus();
    this.reset(label);
    this.chosen(label);
  }
}
