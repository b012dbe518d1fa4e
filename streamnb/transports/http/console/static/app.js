// The entry point. A screen is made once, so it keeps what was typed, and its link keeps its query.
import { screenName, screenQuery } from "./address.js";
import { Classes } from "./classes.js";
import { Clusters } from "./clusters.js";
import { daemon, watch } from "./daemon.js";
import { Health } from "./health.js";
import { History } from "./history.js";
import { Review } from "./review.js";
import { Taught } from "./taught.js";
import { Try } from "./try.js";

const SCREENS = {
  health: Health,
  history: History,
  review: Review,
  clusters: Clusters,
  classes: Classes,
  try: Try,
  taught: Taught,
};
const made = new Map();
let shown = null;

function show() {
  const name = Object.hasOwn(SCREENS, screenName()) ? screenName() : "health";
  if (!made.has(name)) made.set(name, new SCREENS[name]());
  shown = made.get(name);
  for (const link of document.querySelectorAll("nav a")) {
    link.ariaCurrent = link.hash.startsWith(`#${name}`) ? "page" : null;
    if (link.ariaCurrent && name === screenName()) link.hash = location.hash;
  }
  document.querySelector("main").replaceChildren(shown.element);
  shown.open(screenQuery());
}

daemon.addEventListener("health", () => {
  if (shown) shown.refresh?.();
  else if (Object.keys(daemon.health.models).length) show();
});
window.addEventListener("hashchange", () => shown && show());
watch();
