// Whatever comes from the server goes into the page as text, never as markup.
"use strict";

const SECOND = 1e6;
const TONES = {
  streaming: "good", polling: "good", snapshot: "good",
  starting: "warn", reconnecting: "warn", paused: "warn", stopped: "warn",
  stalled: "bad", held: "bad", failed: "bad", stuck: "bad",
};
const cards = new Map();
let newest = 0;

const byId = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en", { maximumFractionDigits: n < 10 ? 1 : 0 });
const rate = (n) => `${count(n)}/s`;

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
  const latest = points.at(-1)?.[1] ?? null;
  write(figure.querySelector("strong"), latest === null ? "–" : format(latest));
  write(figure.querySelector(".top"), format(top));
  write(figure.querySelector(".from"), `${minutes} min ago`);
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

function show(connector, now) {
  const card = cardOf(connector.name);
  const find = (selector) => card.section.querySelector(selector);
  const last = card.samples.at(-1)?.[0] ?? 0;
  card.samples = [...card.samples, ...connector.samples.filter(([time]) => time > last)].slice(-900);
  const { slot } = connector;
  card.section.className = TONES[connector.state] ?? "";
  write(find("h2"), connector.name);
  write(find(".state"), connector.state);
  write(find(".detail"), detailOf(connector));
  find(".notice").hidden = !connector.problem;
  find(".cure").hidden = !connector.cure;
  write(find(".problem"), connector.problem ?? "", true);
  write(find(".cure"), connector.cure ?? "", true);
  write(find(".published"), count(connector.published));
  write(find(".pending"), count(connector.pending));
  write(find(".oldest"), connector.oldest_seconds ? duration(connector.oldest_seconds) : "–");
  write(find(".dead"), count(connector.dead_letters));
  write(find(".retained"), slot?.name ? size(slot.retained_bytes) : "–");
  const unlimited = slot?.name && slot.state !== "invalid" ? "no limit" : "–";
  write(find(".headroom"), slot?.headroom_bytes == null ? unlimited : size(slot.headroom_bytes));
  const rates = card.samples.slice(1).map(([time, events], i) =>
    [time, (Math.max(0, events - card.samples[i][1]) * SECOND) / (time - card.samples[i][0])]);
  plot(find(".rate"), rates, now, rate, 1);
  plot(find(".lag"), card.samples.map(([time, , lag]) => [time, lag]), now, size, 1024);
  find(".lag").hidden = !slot;
  return card.section;
}

function render({ version, now_us: now, connectors }) {
  const unready = connectors.filter((connector) => !connector.ready);
  const ordered = [...unready, ...connectors.filter((connector) => connector.ready)];
  for (const name of cards.keys()) {
    if (!connectors.some((connector) => connector.name === name)) cards.delete(name);
  }
  const sections = ordered.map((connector) => show(connector, now));
  const list = byId("connectors");
  if (sections.length !== list.children.length || sections.some((section, i) => section !== list.children[i])) {
    list.replaceChildren(...sections);
  }
  byId("empty").hidden = connectors.length > 0;
  write(byId("version"), version);
  write(byId("summary"), unready.length
    ? `${unready.length} of ${connectors.length} not ready`
    : `${connectors.length} connector${connectors.length === 1 ? "" : "s"}`);
  document.title = unready.length ? `(${unready.length}) walpost` : "walpost";
  // Samples are taken one connector after another, so the next request overlaps this one.
  newest = now - 2 * SECOND;
}

async function refresh() {
  try {
    const reply = await fetch(`overview?after=${newest}`, { signal: AbortSignal.timeout(5000) });
    render(await reply.json());
    byId("offline").hidden = true;
  } catch {
    const since = newest ? ` These figures are from ${new Date(newest / 1000).toLocaleTimeString()}.` : "";
    write(byId("offline"), `walpost does not answer.${since}`);
    byId("offline").hidden = false;
  }
  document.body.classList.toggle("stale", !byId("offline").hidden);
  setTimeout(refresh, 1000);
}

write(byId("origin"), location.origin);
refresh();
