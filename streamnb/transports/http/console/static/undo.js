// Taking back what was taught. A large undo asks first, and each says what it has changed.
import { act } from "./api.js";
import { check } from "./daemon.js";
import { button } from "./dom.js";
import { counted, number } from "./words.js";

const LARGE = 20; // lessons
const WHY = "someone else gave the same label, or it has been corrected since";

/** The actions that one outcome's line offers to undo, the latest first. */
export class UndoStack {
  #steps = [];
  #button = null;

  constructor(outcome) {
    this.outcome = outcome;
  }

  /** `words` describe the action, and `undone` is called once it has been taken back. */
  push({ words, action, undone }, introduction = null) {
    if (action) this.#steps.push({ words, action, undone });
    this.outcome.say(action ? this.#offer(introduction) : [introduction, words]);
  }

  /** Says something else, and goes on offering the latest action. */
  remark(...words) {
    this.outcome.say(words, this.#steps.length > 0 && this.#offer(" Before that: "));
  }

  /** Presses Undo, even if the line has said something else since. */
  undo() {
    if (!this.#steps.length) return this.outcome.say("This page has nothing more to undo. Taught has the rest.");
    if (!this.#button.isConnected) this.outcome.say(this.#offer(null));
    this.#button.click();
  }

  #offer(introduction) {
    const step = this.#steps.at(-1);
    const done = (report) => {
      this.#steps.pop();
      this.remark(report);
      step.undone?.();
    };
    this.#button = button("Undo", () => takeBack(this.outcome, { action: step.action }, offer, done));
    const offer = [introduction, step.words, " ", this.#button];
    return offer;
  }
}

/** Undoes what fits the `request`, and gives `done` a report. If it isn't undone, the line shows `offer` again. */
export function takeBack(outcome, request, offer, done) {
  const undo = async () => {
    const answer = await act("v1/undo", request);
    await check();
    done(report(answer));
  };
  outcome.attempt(async () => {
    const { lessons, unchanged } = await act("v1/undo", { ...request, dry_run: true });
    if (lessons < LARGE) return undo();
    outcome.say(
      `This takes back ${counted(lessons, "lesson")}`,
      ", and can't be redone. ",
      unchanged ? `${number(unchanged)} of those messages will keep their labels: ${WHY}. ` : "",
      button("Take them back", () => outcome.attempt(undo, offer), "main"),
      " ",
      button("Cancel", () => outcome.say(offer)),
    );
  }, offer);
}

function report({ lessons, unchanged = 0 }) {
  if (!lessons) return "There was nothing left to take back.";
  if (unchanged === lessons) return `No label changed: ${WHY}.`;
  const others = unchanged ? ` For ${number(unchanged)} more, no label changed: ${WHY}.` : "";
  return `Took back ${counted(lessons - unchanged, "lesson")}.${others}`;
}
