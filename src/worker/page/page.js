// Whatever comes from the server goes into the page as text, never as markup.
"use strict";

const SECOND = 1e6;
// Events come in bursts, so the rate of a single second says little.
const RATE_WINDOW = 30 * SECOND;
const SAMPLE_LIFE = 5 * SECOND;
const UNKNOWN = "unknown";
const TONES = {
  streaming: "good", polling: "good", snapshot: "good",
  starting: "warn", reconnecting: "warn", paused: "warn", stopped: "warn",
  stalled: "bad", held: "bad", failed: "bad", stuck: "bad",
};
const cards = new Map();
let answeredAt = 0;

const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
const rate = (n) => (n > 0 && n < 1 ? `${count(n * 60)}/min` : `${count(n)}/s`);

function clock(time) {
  const date = new Date(time / 1000);
  const today = date.toDateString() === new Date().toDateString();
  return today ? date.toLocaleTimeString() : date.toLocaleString();
}

function size(bytes) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, Math.abs(bytes))) / 10));
  return `${(bytes / 1024 ** power).toLocaleString("en", { maximumFractionDigits: 1 })} ${units[power]}`;
}

function duration(seconds) {
  if (seconds < 60) return `${count(seconds)} s`;
  return seconds < 3600 ? `${count(seconds / 60)} min` : `${count(seconds / 3600)} h`;
}

// Leaves an unchanged text alone, so that it can be selected and copied. `This` becomes code.
function write(element, text, withCode = false) {
  if (element.shown === text) return;
  element.shown = text;
  element.replaceChildren(...(withCode ? text.split("`") : [text]).map((part, i) =>
    i % 2 ? Object.assign(document.createElement("code"), { textContent: part }) : part));
}

// Points are [time, value]. A null value breaks the line.
function plot(figure, points, now, format, floor) {
  const known = points.filter(([, value]) => value !== null);
  const minutes = [1, 5, 15].find((m) => !known.length || now - known[0][0] <= m * 60 * SECOND) ?? 15;
  const peak = Math.max(floor, ...known.map(([, value]) => value));
  const unit = format === size ? 2 ** Math.floor(Math.log2(peak)) : 10 ** Math.floor(Math.log10(peak));
  const top = Math.ceil(peak / unit) * unit;
  const runs = [[]];
  for (const [time, value] of points) {
    const x = 1000 - (1000 * (now - time)) / (minutes * 60 * SECOND);
    if (value === null) runs.push([]);
    else if (x >= 0) runs.at(-1).push([x.toFixed(1), (100 - (100 * value) / top).toFixed(1)]);
  }
  const lines = runs.filter((run) => run.length);
  const path = (run) => `M${run.join("L")}`;
  figure.querySelector(".line").setAttribute("d", lines.map(path).join(""));
  figure.querySelector(".area").setAttribute("d", lines.map((run) => `${path(run)}V100H${run[0][0]}Z`).join(""));
  const [time, latest] = points.at(-1) ?? [0, null];
  write(figure.querySelector("strong"), latest === null || now - time > SAMPLE_LIFE ? UNKNOWN : format(latest));
  write(figure.querySelector(".top"), format(top));
  write(figure.querySelector(".from"), `${minutes} min ago`);
  write(figure.querySelector(".to"), "now");
}

// Samples are [time, events so far, lag].
function ratesOf(samples) {
  let first = 0;
  return samples.slice(1).map(([time, events], previous) => {
    while (first < previous && time - samples[first][0] > RATE_WINDOW + SECOND / 2) ++first;
    return [time, ((events - samples[first][1]) * SECOND) / (time - samples[first][0])];
  });
}

function detailOf({ state, slot, snapshot_rows: rows, snapshot_rows_estimated: all }) {
  if (state === "snapshot") return `${count(rows)} rows sent${all > rows ? ` of about ${count(all)}` : ""}`;
  if (state === "standby") return "waiting to take over from another relay";
  return slot ? slot.error ?? `slot ${slot.name}, ${slot.state}` : "";
}

function cardOf(name) {
  if (!cards.has(name)) {
    const section = byId("card").content.firstElementChild.cloneNode(true);
    for (const figure of section.querySelectorAll("figure")) figure.append(byId("chart").content.cloneNode(true));
    cards.set(name, { section, samples: [] });
  }
  return cards.get(name);
}

function warningsOf({ warnings = [], file_differs: differs, file_refused: refusal }) {
  if (!differs) return warnings;
  return [...warnings, refusal
    ? { problem: `its file was refused, so the earlier config still runs: ${refusal}`, cure: "Fix the file, then reload." }
    : { problem: "its file differs from the config that runs", cure: "Reload with SIGHUP or POST /reload, or put the file back." }];
}

function toneOf(connector) {
  if (connector.slot_lost) return "bad";
  return connector.ready && warningsOf(connector).length ? "warn" : TONES[connector.state] ?? "";
}

function showNotice(notice, { problem, cure }) {
  notice.hidden = !problem;
  notice.querySelector(".cure").hidden = !cure;
  write(notice.querySelector(".problem"), problem ?? "", true);
  write(notice.querySelector(".cure"), cure ?? "", true);
}

function showWarnings(list, warnings) {
  while (list.children.length > warnings.length) list.lastElementChild.remove();
  while (list.children.length < warnings.length) list.append(byId("warning").content.firstElementChild.cloneNode(true));
  warnings.forEach((warning, i) => showNotice(list.children[i], warning));
}

function noteReset(card, { counting_since_us: since }) {
  if (!card.last || card.last.counting_since_us === since) return;
  const { published, dead_letters: dead } = card.last;
  const note = card.section.querySelector(".reset");
  write(note, `The counters and charts started again at ${clock(since)}, with a new process or config. `
    + `They were last seen at ${count(published)} published and ${count(dead)} dead letters.`);
  note.hidden = false;
  card.samples = [];
}

function showFigures(section, connector) {
  const { slot, pending, oldest_seconds: oldest } = connector;
  const put = (selector, text) => section.querySelectorAll(selector).forEach((element) => write(element, text));
  put(".published", count(connector.published));
  put(".dead", count(connector.dead_letters));
  put(".since", `since ${clock(connector.counting_since_us)}`);
  put(".pending", pending === null ? UNKNOWN : `${connector.more_may_wait ? "at least " : ""}${count(pending)}`);
  put(".oldest", pending === 0 ? "–" : oldest === null ? UNKNOWN : duration(oldest));
  for (const element of section.querySelectorAll(".of-slot, .lag")) element.hidden = !slot;
  if (!slot?.name) return put(".retained, .headroom", UNKNOWN);
  if (slot.state === "invalid") return put(".retained, .headroom", "none");
  put(".retained", size(slot.retained_bytes));
  put(".headroom", slot.headroom_bytes === null ? "no limit" : size(slot.headroom_bytes));
}

function show(connector, now) {
  const card = cardOf(connector.name);
  const find = (selector) => card.section.querySelector(selector);
  noteReset(card, connector);
  card.last = connector;
  const last = card.samples.at(-1)?.[0] ?? 0;
  card.samples = [...card.samples, ...connector.samples.filter(([time]) => time > last)].slice(-900);
  card.section.className = toneOf(connector);
  write(find("h2"), connector.name);
  write(find(".state"), connector.state);
  find(".lost").hidden = !connector.slot_lost;
  write(find(".detail"), detailOf(connector));
  showNotice(find(".notice"), connector);
  showWarnings(find(".warnings"), warningsOf(connector));
  showFigures(card.section, connector);
  plot(find(".rate"), ratesOf(card.samples), now, rate, 1);
  const lags = card.samples.map(([time, , lag]) => [time, lag]);
  plot(find(".lag"), [...lags, [now, connector.slot?.lag_bytes ?? null]], now, size, 1024);
  return card.section;
}

// What a connector may need a person for, the worst first. Only its worst counts.
const CONCERNS = [
  [(connector) => connector.slot_lost, "slot lost", "slots lost"],
  [(connector) => !connector.ready, "not ready"],
  [(connector) => warningsOf(connector).length, "with a warning"],
  [(connector) => connector.state === "paused", "paused"],
  [(connector) => connector.state === "stopped", "stopped"],
  [() => true],
];
const concernOf = (connector) => CONCERNS.findIndex(([applies]) => applies(connector));

function render({ version, now_us: now, connectors }) {
  for (const name of cards.keys()) {
    if (!connectors.some((connector) => connector.name === name)) cards.delete(name);
  }
  const sections = connectors.sort((a, b) => concernOf(a) - concernOf(b)).map((connector) => show(connector, now));
  const list = byId("connectors");
  if (sections.length !== list.children.length || sections.some((section, i) => section !== list.children[i])) {
    list.replaceChildren(...sections);
  }
  byId("empty").hidden = connectors.length > 0;
  write(byId("version"), version);
  const concerns = CONCERNS.flatMap(([, one, many = one], i) => {
    const number = connectors.filter((connector) => concernOf(connector) === i).length;
    return one && number ? [`${number} ${number === 1 ? one : many}`] : [];
  }).join(", ");
  const all = `${connectors.length} connector${connectors.length === 1 ? "" : "s"}`;
  write(byId("summary"), concerns ? `${all}: ${concerns}` : all);
  document.title = concerns ? `${concerns} – walpost` : "walpost";
  answeredAt = now;
}

// Nothing that is on the page may pass for the present.
function renderSilence() {
  const since = answeredAt ? ` What you see is from ${clock(answeredAt)}.` : "";
  write(byId("offline"), `walpost does not answer.${since}`);
  write(byId("summary"), "");
  document.title = "No answer – walpost";
  byId("empty").hidden = true;
  for (const { section, last } of cards.values()) {
    section.className = "";
    write(section.querySelector(".state"), `was ${last.state}`);
    for (const end of section.querySelectorAll(".to")) write(end, clock(answeredAt));
  }
}

async function refresh() {
  // Samples are taken one connector after another, so each request overlaps the last.
  const after = Math.max(0, answeredAt - 2 * SECOND);
  let silent = false;
  try {
    const reply = await fetch(`overview?after=${after}`, { signal: AbortSignal.timeout(5000) });
    if (!reply.ok) throw new Error(reply.statusText);
    render(await reply.json());
  } catch {
    silent = true;
    renderSilence();
  }
  byId("offline").hidden = !silent;
  document.body.classList.toggle("stale", silent);
  setTimeout(refresh, 1000);
}

write(byId("origin"), location.origin);
refresh();
