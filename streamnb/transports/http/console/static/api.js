// Requests to the daemon. Every failure becomes an error in plain words.
import { sentence } from "./words.js";

const PATIENCE = 120; // seconds

/** The daemon can't do this now, but may later. */
export class Outage extends Error {}
/** The daemon itself gave no answer, so what was asked may or may not have been done. */
export class NoAnswer extends Outage {}
export class NoToken extends Error {}

export const get = (path, query = {}, seconds = PATIENCE) => request("GET", path, query, undefined, seconds);
export const post = (path, query, body) => request("POST", path, query, body, PATIENCE);
export const act = (path, fields) => post(path, {}, JSON.stringify(fields));

export const hasToken = () => sessionStorage.getItem("token") !== null;

export function setToken(token) {
  const bytes = new TextEncoder().encode(token.trim()); // a header holds bytes, and fetch takes a character for each
  sessionStorage.setItem("token", String.fromCharCode(...bytes.filter((byte) => byte >= 32)));
}

async function request(method, path, query, body, seconds) {
  const given = Object.entries(query).filter(([, value]) => value !== null && value !== undefined);
  const headers = hasToken() ? { Authorization: `Bearer ${sessionStorage.getItem("token")}` } : {};
  const signal = AbortSignal.timeout(1000 * seconds);
  let response, text;
  try {
    response = await fetch(`${path}?${new URLSearchParams(given)}`, {
      method,
      headers,
      body,
      signal,
      cache: "no-store",
    });
    text = await response.text();
  } catch {
    const isLate = signal.aborted; // a browser doesn't always say so in its error
    throw new NoAnswer(isLate ? `The daemon hasn't answered in ${seconds} seconds.` : "The daemon can't be reached.");
  }
  return answerIn(response.status, text);
}

function answerIn(status, text) {
  const answer = parsed(text);
  if (status === 401 && answer) throw new NoToken("The daemon asks for its token.");
  if (typeof answer?.error === "string") throw new (status === 503 ? Outage : Error)(sentence(answer.error));
  if (answer && status === 200) return answer;
  if (status === 413) throw new Error("This is larger than the proxy in front of the daemon lets through.");
  if (status >= 502) throw new NoAnswer(`The proxy can't reach the daemon (status ${status}).`);
  if (status === 500) throw new Error("The daemon failed at this. Its log says why.");
  throw new NoAnswer(`Something other than the daemon answered (status ${status}). Reload the page.`);
}

function parsed(text) {
  try {
    return JSON.parse(text);
  } catch {
    return null;
  }
}
