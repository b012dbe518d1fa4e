// What is known of the daemon: its latest health, whether that is stale, and signing in.
import { NoToken, get, hasToken, setToken } from "./api.js";
import { byId, make, offer } from "./dom.js";
import { clock } from "./words.js";

const EVERY = 3; // seconds
const PATIENCE = 5;

/** It sends "health" after each answer. */
export const daemon = Object.assign(new EventTarget(), { health: null, heardAt: null });

export const modelNamed = (name) => daemon.health.models[name];

const models = () => Object.entries(daemon.health.models).map(([name, model]) => ({ ...model, name }));

/** The models that are no shadows, each with its name. */
export const leaders = () => models().filter((model) => !model.shadows);
export const shadowsOf = (leader) => models().filter((model) => model.shadows === leader.name);

/** A menu that gains the models which a new config adds. */
export function modelMenu(any, onchange) {
  const menu = make("select", { "aria-label": "Model", onchange }, new Option(any, ""));
  const complete = () => leaders().forEach(({ name }) => offer(menu, name));
  daemon.addEventListener("health", complete);
  complete();
  return menu;
}

/** Calls back once, when the daemon next answers. With `isWell`, it must be ready too. */
export function whenBack(isWell, then) {
  const listen = () => daemon.addEventListener("health", heard, { once: true });
  const heard = () => (isWell && daemon.health.troubles.length ? listen() : then());
  listen();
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
