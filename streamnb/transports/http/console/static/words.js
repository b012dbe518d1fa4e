// Numbers and times in words.

export const number = (count) => count.toLocaleString("en");
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const clock = (time) => new Date(time).toLocaleTimeString();
export const moment = (time) => new Date(time).toLocaleString([], { dateStyle: "short", timeStyle: "medium" });
export const sentence = (text) => text[0].toUpperCase() + text.slice(1) + (/[.?]$/.test(text) ? "" : ".");

export const percent = (share) => (share === null || share === undefined ? "–" : `${(100 * share).toFixed(1)}%`);

/** No prediction is certain, however it rounds. */
export const chance = (probability) => (probability > 0.999 ? "over 99.9%" : percent(probability));

export function duration(seconds) {
  const units = [
    ["day", 86400],
    ["hour", 3600],
    ["minute", 60],
  ];
  const [unit, length] = units.find(([, each]) => seconds >= 2 * each) ?? ["second", 1];
  return counted(Math.round(seconds / length), unit);
}

export const largestFirst = (byName) => Object.entries(byName).sort(([, a], [, b]) => b - a);

/** The commonest labels with their counts. */
export function tally(byLabel, most = 8) {
  const all = largestFirst(byLabel);
  const shown = all.slice(0, most).map(([label, count]) => `\u2068${label}\u2069 ${number(count)}`);
  return shown.join(", ") + (all.length > most ? `, and ${number(all.length - most)} more` : "");
}
