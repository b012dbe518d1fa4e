// What is known of the daemon: its latest health, whether that is stale, and signing in.
import { NoToken, get, hasToken, setToken } from "./api.js";
import { byId, make } from "./dom.js";
import { clock } from "./words.js";

const EVERY = 3; // seconds
const PATIENCE = 5;

/** It sends "health" after each answer. */
export const daemon = Object.assign(new EventTarget(), { health: null, heardAt: null });

export const modelNamed = (name) => daemon.health.models[name];

export function modelMenu(any, onchange) {
  const leaders = Object.keys(daemon.health.models).filter((name) => !modelNamed(name).shadows);
  const options = leaders.map((name) => new Option(name));
  return make("select", { "aria-label": "Model", onchange }, new Option(any, ""), options);
}

export async function watch() {
  byId("sign-in").addEventListener("submit", signIn);
  document.addEventListener("visibilitychange", () => document.hidden || check());
  for (;;) {
    if (!document.hidden && byId("sign-in").hidden) await check();
    await new Promise((resume) => setTimeout(resume, 1000 * EVERY));
  }
}

export async function check() {
  try {
    daemon.health = await get("console/health", {}, PATIENCE);
  } catch (error) {
    return error instanceof NoToken ? askForToken() : markStale(error.message);
  }
  daemon.heardAt = Date.now();
  showSignedIn(true);
  document.body.classList.remove("stale");
  announce(daemon.health.troubles.length ? `Not ready: ${daemon.health.troubles.join("; ")}.` : "");
  daemon.dispatchEvent(new Event("health"));
}

function markStale(reason) {
  document.body.classList.add("stale");
  announce(daemon.heardAt ? `${reason} What you see is stale: it is from ${clock(daemon.heardAt)}.` : reason);
}

function announce(text) {
  const banner = byId("connection");
  banner.hidden = !text;
  if (banner.textContent !== text) banner.textContent = text;
}

function askForToken() {
  announce("");
  showSignedIn(false);
  byId("token-fault").textContent = hasToken() ? "The daemon refused that token." : "";
  byId("token").select();
}

function signIn(event) {
  event.preventDefault();
  byId("token-fault").textContent = "";
  setToken(byId("token").value);
  check();
}

function showSignedIn(isIn) {
  byId("sign-in").hidden = isIn;
  for (const part of document.querySelectorAll("nav, main, #teacher")) part.hidden = !isIn;
}
