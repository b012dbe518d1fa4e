// Finding the classes that a mistyped label was probably meant to be.

const MOST = 3;

const plainly = (label) =>
  label
    .normalize("NFKD")
    .toLowerCase()
    .replace(/[\s._\-\p{M}]/gu, "");

/** The nearest first: those that are a slip or two away, and then those that contain what was typed. */
export function nearNames(typed, classes) {
  const own = plainly(typed);
  const slips = Math.min(Math.ceil(own.length / 4), 3);
  const gap = (name) => {
    const edits = Math.abs(own.length - name.length) <= slips ? editDistance(own, name) : Infinity;
    return edits <= slips ? edits : own.length >= 3 && name.includes(own) ? slips + name.length : Infinity;
  };
  const near = classes.map((label) => [label, gap(plainly(label))]).filter(([, each]) => each < Infinity);
  return near
    .sort(([, a], [, b]) => a - b)
    .slice(0, MOST)
    .map(([label]) => label);
}

/** The fewest insertions, deletions, replacements and swaps of neighbours that turn one text into the other. */
function editDistance(a, b) {
  const rows = [Array.from({ length: b.length + 1 }, (_, j) => j)];
  for (let i = 1; i <= a.length; i++) {
    const row = (rows[i] = [i]);
    for (let j = 1; j <= b.length; j++) {
      const replaced = rows[i - 1][j - 1] + (a[i - 1] === b[j - 1] ? 0 : 1);
      const isSwap = i > 1 && j > 1 && a[i - 1] === b[j - 2] && a[i - 2] === b[j - 1];
      row[j] = Math.min(rows[i - 1][j] + 1, row[j - 1] + 1, replaced, isSwap ? rows[i - 2][j - 2] + 1 : Infinity);
    }
  }
  return rows[a.length][b.length];
}
