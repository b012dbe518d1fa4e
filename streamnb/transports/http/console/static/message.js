// Showing a message, and what a model said of it.
import { aside, make, named } from "./dom.js";
import { chance } from "./words.js";

const RULES = {
  allow: "the allow list",
  block: "the block list",
  personal: "its user's opinion of the sender",
  reply: "being a reply to its user",
};

/** What tells a row of the history from all others. */
export const reference = ({ model, id, key, time, user }) => ({ model, id, key, time, user });

function attributes(message) {
  return Object.entries(message.features ?? message.counts ?? {}).map(([name, value]) => `${name}: ${value}`);
}

/** In one line. */
export function brief(message) {
  const parts =
    "from" in message ? [message.subject || "(no subject)", message.from] : [message.text, ...attributes(message)];
  const line = parts.filter(Boolean).join(" · ") || message.id || "";
  return make("bdi", { class: "brief" }, line.slice(0, 300));
}

/** All that is kept of it. */
export function content(message) {
  const head = "from" in message ? [`From: ${message.from}`, `Subject: ${message.subject}`] : attributes(message);
  const text =
    "from" in message && message.text?.startsWith(message.subject)
      ? message.text.slice(message.subject.length)
      : message.text;
  const whole = [head.join("\n"), text?.trim().replace(/\s*\n\s*\n/g, "\n\n")].filter(Boolean).join("\n\n");
  return whole
    ? make("p", { class: "content", dir: "auto" }, whole)
    : aside(`Message ${message.id ?? ""} has no text here. The history may be set to keep none.`);
}

export function said(prediction) {
  const { label, verdict, rule, probabilities, sure, flagged } = prediction;
  if (rule) return [named(verdict), `, by ${RULES[rule]}`];
  if (label === null) return "nothing, having learned no class";
  if (verdict) return [named(verdict), ` (${chance(probabilities[label])} ${label})`];
  if (Object.keys(probabilities).length < 2) return [named(label), ", the only class that it knew"];
  return [named(label), ` (${chance(probabilities[label])}${sure ? ", sure" : ""}${flagged ? ", flagged" : ""})`];
}
