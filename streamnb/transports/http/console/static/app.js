// The entry point: the address's fragment names the screen. A screen is made once, so it keeps what was typed.
import { Clusters } from "./clusters.js";
import { daemon, watch } from "./daemon.js";
import { Health } from "./health.js";
import { History } from "./history.js";
import { Review } from "./review.js";
import { Taught } from "./taught.js";
import { Try } from "./try.js";

const SCREENS = { health: Health, history: History, review: Review, clusters: Clusters, try: Try, taught: Taught };
const made = new Map();
let shown = null;

function show() {
  const asked = location.hash.slice(1);
  const name = Object.hasOwn(SCREENS, asked) ? asked : "health";
  if (!made.has(name)) made.set(name, new SCREENS[name]());
  shown = made.get(name);
  for (const link of document.querySelectorAll("nav a")) link.ariaCurrent = link.hash === `#${name}` ? "page" : null;
  document.querySelector("main").replaceChildren(shown.element);
  shown.open();
}

daemon.addEventListener("health", () => {
  if (shown) shown.refresh?.();
  else if (Object.keys(daemon.health.models).length) show();
});
window.addEventListener("hashchange", () => shown && show());
watch();
