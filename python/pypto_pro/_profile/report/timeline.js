// The pipes of one block in detail, above a band for each pipe in which every core is a sliver. Both share one zoom.

const GUTTER = 124;
const AXIS = 20;
const LANE = 17;
const UNDERLAY = 6;
const BAND = 16;
const MOST_EDGES = 250;

class Timeline {
  constructor(launch, chooseLine) {
    this.launch = launch;
    this.chooseLine = chooseLine;
    this.perBlock = new Set(launch.cores.map((core) => core.side)).size === 2 ? 3 : 1;
    this.chosen = null;
    this.lanes = launch.cores.map(() => Object.fromEntries(PIPES.map((pipe) => [pipe, []])));
    for (const [start, end, kind, core, pipe, line, awaitedCore, awaitedPipe, commands, busy, critical] of launch.timeline) {
      this.lanes[core][pipe].push({ start, end, kind, core, pipe, line, awaitedCore, awaitedPipe, commands, busy, critical });
    }
    this.canvas = element("canvas", { role: "img", "aria-label": "Timeline of pipes and cores" });
    const blocks = Array.from({ length: launch.cores.length / this.perBlock }, (_, block) => 
      element("option", {}, `block ${block}${block === launch.slowest_block && launch.cores.length > this.perBlock ? " (slowest)" : ""}`),
    );
    this.blockChoice = element("select", { "aria-label": "Block", onchange: () => this.draw() }, blocks);
    this.blockChoice.selectedIndex = Math.max(0, Math.min(launch.slowest_block, blocks.length - 1));
    this.marksPath = true;
    // A baseline's cycles, on this launch's clock.
    const { baseline } = launch;
    const pace = baseline ? launch.clock_mhz / baseline.clock_mhz : 1;
    this.earlier = (baseline?.work ?? []).map(([start, end, place, pipe]) => ({ start: start * pace, end: end * pace, place, pipe }));
    this.earlierEnd = baseline ? baseline.device_time_us * launch.clock_mhz : 0;
    this.whole = Math.max(launch.cycles, this.earlierEnd);
    this.range = faint();
    this.range.id = "range";
    [this.from, this.to] = [0, this.whole];
    this.listen();
    new ResizeObserver(() => requestAnimationFrame(() => this.draw())).observe(this.canvas);
  }

  card() {
    const { launch } = this;
    const button = (id, label, onclick) => element("button", { id, onclick }, label);
    const onchange = (event) => {
      this.marksPath = event.target.checked;
      this.draw();
    };
    const toggle = element("input", { id: "marks-path", type: "checkbox", checked: "", onchange });
    const summarised = sum(launch.timeline, (span) => span[8] ?? 0);
    const omission = launch.timeline_dropped
      ? "This launch's timeline made room for later ones. Its totals are complete."
      : summarised > 0 && `${summarised.toLocaleString("en")} later commands are shown only as pale summaries. Totals include them.`;
    return card(
      "timeline",
      [
        "Timeline",
        faint("scroll to zoom, drag to pan, click for the line; arrows are waits"),
        element("span", { class: "push" }),
        launch.critical_path.length ? element("label", { class: "faint" }, toggle, swatch("critical"), "critical path") : null,
        launch.baseline ? faint(swatch("earlier"), "baseline") : null,
        this.range,
        this.blockChoice,
        button("zoom-in", "+", () => this.zoom(0.5, 0.5)),
        button("zoom-out", "−", () => this.zoom(2, 0.5)),
        button("zoom-fit", "Fit", () => this.show(0, this.whole)),
      ],
      this.canvas,
      omission ? faint(omission) : null,
    );
  }

  show(from, width) {
    width = Math.min(Math.max(width, 20), this.whole);
    this.from = Math.min(Math.max(from, 0), this.whole - width);
    this.to = this.from + width;
    this.draw();
  }

  zoom(factor, anchor) {
    const width = this.to - this.from;
    const wanted = Math.max(width * factor, 20);
    this.show(this.from + anchor * (width - wanted), wanted);
  }

  get block() {
    return this.blockChoice.selectedIndex;
  }

  get plotWidth() {
    return this.canvas.clientWidth - GUTTER;
  }

  x(cycles) {
    return GUTTER + ((cycles - this.from) / (this.to - this.from)) * this.plotWidth;
  }

  listen() {
    const { canvas } = this;
    let press = null;
    const onWheel = (event) => {
      event.preventDefault();
      this.zoom(Math.exp(Math.max(-1, Math.min(1, event.deltaY / 300))), Math.max(0, event.offsetX - GUTTER) / this.plotWidth);
    };
    canvas.addEventListener("wheel", onWheel, { passive: false });
    canvas.onpointerdown = (event) => {
      press = { x: event.offsetX, from: this.from };
      canvas.setPointerCapture(event.pointerId);
    };
    canvas.onpointermove = (event) => {
      const width = this.to - this.from;
      if (press) this.show(press.from - ((event.offsetX - press.x) / this.plotWidth) * width, width);
      showTooltip(event, press ? "" : this.describe(this.hit(event)));
    };
    canvas.onpointerup = (event) => {
      const hit = press && Math.abs(event.offsetX - press.x) < 4 ? this.hit(event) : {};
      press = null;
      if (hit.row && !hit.row.label) this.blockChoice.selectedIndex = Math.floor(hit.row.core / this.perBlock);
      else if (hit.span) this.chooseLine(this.launch.lines[hit.span.line]);
      this.draw();
    };
    canvas.onpointercancel = () => (press = null);
    canvas.onpointerleave = (event) => showTooltip(event, "");
  }

  hit(event) {
    const row = this.rows.find((row) => event.offsetY >= row.y && event.offsetY < row.y + row.height);
    const near = (span) => this.x(span.start) - 1 <= event.offsetX && event.offsetX <= this.x(span.end) + 1;
    return { row, span: row?.label && event.offsetX > GUTTER ? this.lanes[row.core][row.pipe].findLast(near) : undefined };
  }

  coreName(core) {
    return `${this.launch.cores[core].side} core ${this.launch.cores[core].index}`;
  }

  describe({ row, span }) {
    const time = (cycles) => duration(cycles / this.launch.clock_mhz);
    if (!span) return row && !row.label ? `${this.coreName(row.core)} ends at ${time(this.launch.cores[row.core].end_cycles)}` : "";
    const length = span.end - span.start;
    if (span.kind === "summary") return `${span.commands} commands in ${time(length)}, busy ${percent(span.busy / length)}`;
    const line = this.launch.lines[span.line];
    const other = span.kind === "wait" && span.awaitedCore !== span.core ? ` of ${this.coreName(span.awaitedCore)}` : "";
    const doing = span.kind === "wait" ? `waits for ${span.awaitedPipe}${other}` : "works";
    return `${place(line)}  ${sourceOf(line).trim()}\n${span.pipe} ${doing} for ${time(length)} (${Math.round(length)} cycles) from ${time(span.start)}${span.critical ? "\non the critical path" : ""}`;
  }

  // A row with a label is a pipe of the chosen block; the others are slivers of the bands.
  layOut() {
    const { cores, pipes } = this.launch;
    const pipesOf = (core) => PIPES.filter((pipe) => pipes.some((used) => used.pipe === pipe && used.side === cores[core].side));
    this.rows = [];
    let y = AXIS;
    for (let core = this.block * this.perBlock; core < (this.block + 1) * this.perBlock; ++core, y += 5) {
      for (const [position, pipe] of pipesOf(core).entries()) {
        this.rows.push({ core, pipe, y, height: LANE, label: pipe, heading: position === 0 });
        y += LANE + (this.earlier.length ? UNDERLAY : 0);
      }
    }
    this.bands = [];
    for (const side of cores.length > this.perBlock ? ["cube", "vector"] : []) {
      const members = [...cores.keys()].filter((core) => cores[core].side === side);
      for (const pipe of members.length ? pipesOf(members[0]).filter((pipe, _, all) => pipe !== "S" || all.length === 1) : []) {
        const height = BAND / members.length;
        members.forEach((core, position) => this.rows.push({ core, pipe, y: y + position * height, height }));
        this.bands.push({ pipe, y, heading: this.bands.at(-1)?.side === side ? "" : `all ${members.length}`, side });
        y += BAND + 2;
      }
    }
    return Math.ceil(y + 2);
  }

  draw() {
    const { canvas } = this;
    if (!canvas.isConnected) return;
    const height = this.layOut();
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    const pen = (this.pen = canvas.getContext("2d"));
    const style = getComputedStyle(canvas);
    this.colours = Object.fromEntries([...PIPES, "ink", "faint", "rule", "wait", "page", "critical", "earlier"].map((name) => [name, style.getPropertyValue(`--${name}`)]));
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `11px ${style.fontFamily}`;
    pen.textBaseline = "middle";
    this.drawLabels();
    pen.beginPath();
    pen.rect(GUTTER, 0, this.plotWidth, height);
    pen.clip();
    this.drawAxis(height);
    this.drawStartUp(height);
    this.rows.forEach((row) => this.drawRow(row));
    this.drawBaseline(height);
    this.drawEdges();
    this.range.textContent = `${duration((this.to - this.from) / this.launch.clock_mhz)} shown`;
  }

  write(text, x, y, colour, align = "left") {
    Object.assign(this.pen, { fillStyle: colour, textAlign: align }).fillText(text, x, y);
  }

  drawLabels() {
    const { colours, launch } = this;
    for (const row of this.rows.filter((row) => row.label)) {
      const core = launch.cores[row.core];
      if (row.heading) this.write(`${core.side} ${core.index}`, 0, row.y + LANE / 2, colours.ink);
      this.write(row.label, GUTTER - 8, row.y + LANE / 2, colours[row.pipe], "right");
    }
    for (const band of this.bands) {
      if (band.heading) this.write(`${band.heading} ${band.side}`, 0, band.y + BAND / 2, colours.ink);
      this.write(band.pipe, GUTTER - 8, band.y + BAND / 2, colours[band.pipe], "right");
    }
  }

  drawAxis(height) {
    const perMicrosecond = this.launch.clock_mhz;
    const rough = ((this.to - this.from) / perMicrosecond) * (90 / this.plotWidth);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((multiple) => multiple * power >= rough);
    for (let tick = Math.ceil(this.from / perMicrosecond / step); tick * step * perMicrosecond <= this.to; ++tick) {
      const x = Math.round(this.x(tick * step * perMicrosecond));
      this.pen.fillStyle = this.colours.rule;
      this.pen.fillRect(x, 2, 1, height);
      this.write(`${Number((tick * step).toPrecision(10))} µs`, x + 4, 8, this.colours.faint);
    }
  }

  drawStartUp(height) {
    const width = this.x(figure("launch_cycles")) - GUTTER;
    this.pen.fillStyle = this.colours.page;
    if (width > 0) this.pen.fillRect(GUTTER + 1, AXIS, width - 1, height);
    if (width > 50) this.write("start-up", GUTTER + width / 2, AXIS + LANE / 2, this.colours.faint, "center");
  }

  visible(row) {
    return this.lanes[row.core][row.pipe].filter((span) => span.end >= this.from && span.start <= this.to);
  }

  drawRow(row) {
    const { pen, colours, chosen } = this;
    const inset = row.label ? 1.5 : 0;
    for (const span of this.visible(row)) {
      const left = Math.max(this.x(span.start), GUTTER);
      const width = Math.min(this.x(span.end), GUTTER + this.plotWidth) - left;
      if (span.kind === "wait") {
        pen.fillStyle = colours.wait;
        if (row.label) pen.fillRect(left, row.y + LANE / 2 - 1, width, 2);
        continue;
      }
      const line = this.launch.lines[span.line];
      const isOther = chosen && (line.line !== chosen.line || line.file !== chosen.file);
      pen.globalAlpha = span.kind === "summary" ? 0.15 + (0.45 * span.busy) / (span.end - span.start || 1) : isOther ? 0.3 : 1;
      pen.fillStyle = colours[row.pipe];
      pen.fillRect(left, row.y + inset, width > 3 && row.label ? width - 1 : Math.max(width, 0.2), row.height - 2 * inset);
      pen.globalAlpha = 1;
      if (row.label && span.critical && this.marksPath) {
        pen.fillStyle = colours.critical;
        pen.fillRect(left, row.y + LANE - 4, Math.max(width, 1), 3.5);
      }
      if (row.label && span.kind === "work" && row.pipe !== "S" && width > 30) this.drawName(line, left, width, row.y);
    }
  }

  // The baseline's slowest block lies under the chosen one, pipe by pipe.
  drawBaseline(height) {
    const { pen } = this;
    if (!this.launch.baseline) return;
    pen.fillStyle = this.colours.earlier;
    for (const row of this.rows.filter((row) => row.label)) {
      for (const span of this.earlier) {
        if (span.pipe !== row.pipe || span.place !== row.core % this.perBlock || span.end < this.from || span.start > this.to) continue;
        pen.fillRect(this.x(span.start), row.y + LANE + 0.5, Math.max(this.x(span.end) - this.x(span.start) - 1, 0.3), UNDERLAY - 2);
      }
    }
    pen.fillRect(this.x(this.earlierEnd) - 1.5, AXIS, 1.5, height);
  }

  drawName(line, left, width, y) {
    const call = sourceOf(line).trim().replace(/^pl\./, "");
    const fitting = [call, call.split(/[([]/)[0]].find((text) => this.pen.measureText(text).width < width - 7);
    if (fitting) this.write(fitting, left + 3, y + LANE / 2 - 0.5, "#fff");
  }

  // From the end of what was awaited to the moment at which the wait is over.
  drawEdges() {
    const { pen } = this;
    const lanes = this.rows.filter((row) => row.label);
    const waits = lanes.flatMap((row) => this.visible(row).filter((span) => span.kind === "wait").map((span) => [row, span]));
    if (waits.length > MOST_EDGES) return;
    pen.strokeStyle = pen.fillStyle = this.colours.ink;
    pen.globalAlpha = 0.65;
    for (const [row, wait] of waits) {
      const isAwaited = (other) => other.core === wait.awaitedCore && other.pipe === wait.awaitedPipe;
      const origin = this.rows.find(isAwaited);
      const cause = this.lanes[wait.awaitedCore][wait.awaitedPipe].findLast((span) => span.kind !== "wait" && span.end <= wait.end + 0.01);
      if (!origin || !cause || origin === row) continue;
      const down = origin.y < row.y ? 1 : -1;
      const [x, y] = [this.x(wait.end), row.y + LANE / 2 - (down * LANE) / 3];
      pen.beginPath();
      const edge = origin.y + (down > 0 ? origin.height - 1 : 1);
      pen.moveTo(this.x(cause.end), edge);
      pen.quadraticCurveTo(x, edge, x, y);
      pen.stroke();
      pen.beginPath();
      [[0, 0], [-2.5, -5], [2.5, -5]].forEach(([dx, dy]) => pen.lineTo(x + dx, y + down * dy));
      pen.fill();
    }
    pen.globalAlpha = 1;
  }
}
