// Text from the application reaches the page only as text nodes, never as markup.

const refreshMs = 2000;
const pageSize = 50;
const states = ["succeeded", "failed", "stopped", "stopping", "running", "starting", "allocated", "recovering", "backing off", "waiting"];

const $ = (id) => document.getElementById(id);
const count = (n) => n.toLocaleString("en");
const plural = (n, noun) => `${count(n)}\u00a0${noun}${n === 1 ? "" : "s"}`;
const tone = (state) => state.replaceAll(" ", "-");

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children.flat().filter((child) => child));
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS($("chart").namespaceURI, tag), attributes, children);
const quiet = (text) => html("span", { class: "quiet" }, text);
const chip = (state) => html("span", { class: `chip ${tone(state)}` }, state);
const age = (since) => html("time", { datetime: since, title: new Date(since).toLocaleString() });

function duration(ms) {
  const s = Math.max(0, Math.floor(ms / 1000));
  const parts = [[Math.floor(s / 86400), "d"], [Math.floor(s / 3600) % 24, "h"], [Math.floor(s / 60) % 60, "m"], [s % 60, "s"]];
  const from = parts.findIndex(([n], i) => n > 0 || i === 3);
  return parts.slice(from, from + 2).map(([n, unit]) => n + unit).join(" ");
}

function memory(mb) {
  const [scale, unit] = mb >= 1 << 20 ? [1 << 20, "TB"] : mb >= 1024 ? [1024, "GB"] : [1, "MB"];
  return `${count(Math.round(mb / scale * 10) / 10)} ${unit}`;
}
const besidesMemory = (size) => [plural(size.vcores, "vcore"), ...Object.entries(size.named ?? {}).map(([name, n]) => `${n} ${name}`)].join(" · ");
const sizeText = (size) => `${memory(size.memoryMB)} · ${besidesMemory(size)}`;

function bar(shares) {
  return html("div", { class: "bar" }, shares.filter(([, share]) => share > 0).map(([state, share]) => {
    const part = html("span", { class: tone(state) });
    part.style.flexGrow = share * 1e6;
    return part;
  }));
}

// A column is its heading, a function that gives its cell, and an optional class.
function table(columns, items, after = () => null) {
  const row = (tag, content) => html("tr", {}, columns.map((column) => html(tag, { class: column[2] ?? "" }, content(column))));
  return html("table", {},
    html("thead", {}, row("th", ([heading]) => heading)),
    html("tbody", {}, items.flatMap((item) => [row("td", ([, cell]) => cell(item)), after(item)])));
}

// show leaves a part alone while its data stays the same, so that focus and selected text survive a refresh.
const shown = new Map();
function show(id, data, build) {
  const key = JSON.stringify(data);
  if (shown.get(id) === key) return;
  shown.set(id, key);
  $(id).replaceChildren(...[build(data)].flat().filter((child) => child));
}

function showHeader(s) {
  document.title = `${Math.floor(s.progress * 100)}% · ${s.title}`;
  show("title", s.title, (title) => title);
  show("outcome", s.outcome ?? "running", chip);
  show("facts", s.started, () => [`${s.title === s.application ? "" : s.application + " · "}attempt ${s.attempt} · queue ${s.queue} · up `, age(s.started)]);
  show("diagnostics", s.diagnostics ?? "", (text) => text);
  $("diagnostics").hidden = !s.diagnostics;
  $("diagnostics").className = s.outcome ?? "";
  show("heartbeat", s.lastHeartbeat ?? "", (last) => last ? ["The ResourceManager last answered ", age(last), " ago"] : "No heartbeat yet");
}

function showFigures(s) {
  const figure = (name, value, detail) => html("div", {}, html("dt", {}, name), html("dd", { class: "figure" }, value), html("dd", { class: "quiet" }, detail));
  const ended = Object.entries({ ...s.containers.completed, released: s.containers.released })
    .filter(([, n]) => n > 0).sort(([a, m], [b, n]) => n - m || a.localeCompare(b));
  show("figures", [s.progress, s.containers.held, s.containers.outstanding, ended, s.headroom, s.nodes], () => [
    figure("Progress", `${Math.floor(s.progress * 100)}%`, bar([["succeeded", s.progress], ["waiting", 1 - s.progress]])),
    figure("Containers held", count(s.containers.held), `${count(s.containers.outstanding)} more asked for`),
    figure("Containers ended", count(ended.reduce((sum, [, n]) => sum + n, 0)), ended.map(([how, n]) => `${count(n)} ${how}`.replaceAll(" ", "\u00a0")).join(" · ")),
    figure("Headroom", memory(s.headroom.memoryMB), `${besidesMemory(s.headroom)} · ${plural(s.nodes, "node")}`),
  ]);
}

function showChart(s) {
  const samples = [...s.history, { time: s.now, ...s.containers }];
  const peak = Math.max(2, ...samples.flatMap((p) => [p.held, p.outstanding]));
  const magnitude = 10 ** Math.floor(Math.log10(peak / 2));
  const top = 2 * Math.ceil(peak / 2 / magnitude) * magnitude;
  const { width, height } = $("chart").getBoundingClientRect();
  const left = 12 + 7 * count(top).length, floor = height - 20;
  const start = Date.parse(samples[0].time), span = Math.max(1, Date.parse(s.now) - start);
  const x = (share) => left + share * (width - left);
  const y = (n) => floor - n / top * (floor - 6);
  const points = (series) => samples.map((p) => `${x((Date.parse(p.time) - start) / span)},${y(p[series])}`).join(" ");
  const moment = (share) => new Date(start + share * span).toLocaleString([], span > 864e5 ? { dateStyle: "short", timeStyle: "short" } : { timeStyle: "medium" });
  $("chart").replaceChildren(
    ...[0, top / 2, top].flatMap((n) => [
      svg("line", { x1: left, x2: width, y1: y(n), y2: y(n) }),
      svg("text", { x: left - 8, y: y(n) + 4, "text-anchor": "end" }, count(n))]),
    ...["start", "middle", "end"].map((anchor, i) => svg("text", { x: x(i / 2), y: height - 2, "text-anchor": anchor }, moment(i / 2))),
    svg("polygon", { class: "held", points: `${left},${floor} ${points("held")} ${width},${floor}` }),
    ...["outstanding", "held"].map((series) => svg("polyline", { class: series, points: points(series) })));
}

function showRoles(roles) {
  $("roles-section").hidden = roles.length === 0;
  show("roles", roles.map((r) => [r.name, r.count, states.map((state) => r.states[state])]), () => roles.map((r) => {
    const present = states.filter((state) => r.states[state]);
    const link = (state) => html("a", { class: `chip ${tone(state)}`, href: `#${new URLSearchParams({ role: r.name, state })}` }, `${count(r.states[state])} ${state}`);
    return html("div", { class: "role" },
      html("div", {}, html("b", {}, r.name), quiet(`${r.kind} · ${count(r.count)} × ${sizeText(r.size)}`)),
      bar(present.map((state) => [state, r.states[state]])),
      html("div", { class: "chips" }, present.map(link)));
  }));
}

function showAsks(s) {
  const place = (a) => [
    a.places && `${a.strict ? "only" : "near"} ${a.places.join(", ")}${a.morePlaces ? ` and ${count(a.morePlaces)} more` : ""}`,
    a.nodeLabel && `label ${a.nodeLabel}`,
    a.constraint,
  ].filter((text) => text).join(" · ") || "anywhere";
  const unlisted = s.containers.outstanding - s.asks.reduce((sum, a) => sum + a.outstanding, 0);
  show("asks", [s.asks, unlisted], () => s.asks.length === 0 ? quiet("None") : [
    table([
      ["Count", (a) => count(a.outstanding)], ["Size", (a) => sizeText(a.size)], ["Priority", (a) => String(a.priority), "wide"],
      ["Where", place], ["Waiting", (a) => age(a.since)],
    ], s.asks),
    unlisted > 0 && quiet(`and ${plural(unlisted, "container")} in newer asks`)]);
  show("blacklist", [s.blacklist, s.blacklisted], () => s.blacklisted === 0 ? quiet("Empty") : html("div", { class: "chips" },
    s.blacklist.map((name) => html("span", { class: "chip" }, name)),
    s.blacklisted > s.blacklist.length && quiet(`and ${count(s.blacklisted - s.blacklist.length)} more`)));
}

const opened = new Set();
function reasonRow(t) {
  if (!t.reason) return null;
  const details = html("details", opened.has(t.name) ? { open: "" } : {}, html("summary", {}, t.reason.split("\n", 1)[0]), html("pre", {}, t.reason));
  details.ontoggle = () => details.open ? opened.add(t.name) : opened.delete(t.name);
  return html("tr", { class: "reason" }, html("td", { colspan: 7 }, details));
}

function showTasks(s) {
  const hasFleet = s.roles.length > 0, { role, state, offset } = selection();
  const choose = (id, all, names, value) => {
    show(id, names, () => [new Option(all, ""), ...names.map((name) => new Option(name, name))]);
    if ($(id).value !== value) $(id).value = value;
    $(id).hidden = !hasFleet;
  };
  choose("role", "All roles", s.roles.map((r) => r.name), role);
  choose("state", "All states", states.toReversed(), state);
  $("tasks-heading").textContent = hasFleet ? "Tasks" : "Containers";
  $("range").textContent = s.tasks.length ? `${count(offset + 1)}–${count(offset + s.tasks.length)} of ${count(s.matching)}` : "";
  $("previous").disabled = offset === 0;
  $("next").disabled = offset + pageSize >= s.matching;

  const container = (t) => html("span", { class: "id" }, t.container);
  const logs = ["Logs", (t) => t.logs && html("a", { href: t.logs, target: "_blank" }, "logs")];
  const columns = hasFleet
    ? [["Task", (t) => t.name], ["State", (t) => chip(t.state)], ["For", (t) => age(t.since)], ["Attempt", (t) => t.attempt && String(t.attempt), "wide"],
      ["Node", (t) => t.node, "wide"], ["Container", container, "wide"], logs]
    : [["Container", container], ["Node", (t) => t.node, "wide"], ["Size", (t) => sizeText(t.size), "wide"], ["Held for", (t) => age(t.since), "wide"], logs];
  show("tasks", s.tasks, (tasks) => tasks.length ? table(columns, tasks, reasonRow) : quiet("None"));
}

// The selection lives in the address, so that a view can be shared and the back button works.
function selection() {
  const hash = new URLSearchParams(location.hash.slice(1));
  const state = hash.get("state");
  return { role: hash.get("role") ?? "", state: states.includes(state) ? state : "", offset: Math.min(1e9, Math.max(0, parseInt(hash.get("offset")) || 0)) };
}
const query = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value));
const select = (changes) => { location.hash = query({ ...selection(), offset: 0, ...changes }); };

let latest, timer, request;
async function refresh() {
  clearTimeout(timer);
  request?.abort();
  const { signal } = request = new AbortController();
  // The proxy serves the page with and without a final slash.
  const url = `${location.origin}${location.pathname.replace(/\/?$/, "/")}status.json?${query({ ...selection(), limit: pageSize })}`;
  let status, problem;
  try {
    const response = await fetch(url, { signal: AbortSignal.any([signal, AbortSignal.timeout(15000)]), redirect: "error" });
    status = await response.json();
  } catch {
    problem = "The ApplicationMaster does not answer. It may have ended; reload to find out.";
  }
  if (signal.aborted) return;
  timer = setTimeout(() => document.hidden || refresh(), refreshMs);
  if (status) {
    latest = status;
    if (selection().offset > 0 && selection().offset >= status.matching) {
      location.replace(`#${query({ ...selection(), offset: Math.max(0, Math.ceil(status.matching / pageSize) - 1) * pageSize })}`);
    }
    $("json").href = url;
    render(status);
  } else if (latest) {
    problem += ` This is how it stood at ${new Date(latest.now).toLocaleTimeString()}.`;
  }
  show("notice", problem ?? "", (text) => text);
  $("notice").hidden = !problem;
}

function render(s) {
  $("main").hidden = false;
  showHeader(s);
  showFigures(s);
  showChart(s);
  showRoles(s.roles);
  showAsks(s);
  showTasks(s);
  for (const time of document.querySelectorAll("time")) time.textContent = duration(Date.parse(s.now) - Date.parse(time.dateTime));
}

$("role").onchange = () => select({ role: $("role").value });
$("state").onchange = () => select({ state: $("state").value });
$("previous").onclick = () => select({ offset: Math.max(0, selection().offset - pageSize) });
$("next").onclick = () => select({ offset: selection().offset + pageSize });
addEventListener("hashchange", refresh);
addEventListener("resize", () => latest && showChart(latest));
document.addEventListener("visibilitychange", () => document.hidden || refresh());
refresh();
