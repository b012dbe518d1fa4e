// Why a model says what it says: the largest terms, and the rest, adding up to the score.
import { aside, make, named } from "./dom.js";

const SHOWN = 10;
const OF_EACH_SIDE = 3;

/**
 * A score may be for another class than the predicted one. It is turned round, so that plus is for the winner.
 * For mail, plus is always for spam.
 */
export function explanation(why, isMail, title = "Explanation") {
  const { label, against, score, baseline, terms, similar } = why;
  if (against === null) return aside("It can say why once it has learned two classes.");
  const sign = score < 0 && !isMail ? -1 : 1;
  const [winner, loser] = sign < 0 ? [against, label] : [label, against];
  const rows = strongest(terms).map(([name, weight]) => [name, sign * weight]);
  const rest = rows.reduce((left, [, weight]) => left - weight, sign * (score - baseline));
  if (terms.length > rows.length || Math.abs(rest) >= 0.005) rows.push(["(smaller terms)", rest, false]);
  if (baseline) rows.push(["(any message starts with)", sign * baseline]);
  const largest = Math.abs(terms[0]?.[1] ?? baseline);
  const [plus, minus] = [
    make("span", { class: "first" }, named(winner)),
    make("span", { class: "second" }, named(loser)),
  ];
  const total = make(
    "tr",
    {},
    make("th", {}, "Score"),
    make("td", { class: "number" }, signed(sign * score)),
    make("td"),
  );
  return [
    make("h3", {}, isMail ? ["+ counts for ", plus, ", and − for ", minus] : ["Why ", plus, " rather than ", minus]),
    make(
      "table",
      { "aria-label": title },
      make(
        "tbody",
        {},
        rows.map((row) => termRow(row, largest)),
        total,
      ),
    ),
    ...(similar?.length ? similarLessons(similar) : []),
  ];
}

/** The largest terms, and the largest few of each side even if the other side's are all larger. */
function strongest(terms) {
  const side = (sign) => terms.filter(([, weight]) => sign * weight > 0).slice(0, OF_EACH_SIDE);
  return [...new Set([...terms.slice(0, SHOWN), ...side(1), ...side(-1)])];
}

function similarLessons(lessons) {
  const row = ({ id, label, similarity, text }) =>
    make(
      "tr",
      {},
      make("td", {}, make("bdi", {}, text || id)),
      make("td", {}, named(label)),
      make("td", { class: "number" }, similarity.toFixed(2)),
    );
  return [
    make("h3", {}, "The most similar lessons"),
    make("table", { "aria-label": "Similar lessons" }, make("tbody", {}, lessons.map(row))),
  ];
}

function termRow([name, weight, hasBar = true], largest) {
  const side = weight > 0 ? "first" : "second";
  const bar = make("span");
  bar.style.width = `${100 * Math.min(Math.abs(weight) / largest, 1)}%`;
  return make(
    "tr",
    {},
    make("td", {}, make("bdi", {}, name.slice(0, 80))),
    make("td", { class: `number ${side}` }, signed(weight)),
    make("td", { class: `bar ${side}` }, hasBar && bar),
  );
}

const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;
