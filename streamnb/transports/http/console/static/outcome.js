// The line beside a control that says what came of using it, and offers to undo that.
import { NoAnswer, act } from "./api.js";
import { check } from "./daemon.js";
import { button, fill, make, named } from "./dom.js";
import { counted } from "./words.js";

export class Outcome {
  element = make("p", { role: "status", tabindex: -1 });
  #isBusy = false;
  #latest = 0;

  say(...words) {
    if (this.element.contains(document.activeElement)) this.element.focus({ preventScroll: true });
    fill(this.element, ...words);
  }

  /** For work that changes something. A second click or key meanwhile is dropped. */
  async attempt(work) {
    if (this.#isBusy) return;
    const surroundings = this.element.parentElement;
    this.#isBusy = surroundings.ariaBusy = true;
    try {
      await work();
    } catch (error) {
      const advice = error instanceof NoAnswer ? " Once it is back, see under Taught whether this was done." : "";
      this.#complain(error.message + advice);
    } finally {
      this.#isBusy = surroundings.ariaBusy = false;
    }
  }

  /** For a question. Only the answer to the latest one is shown. */
  async load(asking, show, meanwhile = "") {
    const turn = ++this.#latest;
    if (meanwhile) this.say(meanwhile);
    try {
      const answer = await asking;
      if (turn !== this.#latest) return;
      this.say();
      show(answer);
    } catch (error) {
      if (turn === this.#latest) this.#complain(error.message);
    }
  }

  cancel() {
    this.#latest += 1;
    this.say();
  }

  /** `undone` is called once the action has been taken back. */
  offerUndo(words, action, undone) {
    const undo = () =>
      this.attempt(async () => {
        try {
          const { lessons } = await act("v1/undo", { action });
          this.say(lessons ? `Took back ${counted(lessons, "lesson")}.` : "There was nothing left to take back.");
        } catch (error) {
          this.offerUndo(words, action, undone);
          return this.element.append(" ", make("span", { class: "bad" }, error.message));
        }
        check();
        undone?.();
      });
    this.say(words, " ", action ? button("Undo", undo) : null);
  }

  /** After one message was taught. If the page has moved on, it says so. */
  taught({ outcome, label, was, by, action }, undone, hasMovedOn = false) {
    const which = hasMovedOn && "The message before: ";
    if (outcome === "already_known") {
      const earlier = !hasMovedOn && this.element.querySelector("button");
      return this.say(which, "It is already learned as ", named(label), ", so nothing changed. ", earlier);
    }
    const what = was ? ["Corrected from ", named(was), " to ", named(label)] : ["Taught as ", named(label)];
    this.offerUndo([which, what, " by ", named(by), "."], action, undone);
  }

  #complain(text) {
    this.say(make("span", { class: "bad" }, text));
  }
}
