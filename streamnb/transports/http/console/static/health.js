// Health: is the daemon keeping up, and are its models still right?
import { daemon } from "./daemon.js";
import { alarm, aside, make, named, paragraph, refill } from "./dom.js";
import { accuracyPlot } from "./plot.js";
import { counted, duration, number, percent, sentence, tally } from "./words.js";

const UNLIKE = "Drift: messages are unlike the earlier ones. Look at the clusters, and review some.";
const LISTED_CLASSES = 12;

export class Health {
  element = make("div", { class: "figures" });

  open() {
    this.refresh();
  }

  refresh() {
    const models = Object.entries(daemon.health.models).map(([name, model]) => ({ ...model, name }));
    const shadowsOf = (leader) => models.filter((model) => model.shadows === leader.name);
    const leaders = models.filter((model) => !model.shadows);
    const isUsed = (model) => Object.keys(model.classes).length > 0 || model.clusters > 0;
    const unused = leaders.filter((model) => !isUsed(model)).map((model) => model.name);
    refill(
      this.element,
      !leaders.some((model) => Object.keys(model.classes).length) && firstSteps(),
      daemonCard(daemon.health),
      leaders.filter(isUsed).map((model) => modelCard(model, shadowsOf(model))),
      unused.length > 0 && aside(`Models that have learned nothing: ${unused.join(", ")}.`),
    );
  }
}

function firstSteps() {
  const steps = [
    [
      "Paste a message under ",
      link("try", "Try"),
      ", and teach it its label. A model needs two classes to tell apart.",
    ],
    ["Or teach it a labelled file: ", make("code", {}, "streamnb learn FILE")],
    ["Or send it your feed without labels, and label what it asks for under ", link("review", "Review"), "."],
  ];
  return card(
    "Nothing has been learned yet",
    make(
      "ul",
      {},
      steps.map((step) => make("li", {}, step)),
    ),
  );
}

function daemonCard(health) {
  const { troubles, input_lag, fold_lag, waiting_labels, unscored_mail } = health;
  return card(
    ["Daemon ", badge(troubles.length ? "Not ready" : "Ready", !troubles.length)],
    troubles.map((trouble) => alarm(sentence(trouble))),
    unscored_mail > 0 && alarm(`${counted(unscored_mail, "mail")} passed without a verdict since it started.`),
    facts([
      ["Messages since it started", number(health.messages)],
      ["Refused", tally(health.refused) || "none"],
      input_lag !== null && ["Input lag", number(input_lag)],
      fold_lag !== null && ["Journal lag", number(fold_lag)],
      waiting_labels > 0 && ["Waiting labels", number(waiting_labels)],
      ["History goes back", duration(health.history_seconds)],
    ]),
  );
}

function modelCard(model, shadows) {
  const state = !model.ready ? "Not ready" : model.drift.length ? "Drifting" : model.healthy ? "Ready" : "Unhealthy";
  const curves = [model, ...shadows].map(({ name, quality }) => ({ name, shares: quality.accuracy_curve ?? [] }));
  const newSubjects = Object.entries(model.new_clusters).map(([id, share]) =>
    paragraph(
      "A new subject has arrived: ",
      link("clusters", `cluster ${id}`),
      ` is ${percent(share)} of the latest messages.`,
    ),
  );
  return card(
    [model.name, " ", make("span", { class: "soft" }, model.kind), " ", badge(state, state === "Ready")],
    !model.ready && paragraph(sentence(model.note)),
    Object.keys(model.classes).length >= model.settings.max_classes &&
      alarm("It has max_classes classes, and refuses new labels."),
    model.faults.map((fault) => alarm(model.drifting ? `Drift: ${fault}.` : sentence(fault))),
    model.drift.includes("evidence") && alarm(UNLIKE),
    model.warnings.map((warning) => alarm(`${warning}.`)),
    newSubjects,
    make("div", { class: "halves" }, make("div", {}, quality(model), aside(lessons(model))), accuracyPlot(curves)),
    model.quality.feed_accuracy !== null && byClass(model),
    shadows.length > 0 && comparison([model, ...shadows]),
  );
}

function quality(model) {
  const { window, accuracy = null, accuracy_curve, feed_accuracy, sure, sure_accuracy, unsure } = model.quality;
  if (accuracy === null) return null;
  return facts([
    [`Right, of the last ${counted(window, "lesson")}`, percent(accuracy)],
    window > 50 && ["Of the last 50", percent(accuracy_curve.at(-1))],
    feed_accuracy !== null && ["Of the feed, estimated", percent(feed_accuracy)],
    model.gives_verdicts ? ["Unsure", percent(unsure)] : ["Share that is sure", percent(sure)],
    !model.gives_verdicts && ["Right, of what was sure", percent(sure_accuracy)],
  ]);
}

function lessons({ classes }) {
  return Object.keys(classes).length ? `Lessons: ${tally(classes)}` : "";
}

/** The classes that have drifted, and then those with the lowest recall. */
function byClass({ quality, worse_classes }) {
  const isWorse = (label) => Object.hasOwn(worse_classes, label);
  const rank = ([label, { recall }]) => (recall ?? 1) - (isWorse(label) ? 2 : 0);
  const listed = Object.entries(quality.by_class).sort((a, b) => rank(a) - rank(b));
  const rows = listed.slice(0, LISTED_CLASSES).map(([label, { precision, recall }]) => {
    const remark = isWorse(label) && make("span", { class: "bad" }, ` its recall was ${percent(worse_classes[label])}`);
    return [[named(label), remark], percent(precision), percent(recall)];
  });
  return table("Its weakest classes", ["Precision", "Recall"], rows);
}

function comparison(models) {
  const rows = models.map(({ name, kind, shadows, failure, quality }) => {
    const remark = failure
      ? make("span", { class: "bad" }, ` stopped by a fault (${failure})`)
      : ` ${kind}${shadows ? ", shadow" : ""}`;
    return [[named(name), remark], number(quality.window), percent(quality.accuracy), percent(quality.sure)];
  });
  return table("Beside its shadows", ["Lessons", "Right", "Sure"], rows);
}

/** Each row has a heading, and then a figure for each title. */
function table(label, titles, rows) {
  const figures = (tag, texts) => texts.map((text) => make(tag, { class: "number" }, text));
  const head = make("tr", {}, make("th"), figures("th", titles));
  const body = rows.map(([heading, ...own]) => make("tr", {}, make("td", {}, heading), figures("td", own)));
  return make("table", { "aria-label": label }, make("thead", {}, head), make("tbody", {}, body));
}

const card = (title, ...parts) => make("section", { class: "card" }, make("h2", {}, title), ...parts);
const link = (screen, text) => make("a", { href: `#${screen}` }, text);

function badge(text, isGood) {
  return [
    make("span", { class: `badge live ${isGood ? "good" : "bad"}` }, text),
    make("span", { class: "badge stale-mark" }, "Stale"),
  ];
}

function facts(pairs) {
  const fact = ([title, value]) => make("div", {}, make("dt", {}, title), make("dd", {}, value));
  return make("dl", { class: "facts" }, pairs.filter(Boolean).map(fact));
}
