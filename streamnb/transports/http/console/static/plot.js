// Accuracy over the latest lessons, for a model and its shadows. All curves end at the present.
import { make } from "./dom.js";

const [LEFT, RIGHT, TOP, BOTTOM] = [42, 396, 8, 108];

/** Each curve has a name and its shares. The first is the model's. */
export function accuracyPlot(curves) {
  const longest = Math.max(...curves.map(({ shares }) => shares.length));
  if (longest < 2) return null;
  const lowest = Math.min(0.9, Math.floor(10 * Math.min(...curves.flatMap(({ shares }) => shares))) / 10);
  const height = (share) => TOP + ((BOTTOM - TOP) * (1 - share)) / (1 - lowest);
  const rules = [1, (1 + lowest) / 2, lowest].map((share) => [
    make("line", { x1: LEFT, x2: RIGHT, y1: height(share), y2: height(share) }),
    make("text", { y: height(share) + 4 }, `${Math.round(100 * share)}%`),
  ]);
  const look = (place) => ["first", "second", "good"][place] ?? "soft";
  const lines = curves.map(({ shares }, place) => {
    const across = (step) => RIGHT - ((RIGHT - LEFT) * (shares.length - 1 - step)) / (longest - 1);
    const points = shares.map((share, step) => `${across(step).toFixed(1)},${height(share).toFixed(1)}`);
    return make("polyline", { class: look(place), points: points.join(" ") });
  });
  const legend = curves.map(({ name }, place) => make("span", { class: look(place) }, ` ■\u00a0${name}`));
  return make(
    "figure",
    {},
    make("svg", { viewBox: "0 0 400 116", role: "img", "aria-label": "Recent accuracy" }, rules, lines.reverse()),
    make("figcaption", {}, "Right in each 50 lessons, up to the latest.", curves.length > 1 && legend),
  );
}
