// The line beside a control that says what came of using it.
import { NoAnswer, Outage } from "./api.js";
import { whenBack } from "./daemon.js";
import { fill, make } from "./dom.js";

export class Outcome {
  element = make("p", { role: "status", tabindex: -1 });
  #isBusy = false;
  #latest = 0;

  /** `where` shows whether something was done although its answer never came. */
  constructor(where = "under Taught") {
    this.where = where;
  }

  say(...words) {
    if (this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    fill(this.element, ...words);
  }

  /** For work that changes something. A second click or key meanwhile is dropped. After a fault, `kept` still shows. */
  async attempt(work, kept = null) {
    if (this.#isBusy) return;
    const surroundings = this.element.parentElement;
    this.#isBusy = surroundings.ariaBusy = true;
    try {
      await work();
    } catch (error) {
      const advice = error instanceof NoAnswer ? ` Once it is back, see ${this.where} whether this was done.` : "";
      const afterwards =
        error instanceof NoAnswer ? `See ${this.where} whether that was done.` : "That can be tried again.";
      this.#complain(error, advice, kept, () => this.say(kept ?? `The daemon is back. ${afterwards}`));
    } finally {
      this.#isBusy = surroundings.ariaBusy = false;
    }
  }

  /** For a question, which is asked again after an outage. Only the answer to the latest one is shown. */
  async load(ask, show, meanwhile = "") {
    const turn = ++this.#latest;
    if (meanwhile) this.say(meanwhile);
    try {
      const answer = await ask();
      if (turn !== this.#latest) return;
      this.say();
      show(answer);
    } catch (error) {
      if (turn === this.#latest) this.#complain(error, "", null, () => this.load(ask, show, meanwhile));
    }
  }

  cancel() {
    this.#latest += 1;
    this.say();
  }

  /** If an outage is the cause, `recover` is called when that ends, provided that the complaint still shows. */
  #complain(error, advice, kept, recover) {
    const complaint = make("span", { class: "bad" }, error.message + advice);
    this.say(kept, kept && " ", complaint);
    if (error instanceof Outage)
      whenBack(!(error instanceof NoAnswer), () => this.element.contains(complaint) && recover());
  }
}
