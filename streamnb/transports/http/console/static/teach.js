// Teaching one message. A label that someone has given meanwhile is replaced only after a question.
import { post } from "./api.js";
import { check } from "./daemon.js";
import { button, named } from "./dom.js";
import { teacher } from "./teacher.js";

/**
 * `query.seen` is the label that the page shows for the message, or empty.
 * `done` gets the answer once the page knows any class that this has made.
 */
export function teach(outcome, { path, query, body }, done) {
  outcome.attempt(async () => {
    const answer = await post(path, { ...query, by: await teacher() }, body);
    await check();
    if (answer.outcome !== "conflict") return done(answer);
    const replace = () => teach(outcome, { path, query: { ...query, seen: answer.was }, body }, done);
    outcome.say(
      [named(answer.by ?? "Someone"), " has labelled this as ", named(answer.was), " meanwhile. "],
      button(["Replace it with ", named(answer.label)], replace),
      " ",
      button("Keep theirs", () => done({ ...answer, outcome: "kept" })),
    );
  });
}

/** Says what came of teaching, and offers to undo it. If the page has moved on, it says so. */
export function announce(undos, answer, undone, hasMovedOn = false) {
  const { outcome, label, was, action } = answer;
  const which = hasMovedOn && "The message before: ";
  if (outcome === "kept") return undos.remark(which, "It stays ", named(was), ".");
  if (outcome === "already_known" && !action)
    return undos.remark(which, "It is already learned as ", named(label), ", so nothing changed.");
  undos.push({ words: described(answer), action, undone }, which);
}

function described({ label, was, by, user, personal }) {
  if (personal) return ["Noted as ", named(label), " for ", named(user), " alone, by ", named(by), "."];
  const what = was && was !== label ? ["Corrected from ", named(was), " to "] : "Taught as ";
  return [what, named(label), user && [" for ", named(user)], " by ", named(by), "."];
}
