// Why a model says what it says: the largest terms, and the rest, adding up to the score.
import { aside, make, named } from "./dom.js";
import { counted } from "./words.js";

const SHOWN = 10;

/** A score may be for another class than the predicted one. It is turned round, so that plus is for the winner. */
export function explanation({ label, against, score, baseline, terms, similar }) {
  if (against === null) return aside("It can say why once it has learned two classes.");
  const sign = score < 0 ? -1 : 1;
  const [winner, loser] = score < 0 ? [against, label] : [label, against];
  const turned = terms.map(([name, weight]) => [name, sign * weight]);
  const rest = turned.slice(SHOWN);
  const rows = turned.slice(0, SHOWN);
  if (rest.length)
    rows.push([`(${counted(rest.length, "smaller term")})`, rest.reduce((sum, [, each]) => sum + each, 0)]);
  if (baseline) rows.push(["(any message starts with)", sign * baseline]);
  const largest = Math.abs(terms[0]?.[1] ?? baseline);
  const total = make(
    "tr",
    {},
    make("th", {}, "Score"),
    make("td", { class: "number" }, signed(sign * score)),
    make("td"),
  );
  return [
    make(
      "h3",
      {},
      "Why ",
      make("span", { class: "first" }, named(winner)),
      " rather than ",
      make("span", { class: "second" }, named(loser)),
    ),
    make(
      "table",
      { "aria-label": "Explanation" },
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

function termRow([name, weight], largest) {
  const side = weight > 0 ? "first" : "second";
  const bar = make("span");
  bar.style.width = `${100 * Math.min(Math.abs(weight) / largest, 1)}%`;
  return make(
    "tr",
    {},
    make("td", {}, make("bdi", {}, name.slice(0, 80))),
    make("td", { class: `number ${side}` }, signed(weight)),
    make("td", { class: `bar ${side}` }, bar),
  );
}

const signed = (weight) => `${weight < 0 ? "−" : "+"}${Math.abs(weight).toFixed(2)}`;
