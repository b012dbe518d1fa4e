// The messages to review. A page claims the one that it shows, so that colleagues get others.
import { get, post } from "./api.js";

const ASKED = 20; // at a time, since each label changes what is worth asking
const MOST_ASKED = 5000; // which is all that the daemon considers
const TAB = (sessionStorage.tab ??= Math.random().toString(36).slice(2));

/** A claim lasts for a while, so the page renews it. */
export const claim = ({ model, key }) => post("console/claim", { tab: TAB, model, key });

export class ReviewQueue {
  skipped = new Set(); // this and the next have messages' keys
  withColleagues = new Set();
  #model = null;
  #messages = [];

  get isEmpty() {
    return !this.#messages.length;
  }

  startOver(model) {
    this.#model = model;
    this.#messages = [];
  }

  putBack(...messages) {
    this.#messages.unshift(...messages.filter(Boolean));
  }

  /** Claims and returns the next message that has no label and that no colleague has, if there is one. */
  async next() {
    this.withColleagues.clear(); // since they may have moved on
    for (;;) {
      if (this.isEmpty) this.#messages = await this.#ask();
      const message = this.#messages.shift();
      if (!message) return null;
      const { is_free, is_labelled } = await claim(message);
      if (is_free) return message;
      if (!is_labelled) this.withColleagues.add(message.key);
    }
  }

  async #ask() {
    const passed = new Set([...this.skipped, ...this.withColleagues]);
    const limit = Math.min(ASKED + passed.size, MOST_ASKED);
    const { messages } = await get("v1/review", { model: this.#model, limit });
    return messages.filter(({ key }) => !passed.has(key));
  }
}
