// Users' text only ever reaches the page as text nodes.
const $ = (id) => document.getElementById(id);
const percent = (share) => `${(100 * share).toFixed(1)}%`;
const counts = (byLabel) => Object.entries(byLabel).map(([label, n]) => `${label} ${n.toLocaleString()}`).join(", ");
let models = {};
let taught = { text: null, id: null };

function make(tag, attributes, ...children) {
  const drawn = ["svg", "line", "polyline", "text"].includes(tag);
  const element = drawn ? document.createElementNS("http://www.w3.org/2000/svg", tag) : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  element.append(...children);
  return element;
}

async function api(path, body) {
  const response = await fetch(path, {
    method: body ? "POST" : "GET",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${sessionStorage.token ?? ""}` },
    body: body && JSON.stringify(body),
  });
  if (response.status === 401) $("login").hidden = false;
  const answer = await response.json();
  if (answer.error) throw new Error(answer.error);
  return answer;
}

const reportingTo = (id, work) => async (event) => {
  event?.preventDefault();
  try {
    await work();
  } catch (error) {
    $(id).textContent = error.message;
  }
};

function plot(curve) {
  const low = Math.min(0.9, Math.floor(Math.min(...curve) * 10) / 10);
  const points = curve.map((share, i) => `${36 + (260 * i) / (curve.length - 1)},${8 + (52 * (1 - share)) / (1 - low)}`);
  const rule = (y, share) => [make("line", { x1: 36, x2: 296, y1: y, y2: y }), make("text", { y: y + 3 }, `${Math.round(100 * share)}%`)];
  return make("svg", { viewBox: "0 0 300 76", role: "img", "aria-label": "Recent accuracy" }, ...rule(8, 1), ...rule(60, low),
    make("polyline", { points: points.join(" ") }), make("text", { x: 36, y: 73 }, "accuracy of each 50 lessons, oldest first"));
}

function modelCard([name, model]) {
  const { window, accuracy, accuracy_curve: curve = [] } = model.quality;
  return make("section", { class: "card" },
    make("h3", {}, `${name} `, make("span", { class: "soft" }, model.kind)),
    make("p", {}, model.ready ? "Ready" : `Not ready: ${model.note}`),
    make("p", {}, counts(model.classes)),
    make("p", { class: "soft" }, `${model.vocabulary.toLocaleString()} features, digest ${model.digest.slice(0, 8)}`),
    accuracy != null ? make("p", {}, `${percent(accuracy)} right on the last ${window.toLocaleString()} lessons`) : "",
    curve.length > 1 ? plot(curve) : "");
}

function clusterRow(model, cluster) {
  const label = make("input", { required: "", placeholder: "label", "aria-label": `Label for ${model} cluster ${cluster.id}` });
  const form = make("form", {}, label, make("button", {}, "Label"));
  form.onsubmit = reportingTo("cluster-answer", async () => {
    const { lessons, action } = await api("v1/clusters/label", { model, cluster: cluster.id, label: label.value });
    const undo = make("button", {}, "Undo");
    undo.onclick = reportingTo("cluster-answer", async () => {
      $("cluster-answer").textContent = `Took back ${(await api("v1/undo", { action, model })).lessons} lessons.`;
      await refresh();
    });
    $("cluster-answer").replaceChildren(`Taught ${lessons} messages as ${label.value}. `, undo);
    form.reset();
    label.blur();
    await refresh();
  });
  const seen = cluster.first_seen ? new Date(cluster.first_seen).toLocaleString([], { dateStyle: "short", timeStyle: "short" }) : "";
  const cells = [`${model}\u00a0${cluster.id}`, cluster.size.toLocaleString(), percent(cluster.recent_share), seen,
    cluster.terms.join(", "), counts(cluster.labels), form];
  return make("tr", {}, ...cells.map((cell) => make("td", {}, cell)));
}

const refresh = reportingTo("trouble", async () => {
  const [status, found, { troubles }] = await Promise.all(["v1/status", "v1/clusters", "readyz"].map((path) => api(path)));
  models = status.models;
  $("login").hidden = true;
  document.querySelector("main").hidden = false;
  $("trouble").textContent = troubles.join("; ");
  $("position").textContent = `${status.journal} journal at position ${status.position.toLocaleString()}`;
  $("models").replaceChildren(...Object.entries(models).map(modelCard));
  if (!$("model").length) {
    $("model").append(new Option("model by content", ""), ...Object.keys(models).map((name) => new Option(name)));
  }
  if (![...$("clusters").querySelectorAll("input")].some((input) => input.value || input === document.activeElement)) {
    const rows = Object.entries(found.models).flatMap(([model, { clusters }]) => clusters.map((c) => clusterRow(model, c)));
    $("clusters").replaceChildren(...(rows.length ? rows : [make("tr", {}, make("td", { colspan: 7 }, "None yet."))]));
  }
});

function pasted() {
  const text = $("message").value, model = $("model").value || null;
  if (!text.trim()) throw new Error("Paste a message first.");
  if (model ? models[model].reads.includes("features") : /^\s*\{[^]*\}\s*$/.test(text)) {
    return { model, features: JSON.parse(text) };
  }
  if (/^(From |[\w-]+:)/.test(text) && /^(From|Subject|Received):/im.test(text)) return { model, email: text };
  // Teaching the same text again corrects the lesson instead of adding another.
  if (taught.text !== text) taught = { text, id: `console-${Date.now()}` };
  return { model, text, id: taught.id };
}

async function explain(prefix = "") {
  $("terms").replaceChildren();
  const { model, label, verdict, probabilities, explanation } = await api("v1/explain", pasted());
  $("answer").className = "";
  $("answer").textContent = prefix + (label === null ? `The ${model} model has learned nothing yet.` :
    `The ${model} model says ${verdict ?? label} (${percent(probabilities[label])} ${label}). ` +
    (explanation.against === null ? "" : `Score ${explanation.score.toFixed(2)}: plus is for ${explanation.label}, minus for ${explanation.against}.`));
  $("terms").append(...explanation.terms.slice(0, 14).map(([name, weight]) =>
    make("li", {}, make("span", { class: weight > 0 ? "for" : "against" }, `${weight > 0 ? "+" : "−"}${Math.abs(weight).toFixed(3)} `), name.slice(0, 60))));
}

$("explain").onclick = reportingTo("answer", explain);
$("teach").onclick = reportingTo("answer", async () => {
  if (!$("label").value) throw new Error("Type the true label first.");
  const { outcome } = await api("v1/messages", { ...pasted(), label: $("label").value, by: "console" });
  await explain(`Lesson ${outcome.replace("_", " ")}. `);
  await refresh();
});
$("login").onsubmit = (event) => {
  sessionStorage.token = $("token").value;
  refresh(event);
};
refresh();
setInterval(() => document.hidden || refresh(), 10000);
