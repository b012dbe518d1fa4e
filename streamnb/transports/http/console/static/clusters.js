// Clusters: what each holds, and teaching its members a label after a preview.
import { Outage, act, get } from "./api.js";
import { check, modelMenu, modelNamed } from "./daemon.js";
import { alarm, aside, button, fill, make, named, paragraph, refill } from "./dom.js";
import { LabelBox } from "./labelbox.js";
import { content } from "./message.js";
import { Outcome } from "./outcome.js";
import { teacher, teacherName } from "./teacher.js";
import { UndoStack } from "./undo.js";
import { counted, moment, number, percent, sentence, tally } from "./words.js";

const EVERY = 10; // seconds

export class Clusters {
  #cards = new Map();
  #askedAt = 0;
  #outcome = new Outcome();
  #list = make("div");
  #model = modelMenu("all models", () => this.open());
  element = make("div", {}, paragraph(this.#model), this.#outcome.element, this.#list);

  open() {
    this.#cards.clear();
    fill(this.#list);
    this.#load("Describing the clusters…");
  }

  refresh() {
    if (Date.now() - this.#askedAt > 1000 * EVERY) this.#load();
  }

  async #load(meanwhile) {
    this.#askedAt = Infinity; // one request at a time, however long it takes
    await this.#outcome.load(
      () => get("v1/clusters"),
      (answer) => this.#show(answer.models),
      meanwhile,
    );
    this.#askedAt = Date.now();
  }

  /** Cards stay where they are, so that nothing moves under someone who is typing. */
  #show(models) {
    const chosen = this.#model.value
      ? [this.#model.value]
      : Object.keys(models).filter((name) => !modelNamed(name).shadows);
    const clusters = chosen.flatMap((model) => models[model].clusters.map((each) => ({ ...each, model })));
    const living = new Map(
      clusters.sort((a, b) => b.new - a.new).map((each) => [`${modelNamed(each.model).section} ${each.id}`, each]),
    );
    for (const [name, cluster] of living) {
      if (!this.#cards.has(name)) {
        this.#cards.set(name, new Card(cluster, () => this.#load()));
        this.#list.append(this.#cards.get(name).element);
      }
      this.#cards.get(name).show(cluster);
    }
    for (const [name, card] of this.#cards) if (!living.has(name)) card.retire();
    if (!this.#cards.size)
      this.#outcome.say("There are no clusters yet. They appear after a few hundred messages, labelled or not.");
  }
}

class Card {
  #description = make("div", { class: "figures" });
  #preview = make("div");
  #outcome = new Outcome();
  #undos = new UndoStack(this.#outcome);

  constructor({ model, id }, changed) {
    this.target = { model, cluster: id };
    this.section = modelNamed(model).section; // a promotion gives the name to another model, with other clusters
    this.changed = changed;
    this.box = new LabelBox(
      "Preview",
      () => model,
      (label) => this.#ask(label),
    );
    this.box.input.addEventListener("input", () => fill(this.#preview));
    const parts = [this.#description, this.box.element, this.#preview, this.#outcome.element];
    this.element = make("section", { class: "card", "aria-label": `${model} cluster ${id}` }, parts);
  }

  show(cluster) {
    const since = cluster.first_seen ? `, since ${moment(cluster.first_seen)}` : "";
    const size = `${counted(cluster.size, "message")}, ${percent(cluster.recent_share)} of the latest${since}`;
    refill(
      this.#description,
      make(
        "h2",
        {},
        make("bdi", {}, cluster.terms.join(", ") || "No telling words"),
        " ",
        cluster.new && make("span", { class: "badge bad" }, "New"),
      ),
      aside(`${cluster.model} cluster ${cluster.id}: ${size}`),
      make("div", { class: "whole" }, cluster.typical.map(content)),
      aside(
        Object.keys(cluster.labels).length
          ? `Known labels: ${tally(cluster.labels, 5)}`
          : "None of its recent members has a label.",
      ),
    );
  }

  retire() {
    const { model, cluster } = this.target;
    refill(
      this.#description,
      aside(`${model} cluster ${cluster} is gone: it was merged into others, or its model was replaced.`),
    );
    this.box.element.hidden = true; // a preview can still be taught
  }

  #ask(label) {
    this.#outcome.attempt(async () => this.#offer(await this.#plan(label)));
  }

  async #plan(label) {
    await check();
    if (modelNamed(this.target.model).section !== this.section)
      throw new Error("Another model has been promoted since.");
    return act("v1/clusters/label", { ...this.target, label, by: teacherName(), dry_run: true });
  }

  #offer(plan) {
    const corrections = plan.corrected ? `, of which ${number(plan.corrected)} correct its earlier label` : "";
    const teach = button(
      `Teach ${counted(plan.lessons, "message")}`,
      () => this.#teach(plan),
      plan.warning ? null : "main",
    );
    fill(
      this.#preview,
      plan.warning && alarm(sentence(plan.warning)),
      plan.lessons > 0 &&
        paragraph(
          `This would make ${counted(plan.lessons, "lesson")} for `,
          named(plan.label),
          `${corrections}. `,
          teach,
        ),
    );
  }

  /** Teaches the messages of the preview. If that is refused, as after a colleague's label, it previews again. */
  #teach({ label, preview, lessons: previewed }) {
    this.#outcome.attempt(async () => {
      const request = { ...this.target, label, preview, by: await teacher() };
      const { lessons, by, action } = await act("v1/clusters/label", request).catch(async (error) => {
        if (!(error instanceof Outage)) this.#offer(await this.#plan(label));
        throw error;
      });
      fill(this.#preview);
      this.box.reset();
      this.box.input.focus({ preventScroll: true });
      const others =
        lessons < previewed && ` ${number(previewed - lessons)} more have been labelled since, or are gone.`;
      const words = [`Taught ${counted(lessons, "message")} as `, named(label), " by ", named(by), ".", others];
      this.#undos.push({ words, action: lessons > 0 && action, undone: this.changed });
      check();
      this.changed();
    });
  }
}
