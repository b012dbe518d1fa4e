// Try: paste or drop a message, see what it is taken for and why the model says what it does, and teach it.
import { post } from "./api.js";
import { modelMenu } from "./daemon.js";
import { alarm, aside, button, fill, make, named, paragraph } from "./dom.js";
import { explanation } from "./explanation.js";
import { LabelBox } from "./labelbox.js";
import { brief, content, said } from "./message.js";
import { Outcome } from "./outcome.js";
import { announce, teach } from "./teach.js";
import { UndoStack } from "./undo.js";

const LARGEST = 48 * 2 ** 20;
const PAUSE = 250; // milliseconds after typing
const FORMATS = {
  text: { title: "Text", noun: "a text", example: "Where is my parcel?" },
  mail: { title: "Mail", noun: "a mail", example: "From: ann@example.com\nSubject: Lunch\n\nAt noon?" },
  record: {
    title: "Record",
    noun: "a record",
    example: '{"tier": "gold", "amount": 12.5}\nor\ntier,amount\ngold,12.5',
  },
  feed: {
    title: "Line of the feed",
    noun: "a line of the feed",
    example: '{"id": "t1", "text": "Where is my parcel?"}\nor as the [fields] of the config say',
  },
};

export class Try {
  #file = null;
  #reading = null; // what is shown, and so what Teach sends
  #timer = 0;
  #text = make("textarea", {
    "aria-label": "Message",
    placeholder: "Paste a text, a mail with its headers, a record or a line of your feed. Or drop a mail's file here.",
    oninput: () => this.#take(null),
  });
  #chooser = make("input", { type: "file", hidden: "", onchange: () => this.#take(this.#chooser.files[0]) });
  #format = make(
    "select",
    { "aria-label": "Format", onchange: () => this.#changed() },
    new Option("guess the format", ""),
    Object.entries(FORMATS).map(([format, { title }]) => new Option(title, format)),
  );
  #model = modelMenu("model by format", () => this.#changed());
  #taken = make("div");
  #why = make("div");
  #loading = new Outcome();
  #outcome = new Outcome();
  #undos = new UndoStack(this.#outcome);
  #box = new LabelBox(
    "Teach",
    () => this.#reading.model,
    (label) => this.#teach(label),
  );
  element = make(
    "section",
    { class: "card", ondragover: (event) => event.preventDefault(), ondrop: (event) => this.#dropped(event) },
    this.#text,
    make(
      "p",
      { class: "row" },
      this.#format,
      this.#model,
      button("Open a file", () => this.#chooser.click()),
      this.#chooser,
    ),
    make(
      "div",
      { class: "halves" },
      make("div", {}, this.#loading.element, this.#taken, this.#box.element, this.#outcome.element),
      this.#why,
    ),
  );

  open() {
    this.#changed();
    this.#text.focus();
  }

  #dropped(event) {
    const { files } = event.dataTransfer;
    if (!files.length) return;
    event.preventDefault();
    if (files.length > 1) this.#loading.say(alarm("Drop one file at a time."));
    else this.#take(files[0]);
  }

  #take(file) {
    this.#file = file;
    this.#chooser.value = "";
    if (file) this.#text.value = "";
    this.#changed();
  }

  /** Nothing can be taught until the page shows what the new input is taken for. */
  #changed() {
    clearTimeout(this.#timer);
    this.#loading.cancel();
    this.#outcome.say();
    this.#box.element.hidden = true;
    fill(this.#why);
    fill(
      this.#taken,
      this.#format.value && [aside("For example:"), make("pre", {}, FORMATS[this.#format.value].example)],
    );
    if (this.#file?.size > LARGEST) this.#loading.say(alarm("A message can have at most 48 MiB."));
    else if (this.#file || this.#text.value.trim()) this.#timer = setTimeout(() => this.#read(), PAUSE);
  }

  #read() {
    const body = this.#file ?? this.#text.value;
    this.#loading.load(
      () => post("console/read", { format: this.#format.value || null, model: this.#model.value || null }, body),
      (answer) => {
        const { format, model, given_label, current_label, example } = answer;
        if (this.#box.element.hidden) this.#box.reset(given_label ?? "");
        this.#reading = { format, model, body, seen: current_label ?? "" };
        this.#box.element.hidden = false;
        fill(
          this.#taken,
          paragraph(
            this.#file && [named(this.#file.name), ": "],
            `Taken as ${FORMATS[format].noun}, for the `,
            named(model),
            " model.",
          ),
          (format !== "text" || this.#file) && content(answer),
          answer.notes.map((note) => alarm(note)),
          example && aside("A recent message of that model: ", brief(example)),
          current_label && paragraph("It is learned as ", named(current_label), "."),
        );
        fill(this.#why, prediction(answer));
      },
    );
  }

  #teach(label) {
    const { body, ...query } = this.#reading;
    teach(this.#outcome, { path: "console/teach", query: { ...query, label }, body }, (answer) => {
      const isShown = () => body === (this.#file ?? this.#text.value);
      announce(this.#undos, answer, () => isShown() && this.#read(), !isShown());
      if (isShown()) this.#read();
    });
  }
}

function prediction(answer) {
  if (Object.keys(answer.probabilities).length < 2)
    return aside("The model can predict once it has learned two classes.");
  return [paragraph("The model says ", said(answer), "."), explanation(answer.explanation, "verdict" in answer)];
}
