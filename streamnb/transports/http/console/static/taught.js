// Taught: who has taught, and their latest actions, each of which can be undone. The daemon's ledger holds them.
import { addressOf } from "./address.js";
import { get } from "./api.js";
import { aside, button, card, fill, link, longTable, make, named } from "./dom.js";
import { senderOf } from "./mail.js";
import { brief } from "./message.js";
import { Outcome } from "./outcome.js";
import { teacherName } from "./teacher.js";
import { UndoStack, takeBack } from "./undo.js";
import { counted, moment, number } from "./words.js";

const SPANS = { "the last hour": 3600, "the last day": 86_400, "the last week": 604_800, "all time": "" }; // in seconds

export class Taught {
  #teachers = make("div");
  #heading = make("div");
  #actions = make("div");
  #loadingTeachers = new Outcome();
  #loadingActions = new Outcome();
  element = make(
    "div",
    {},
    card("Teachers", this.#loadingTeachers.element, this.#teachers),
    this.#heading,
    this.#loadingActions.element,
    this.#actions,
  );

  /** It lists your own actions, unless the address names another teacher, or all. */
  open(query) {
    const by = query.all ? null : (query.by ?? teacherName());
    fill(this.#heading, by ? this.#oneTeacher(by) : make("h2", {}, "The latest actions"));
    this.#loadTeachers();
    this.#loadActions(by);
  }

  #loadTeachers() {
    this.#loadingTeachers.load(
      () => get("v1/teachers"),
      ({ teachers }) => this.#showTeachers(teachers),
    );
  }

  #showTeachers(teachers) {
    const titles = ["Labels", "Against the model"];
    fill(
      this.#teachers,
      teachers.length ? longTable("Teachers", titles, teachers, teacherRow) : aside("Nobody has taught."),
    );
  }

  #loadActions(by) {
    const show = ({ actions }) => {
      fill(
        this.#actions,
        actions.map((action) => actionCard(action, () => this.#loadTeachers())),
      );
      if (!actions.length) this.#loadingActions.say("No action is left that can be undone by itself.");
    };
    fill(this.#actions);
    this.#loadingActions.load(() => get("console/actions", { by }), show, "Looking…");
  }

  #oneTeacher(by) {
    const outcome = new Outcome();
    const options = Object.entries(SPANS).map(([title, seconds]) => new Option(title, seconds));
    const span = make("select", { "aria-label": "Since", onchange: () => outcome.say() }, options);
    const undo = () => {
      const since = span.value ? new Date(Date.now() - 1000 * span.value).toISOString() : null;
      takeBack(outcome, { by, since }, null, (report) => {
        outcome.say(report);
        this.#loadTeachers();
        this.#loadActions(by);
      });
    };
    const controls = [
      button("Take back everything", undo),
      "of",
      span,
      link(addressOf("taught", { all: 1 }), "Show everyone's"),
    ];
    return card(["Taught by ", named(by)], make("p", { class: "row" }, controls), outcome.element);
  }
}

function teacherRow({ teacher, model, lessons, opinions, against, over_allowance, last }) {
  const name = teacher ? link(addressOf("taught", { by: teacher }), named(teacher)) : "(unnamed)";
  const about = make("span", { class: "soft" }, ` ${model}`, last && ` · ${moment(last)}`);
  const remark = over_allowance && make("span", { class: "bad" }, " beyond the daily allowance");
  return [[name, about, remark], number(lessons + opinions), number(against)];
}

function actionCard(action, undone) {
  const outcome = new Outcome();
  new UndoStack(outcome).push({ words: described(action), action: action.action, undone });
  const about = aside(`${moment(action.time)} · ${action.model}`, action.by && [" · ", named(action.by)]);
  return make("section", { class: "card" }, about, action.message && brief(action.message), outcome.element);
}

function described({ lessons, labels, has_other_labels, cluster, was, opinion }) {
  const list = labels.map((label, place) => [place > 0 && ", ", label === null ? "forgotten" : named(label)]);
  if (has_other_labels) list.push(" and others");
  if (opinion) {
    const what = ["The opinion that ", named(opinion.user), " has of ", senderOf(opinion), ": "];
    return [what, labels[0] ? list : "withdrawn", lessons > 1 && `, and ${counted(lessons - 1, "other")}`, "."];
  }
  if (was && cluster === null && was !== labels[0]) return ["Corrected from ", named(was), " to ", list, "."];
  return [counted(lessons, "message"), cluster !== null && ` of cluster ${cluster}`, " as ", list, "."];
}
