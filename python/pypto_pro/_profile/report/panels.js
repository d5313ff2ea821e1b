// Each function makes one card. `choose` highlights a line of source everywhere.

const ADVICE_IN_SIGHT = 3;
const figure = (name) => profile.figures[name].value;
const coreCount = (launch, side) => launch.cores.filter((core) => core.side === side).length;
const sameLine = (a, b) => a.line === b.line && a.file === b.file;

const quoted = (text) => text.split("`").map((piece, position) => (position % 2 ? element("code", {}, piece) : piece));

function againstBaseline(launch) {
  const { baseline } = launch;
  if (!baseline) return null;
  const change = launch.device_time_us / baseline.device_time_us - 1;
  const verdict = baseline.completed && launch.completed ? `: now ${percent(Math.abs(change))} ${change > 0 ? "more" : "less"}` : "";
  return element(
    "div",
    { id: "baseline" },
    swatch("earlier"),
    `Baseline ${duration(baseline.device_time_us)}${verdict}`,
    [...profile.baseline_notes, ...baseline.notes].map((note) => element("div", { class: "note" }, note)),
  );
}

function criticalPath(launch) {
  const isMixed = coreCount(launch, "cube") && coreCount(launch, "vector");
  const cycles = new Map();
  for (const line of launch.lines) {
    const name = isMixed ? `${line.side} ${line.pipe}` : line.pipe;
    cycles.set(name, (cycles.get(name) ?? 0) + line.critical_cycles);
  }
  const onPipes = sum([...cycles.values()], (own) => own);
  if (!onPipes) return null;
  const parts = [...cycles, ["start-up", launch.cycles - onPipes]].filter(([, own]) => own >= 0.005 * launch.cycles).sort((a, b) => b[1] - a[1]);
  const text = parts.map(([name, own]) => `${name} ${percent(own / launch.cycles)}`).join(", ");
  return element("div", { id: "path", class: "verdict" }, element("b", {}, "Critical path: "), text);
}

function estimateCard(launch) {
  const blocks = `${launch.blocks} block${launch.blocks === 1 ? "" : "s"}`;
  return card(
    "estimate",
    "Estimated device time",
    element("div", { class: "headline" }, duration(launch.device_time_us)),
    againstBaseline(launch),
    element("div", { class: "verdict" }, element("b", {}, "Bottleneck: "), launch.verdict),
    criticalPath(launch),
    faint([blocks, ...launch.arguments, ...(launch.completed ? [] : ["up to its fault"])].join(" · ")),
  );
}

function loadsCard(launch) {
  const part = (cycles, colour) =>
    element("div", { style: { width: `${(100 * cycles) / launch.cycles}%`, background: `var(--${colour})` } });
  const { baseline } = launch;
  const earlier = (pipe) => {
    const busy = sum(baseline.pipes, (other) => (other.side === pipe.side && other.pipe === pipe.pipe ? other.busy_cycles : 0));
    const share = busy / baseline.clock_mhz / baseline.device_time_us;
    return element("div", { class: "earlier", title: `baseline ${percent(share)}`, style: { width: `${100 * share}%` } });
  };
  const load = (label, colour, busy, waiting, pipe) => [
    element("span", {}, label),
    element("div", {}, element("div", { class: "track" }, part(busy, colour), part(waiting, "wait")), baseline && pipe ? earlier(pipe) : null),
    element("span", {}, percent(busy / launch.cycles)),
  ];
  const pipes = [...launch.pipes].sort((a, b) => a.side.localeCompare(b.side) || PIPES.indexOf(a.pipe) - PIPES.indexOf(b.pipe));
  return card(
    "loads",
    ["Pipes", faint("busy, then ", swatch("wait"), "waiting")],
    element(
      "div",
      { class: "loads" },
      pipes.map((pipe) => load(`${pipe.side} ${pipe.pipe}`, pipe.pipe, pipe.busy_cycles, pipe.waiting_cycles, pipe)),
      load(`memory, ${percent(launch.l2_hit_rate)} in L2`, "faint", launch.memory_busy_cycles, 0),
    ),
  );
}

function adviceCard(launch, choose) {
  const said = (change) =>
    element("div", {}, change.line ? [element("a", { onclick: () => choose(change) }, place(change)), " "] : null, quoted(change.message));
  const saving = (advice) => `saves ${duration(advice.saving_us)} (${percent(advice.share)})${advice.changes.length > 1 ? " together" : ""}`;
  const entries = launch.advice.map((advice) =>
    element(
      "div",
      { class: "advice" },
      advice.saving_us === null ? null : element("span", { class: "saving" }, saving(advice)),
      (advice.changes.length ? advice.changes : [advice]).map(said),
      element("div", { class: "faint" }, quoted(advice.help)),
    ),
  );
  const rest = entries.splice(ADVICE_IN_SIGHT);
  const more = rest.length ? element("details", {}, element("summary", { class: "faint" }, `${rest.length} more`), rest) : null;
  return card("advice", "Advice", entries.length ? entries : faint("None of the changes that the model knows would save time."), more);
}

const namedPlaces = (launch) => [...launch.lines, ...launch.callers, ...launch.advice, ...launch.buffers.flatMap((buffer) => buffer.slots)].filter((at) => at.line);

// The lines that ran, with a little of what lies round them.
function linesToShow(launch, file) {
  const numbers = [...new Set(namedPlaces(launch).filter((at) => at.file === file).map((at) => at.line))].sort((a, b) => a - b);
  const shown = new Set();
  numbers.forEach((number, position) => {
    const previous = numbers[position - 1] ?? -Infinity;
    let first = number - previous < 8 ? previous + 1 : Math.max(number - 2, 1);
    while (first < number && first > previous + 1 && !sourceOf({ file, line: first })) ++first;
    for (let line = first; line <= number; ++line) shown.add(line);
  });
  return [...shown];
}

// By how much the time that a core spends on a line has changed. Lines are matched by their text.
function busyAgainstBaseline(launch, at, entries) {
  const { baseline } = launch;
  const text = sourceOf(at).trim();
  const time = (of, side, cycles) => cycles / coreCount(of, side) / of.clock_mhz;
  const now = sum(launch.lines, (line) => (sourceOf(line).trim() === text ? time(launch, line.side, line.busy_cycles) : 0));
  const before = sum(baseline.lines, ([source, side, cycles]) => (source === text ? time(baseline, side, cycles) : 0));
  if (!entries.length || Math.abs(now - before) < 0.005 * launch.device_time_us) return "";
  return before ? `${now > before ? "+" : "−"}${duration(Math.abs(now - before))}` : "new";
}

function sourceRow(launch, at, hottest, choose) {
  const positions = [...launch.lines.keys()].filter((position) => sameLine(launch.lines[position], at));
  const entries = positions.map((position) => launch.lines[position]);
  // A line that calls a helper is also charged with what happens inside.
  const inside = launch.callers.filter((entry) => sameLine(entry, at));
  const all = [...entries, ...inside];
  const onPipe = (one, key) => sum(all, (entry) => (entry.side === one.side && entry.pipe === one.pipe ? entry[key] : 0));
  const share = (key) => Math.max(0, ...all.map((entry) => onPipe(entry, key) / coreCount(launch, entry.side) / launch.cycles));
  const busy = share("busy_cycles");
  const critical = sum(all, (entry) => entry.critical_cycles) / launch.cycles;
  const weight = (entry) => entry.busy_cycles + entry.waiting_cycles;
  const main = all.reduce((best, entry) => (weight(entry) > weight(best) ? entry : best), all[0]);
  const counts = entries.flatMap((entry) => [
    `${entry.side} ${entry.pipe}: ${Math.round(entry.busy_cycles).toLocaleString("en")} cycles (estimated)`,
    ...Object.entries(entry.counters).map(([name, count]) => `  ${name} ${count.toLocaleString("en")}`),
    ...(entry.live_registers ? [`  live registers ${entry.live_registers}`] : []),
  ]);
  const remarks = [...new Set(positions.flatMap((position) => launch.remarks[position]))].join(", ");
  const cell = (kind, content, style = {}) => element("td", { class: kind, style }, content);
  const figureCell = (value, kind, style) => cell(kind, value >= 0.0005 ? percent(value) : "", style);
  const kind = inside.length ? "number inside" : "number";
  const row = element(
    "tr",
    { class: main ? "" : "idle", title: [sourceOf(at).trim(), ...counts].join("\n"), onclick: () => choose(at) },
    figureCell(critical, `${kind} critical`, { background: `rgba(var(--heat), ${Math.min(0.6 * (critical / hottest), 0.6)})` }),
    figureCell(busy, kind),
    launch.baseline ? cell("number aside", busyAgainstBaseline(launch, at, entries)) : null,
    figureCell(share("waiting_cycles"), `${kind} aside waits`),
    cell("", main && (main.pipe !== "S" || busy >= 0.0005) ? [swatch(main.pipe), main.pipe] : ""),
    cell("number aside", String(at.line)),
    cell("text", element("div", {}, element("span", {}, sourceOf(at)), element("span", { class: "aside push" }, remarks))),
  );
  return Object.assign(row, { at, heat: inside.length ? 0 : critical || busy / 1000 });
}

function sourceCard(launch, choose) {
  const hottest = Math.max(1e-9, ...launch.lines.map((line) => line.critical_cycles / launch.cycles));
  const rows = [];
  for (const file of new Set(namedPlaces(launch).map((at) => at.file))) {
    let previous = -1;
    for (const line of linesToShow(launch, file)) {
      if (line !== previous + 1) rows.push(element("tr", { class: "gap" }, element("td", { colspan: launch.baseline ? 7 : 6 }, place({ file, line }))));
      rows.push(sourceRow(launch, { file, line }, hottest, choose));
      previous = line;
    }
  }
  const headings = ["critical", "busy", ...(launch.baseline ? ["change"] : []), "waits", "pipe", "", "counts"].map((heading) => element("th", { class: heading === "pipe" ? "" : "number" }, heading));
  return card(
    "source",
    ["Source", faint("shares of the launch's time; those in italics include the helpers that a line calls. Point at a line for its counts")],
    element("div", { class: "scroll" }, element("table", { class: "source" }, element("tr", {}, headings), rows)),
  );
}

function buffersCard(launch, choose) {
  const colours = PIPES.slice(1);
  const bars = launch.buffers.map((buffer) => {
    const nameOf = (slot) => slot.name.replace(/\[\d+\]$/, "");
    const declaration = (slot) => `${nameOf(slot)} ${slot.type} ${place(slot)}`;
    const declarations = [...new Set(buffer.slots.map(declaration))];
    const colourOf = (slot) => colours[declarations.indexOf(declaration(slot)) % colours.length];
    const slots = buffer.slots.map((slot, position) => {
      // A tile that lies over earlier ones is drawn lower, so that those still show.
      const below = buffer.slots.slice(0, position).filter((other) => other.address + other.size > slot.address).length;
      const style = {
        left: `${(100 * slot.address) / buffer.capacity}%`,
        width: `${(100 * slot.size) / buffer.capacity}%`,
        height: `${100 / (below + 1)}%`,
        background: `var(--${colourOf(slot)})`,
      };
      const title = `${slot.name} ${slot.type}\n${size(slot.size)} at 0x${slot.address.toString(16)}, ${slot.uses} uses`;
      return element("div", { class: slot.uses ? "slot" : "slot unused", style, title, onclick: () => choose(slot) });
    });
    const legend = declarations.map((text) => {
      const own = buffer.slots.filter((slot) => declaration(slot) === text);
      const name = nameOf(own[0]) === "tile" ? `line ${own[0].line}` : nameOf(own[0]);
      const label = `${name}: ${own.length > 1 ? `${own.length} × ` : ""}${size(own[0].size)}`;
      return element("span", { title: text, onclick: () => choose(own[0]) }, swatch(colourOf(own[0])), label);
    });
    const fullness = faint(`${size(buffer.used)} of ${size(buffer.capacity)}`);
    return [element("div", { class: "row" }, buffer.name, element("span", { class: "push" }), fullness), element("div", { class: "track buffer" }, slots), element("div", { class: "row faint legend" }, legend)];
  });
  return card("buffers", ["Buffers", faint("pale slots are never used")], bars.length ? bars : faint("The kernel declares no tile."));
}

// In operations for each byte of GM, and in 10^12 operations a second, for the cores that were launched.
function rooflineCard(launch) {
  const { totals } = launch;
  const onCube = totals.cube_macs > 0;
  const operations = onCube ? 2 * totals.cube_macs : totals.vector_flops;
  const bytes = totals.gm_read_bytes + totals.gm_write_bytes;
  if (!operations || !bytes) return card("roofline", "Roofline", faint("It needs both floating-point work and traffic to GM."));
  const perCycle = onCube ? 2 * launch.cube_macs_per_cycle : 64 * figure("vf_arithmetic_ports");
  const peak = (perCycle * coreCount(launch, onCube ? "cube" : "vector") * launch.clock_mhz) / 1e6;
  const [intensity, rate] = [operations / bytes, operations / launch.device_time_us / 1e6];
  const roofs = { L2: figure("l2_gb_per_s") / 1000, GM: figure("gm_read_gb_per_s") / 1000 };
  const decades = (low, high) => [Math.floor(Math.log10(low)), Math.ceil(Math.log10(high))];
  const [x0, x1] = decades(Math.min(intensity, peak / roofs.L2) / 2, Math.max(intensity, peak / roofs.GM) * 1.5);
  const [y0, y1] = decades(Math.min(rate, roofs.GM * 10 ** x0), Math.max(rate, peak) * 1.3);
  const x = (value) => 38 + (292 * (Math.log10(value) - x0)) / (x1 - x0);
  const y = (value) => 150 - (142 * (Math.log10(value) - y0)) / (y1 - y0);
  const label = (text, x, y, anchor) => shape("text", { x, y, "text-anchor": anchor }, text);
  const line = (points, colour, width = 1) =>
    shape("polyline", { points: points.join(" "), fill: "none", stroke: `var(--${colour})`, "stroke-width": width });
  const powers = (low, high) => Array.from({ length: high - low + 1 }, (_, step) => 10 ** (low + step));
  const [left, right] = [10 ** x0, 10 ** x1];
  const plot = shape(
    "svg",
    { viewBox: "0 0 345 180", role: "img", "aria-label": "Roofline" },
    powers(x0, x1).map((value) => [line([[x(value), 8], [x(value), 150]], "rule"), label(rounded(value), x(value), 162, "middle")]),
    powers(y0, y1).map((value) => [line([[38, y(value)], [330, y(value)]], "rule"), label(rounded(value), 34, y(value) + 3, "end")]),
    Object.entries(roofs).map(([name, slope]) => [
      line([[x(left), y(slope * left)], [x(peak / slope), y(peak)], [x(right), y(peak)]], name === "GM" ? "MTE2" : "MTE1", 2),
      label(name, x(left) + 14, y(slope * left) + 5, "start"),
    ]),
    label(`${onCube ? "Cube" : "Vector"} peak ${rounded(peak)}`, 327, y(peak) - 4, "end"),
    shape("circle", { cx: x(intensity), cy: y(rate), r: 5, fill: "var(--FIX)" }),
    label("operations for each byte of GM", 184, 177, "middle"),
  );
  return card("roofline", ["Roofline", faint(`${rounded(rate)} TFLOP/s at ${rounded(intensity)} a byte`)], plot);
}

function factsCard(id, title, rows) {
  const table = rows.map(([name, value, ...notes]) =>
    element("tr", {}, element("td", {}, name), element("td", { class: "number" }, value), notes.map((note) => element("td", { class: "faint" }, note))),
  );
  return element("details", { id, class: "card" }, element("summary", {}, title), element("table", { class: "facts" }, table));
}

function countsCard(launch) {
  const budget = (body) => [`live registers of ${body.name}`, `${body.live_registers} of ${body.register_budget}`, `${body.kind.toUpperCase()} function, ${body.calls} calls`];
  return factsCard("counts", "Exact counts", [
    ...Object.entries(launch.paths).map(([path, bytes]) => [path.replace(">", " → "), bytes.toLocaleString("en"), "bytes on this path"]),
    ...Object.entries(launch.totals).filter(([, count]) => count).map(([name, count]) => [name, count.toLocaleString("en"), profile.meanings[name]]),
    ...launch.functions.map(budget),
  ]);
}

function figuresCard() {
  const rows = Object.entries(profile.figures).map(([name, { value, source, note }]) => [name, String(value), source, note ?? ""]);
  return factsCard("figures", "The figures behind the estimate", rows);
}
