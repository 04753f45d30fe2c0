// The tracks of the timeline. Each is a uPlot, so that all share one cursor and one zoom.

const AXIS_WIDTH = 84;
const ROW_HEIGHT = 20;
const FONT = "11px system-ui, sans-serif";

const view = { gpu: null, level: null, from: 0, to: 1, first: 0, last: 0 }; // first and last: the level's steps in sight
const tracks = []; // each {plot, columns}, where columns returns the data in sight

function addTrack(height, { series = [], axes = [{ show: false }, { show: false }], y = { range: [0, 1] }, draw, columns, onCursor }) {
  const row = element($("#tracks"), "div", "track");
  const label = element(row, "div", "label");
  const holder = element(row, "div");
  const charted = series.length > 0;
  const plot = new uPlot({
    width: holder.clientWidth, height, axes, legend: { show: false },
    padding: charted ? [8, 8, 7, 0] : [3, 8, axes[0].show === false ? 3 : 0, AXIS_WIDTH],
    series: [{}, ...(charted ? series : [{ show: false }])],
    bands: series.flatMap((s, i) => (s.band ? [{ series: [i + 1, i + 2], fill: s.band }] : [])),
    scales: { x: { time: false, range: () => [view.from, view.to] }, y },
    cursor: { y: false, points: { show: false }, drag: { setScale: false }, sync: { key: "time" }, bind: { dblclick: () => showAll } },
    hooks: { drawClear: [(u) => clipped(u, draw)], setSelect: [zoomToSelection], setCursor: onCursor ? [onCursor] : [] },
  }, null, holder);
  plot.over.addEventListener("wheel", (event) => wheel(plot, event), { passive: false });
  tracks.push({ plot, holder, columns: columns ?? (() => [[view.from, view.to], [null, null]]) });
  return { plot, label };
}

// clipped calls draw with a context in CSS pixels, and a function from times to places.
function clipped(u, draw) {
  const { ctx, bbox } = u;
  const ratio = uPlot.pxRatio;
  const [width, height] = [bbox.width / ratio, bbox.height / ratio];
  ctx.save();
  ctx.setTransform(ratio, 0, 0, ratio, bbox.left, bbox.top);
  ctx.beginPath();
  ctx.rect(0, 0, width, height);
  ctx.clip();
  Object.assign(ctx, { font: FONT, textBaseline: "middle", textAlign: "left" });
  draw?.(ctx, (ns) => Math.min(Math.max(((ns - view.from) / (view.to - view.from)) * width, -1), width + 1), height);
  ctx.restore();
}

const timeAt = (plot, event) => plot.posToVal(event.offsetX, "x");
const stepAt = (axis, ns) => Math.floor((ns - axis.begin) / axis.step);
const timeOf = (axis, step) => axis.begin + step * axis.step;
const kindsOf = (level) => (level.kindList ??= bytes(level.kinds));

// eachRun visits the stretches of equal kind that are in sight.
function eachRun(visit) {
  const kinds = kindsOf(view.level);
  for (let from = view.first, to = from; from < view.last; from = to) {
    while (to < view.last && kinds[to] === kinds[from]) to++;
    visit(kinds[from], timeOf(view.level, from), timeOf(view.level, to));
  }
}

function hatchGaps(ctx, x, height) {
  ctx.strokeStyle = theme("hatch");
  ctx.lineWidth = 1;
  eachRun((kind, from, to) => {
    if (kind < data.kinds.length) return;
    ctx.save();
    ctx.beginPath();
    ctx.rect(x(from), 0, x(to) - x(from), height);
    ctx.clip();
    ctx.beginPath();
    for (let at = Math.floor((x(from) - height) / 7) * 7; at < x(to); at += 7) {
      ctx.moveTo(at, height);
      ctx.lineTo(at + height, 0);
    }
    ctx.stroke();
    ctx.restore();
  });
}

// box draws a rectangle, with as much of a name as fits.
function box(ctx, left, right, top, height, colour, name, ink) {
  ctx.fillStyle = colour;
  ctx.fillRect(left, top, Math.max(right - left - (right - left > 6 ? 1 : 0), 1), height);
  if (right - left < 34) return;
  ctx.save();
  ctx.beginPath();
  ctx.rect(left, top, right - left - 4, height);
  ctx.clip();
  ctx.fillStyle = ink;
  ctx.fillText(name, left + 4, top + height / 2 + 0.5);
  ctx.restore();
}

function axisTrack() {
  const values = (u, splits, axis, space, step) => splits.map((ns) => (view.to - ns < step / 6 ? "" : moment(ns, step, view.to)));
  const ticks = { stroke: theme("hatch"), size: 4, width: 1 };
  const incrs = Array.from({ length: 18 }, (_, power) => [1, 2, 5].map((n) => n * 10 ** power)).flat();
  addTrack(26, { axes: [{ side: 0, size: 22, gap: 2, space: 100, font: FONT, stroke: theme("faint"), grid: { show: false }, ticks, values, incrs }, { show: false }] });
}

function phaseTrack() {
  const colours = data.kinds.map((_, kind) => theme("kind" + kind));
  const { plot, label } = addTrack(ROW_HEIGHT + 6, {
    draw(ctx, x, height) {
      hatchGaps(ctx, x, height);
      eachRun((kind, from, to) => {
        const name = data.kinds[kind];
        if (name) box(ctx, x(from), x(to), 0, height, colours[kind], x(to) - x(from) < 100 ? name.split("-")[0] : name, name === "idle" ? theme("ink") : "#fff");
      });
    },
  });
  element(label, "b", "", "Phases");
  tip(plot.over, (event) => data.kinds[kindsOf(view.level)[stepAt(view.level, timeAt(plot, event))]] ?? "not sampled");
}

function spansOf(lane) {
  if (lane.list) return lane.list;
  lane.list = [];
  for (let i = 0, end = 0; i < lane.spans.length; i += 4) {
    const begin = end + lane.spans[i];
    end = begin + lane.spans[i + 1];
    lane.list.push({ begin, end, name: lane.spans[i + 2], count: lane.spans[i + 3] });
  }
  return lane.list;
}

function spanName({ name, count }) {
  if (count < 0) return `${-count} of several names, such as ${data.names[name]}`;
  return count > 1 ? `${count} × ${data.names[name]}` : data.names[name];
}

// drawLane gives each pixel to the longest span that touches it.
function drawLane(ctx, x, lane, top) {
  let pixel = -2, longest = 0;
  for (const span of spansOf(lane)) {
    if (span.end < view.from || span.begin > view.to) continue;
    const left = Math.round(x(span.begin)), right = Math.round(x(span.end)), length = span.end - span.begin;
    if (right <= pixel + 1 && left <= pixel && length <= longest) continue;
    box(ctx, left, right, top, ROW_HEIGHT - 2, spanColour(span.name), right - left < 34 ? "" : spanName(span), "#1c2430");
    [pixel, longest] = [Math.max(left, right - 1), length];
  }
}

function laneTrack() {
  const all = data.lanes[view.gpu.capture];
  const kernels = all.filter((lane) => lane.kernel && (lane.gpu === view.gpu.index || lane.gpu < 0));
  // The ranges of a process that used only other GPUs belong on their timelines.
  const theirs = new Set(data.gpus.filter((g) => g.capture === view.gpu.capture).flatMap((g) => g.pids));
  const host = all.filter((lane) => !lane.kernel && (view.gpu.pids.includes(lane.pid) || !theirs.has(lane.pid)));
  const lanes = [...host.slice(0, 12), ...kernels.slice(0, 8)];
  if (lanes.length === 0) return;
  const { plot, label } = addTrack(lanes.length * ROW_HEIGHT + 5, { draw: (ctx, x) => lanes.forEach((lane, i) => drawLane(ctx, x, lane, i * ROW_HEIGHT)) });
  for (const lane of lanes) element(label, "div", "lane", lane.title);
  const omitted = host.length + kernels.length - lanes.length;
  if (omitted > 0) element(label, "div", "note", `${omitted} more rows: see -o run.json`);
  tip(plot.over, (event) => {
    const ns = timeAt(plot, event), near = (2 * (view.to - view.from)) / plot.over.clientWidth;
    const spans = spansOf(lanes[Math.min(Math.floor(event.offsetY / ROW_HEIGHT), lanes.length - 1)] ?? lanes[0]);
    const span = spans.find((s) => s.begin <= ns && ns <= s.end) ?? spans.find((s) => s.begin - near <= ns && ns <= s.end + near);
    return span && `${spanName(span)}\n${duration(span.end - span.begin)}, from ${moment(span.begin, near / 2)}`;
  });
}

// inSight returns a part of a packed series: its steps in sight, and a last point that closes the last step.
function inSight(packed, part) {
  const offset = part * view.level.points;
  const values = unpack(packed).slice(offset + view.first, offset + view.last);
  return [...values, values.at(-1) ?? null];
}

function chartTrack(chart, packedOf = (line) => view.level.lines[line.name], parts = [2, 1, 0]) {
  const colours = chart.lines.map((line, i) => NAMED_COLOURS[line.name] ?? LINE_COLOURS[i % LINE_COLOURS.length]);
  const common = { paths: uPlot.paths.stepped({ align: 1 }), points: { show: false } };
  const styles = (colour) => [{ stroke: colour, width: 1.5 }, { stroke: colour + "00", width: 0.1 }, { stroke: colour + "55", width: 0.75, band: colour + "24" }];
  const outputs = [];
  const top = (most) => (chart.peak && most > chart.peak / 5 ? Math.max(most, chart.peak) : most || 1);
  const { plot, label } = addTrack(Math.max(chart.lines.length > 1 ? 104 : 72, 28 + 18 * chart.lines.length), {
    series: colours.flatMap((colour) => parts.map((part) => ({ ...common, ...styles(colour)[part] }))),
    y: { range: (u, least, most) => [Math.min(least ?? 0, 0), top(Math.max(most ?? 0, 0))] },
    axes: [{ show: false }, {
      size: AXIS_WIDTH, space: 22, gap: 6, font: FONT, stroke: theme("faint"), ticks: { show: false }, grid: { stroke: theme("rule"), width: 1 },
      values: (u, splits) => splits.map((v) => figure(v, chart.unit)),
    }],
    draw: hatchGaps,
    columns: () => [
      Array.from({ length: view.last - view.first + 1 }, (_, i) => timeOf(view.level, view.first + i)),
      ...chart.lines.flatMap((line) => parts.map((part) => inSight(packedOf(line), part))),
    ],
    onCursor(u) {
      const at = u.cursor.left >= 0 ? stepAt(view.level, u.posToVal(u.cursor.left, "x")) - view.first : null;
      outputs.forEach((output, i) => (output.textContent = at === null ? "" : figure(u.data[(i + 1) * parts.length]?.[at], chart.unit)));
    },
  });
  if (chart.title) element(label, "b", "", chart.title + (chart.peak > 1 ? ` (peak ${figure(chart.peak, chart.unit)})` : ""));
  chart.lines.forEach((line, i) => {
    const key = element(label, "div", "key");
    element(key, "i").style.background = colours[i];
    element(key, "span", "", line.title + (line.approximate ? " ~" : ""));
    outputs.push(element(key, "output"));
    key.title = line.name + (line.approximate ? ", approximate: " + line.approximate : "");
    key.onclick = () => {
      const show = !key.classList.toggle("off");
      parts.forEach((_, n) => plot.setSeries(1 + i * parts.length + n, { show }));
    };
  });
}

// coverageTrack shows the gaps that are too short to be a step of their own.
function coverageTrack() {
  if (unpack(view.gpu.levels[0].coverage).slice(2, -2).some((share) => share > 0 && share < 0.97)) {
    chartTrack({ unit: "%", peak: 1, lines: [{ name: "coverage", title: "Time sampled" }] }, () => view.level.coverage, [0]);
  }
}

// rampColour mixes two colours that are written as #rrggbb.
function rampColour(low, high, share) {
  const part = (colour, at) => parseInt(colour.slice(at, at + 2), 16);
  return `rgb(${[1, 3, 5].map((at) => Math.round(part(low, at) + share * (part(high, at) - part(low, at))))})`;
}

function heatTrack() {
  const { heat } = view.gpu;
  if (heat.layers.length === 0 || heat.points === 0) return;
  let layer = heat.layers[0];
  const [low, high] = [theme("cold"), theme("hot")];
  const ramp = Array.from({ length: 101 }, (_, i) => rampColour(low, high, i / 100));
  const { plot, label } = addTrack(Math.min(Math.max(13 * heat.xccs + 6, 80), 320), {
    draw(ctx, x, height) {
      const values = unpack(layer.values), { least, most } = layer.values, rowHeight = height / heat.xccs;
      hatchGaps(ctx, x, height);
      for (let step = Math.max(stepAt(heat, view.from), 0); step <= Math.min(stepAt(heat, view.to), heat.points - 1); step++) {
        const left = Math.floor(x(timeOf(heat, step))), right = Math.floor(x(timeOf(heat, step + 1)));
        for (let xcc = 0; xcc < heat.xccs; xcc++) {
          const value = values[xcc * heat.points + step];
          if (value === null) continue;
          ctx.fillStyle = ramp[Math.round((100 * (value - least)) / (most - least || 1))];
          ctx.fillRect(left, Math.round(xcc * rowHeight), Math.max(right - left, 1), Math.round(rowHeight) - 1);
        }
      }
    },
  });
  plot.hooks.draw = [({ ctx, bbox }) => {
    const ratio = uPlot.pxRatio, every = Math.ceil((11 * heat.xccs * ratio) / bbox.height);
    ctx.save();
    Object.assign(ctx, { font: FONT.replace("11", 10 * ratio), fillStyle: theme("faint"), textAlign: "right", textBaseline: "middle" });
    for (let xcc = 0; xcc < heat.xccs; xcc += every) ctx.fillText("XCC " + xcc, bbox.left - 6 * ratio, bbox.top + ((xcc + 0.5) * bbox.height) / heat.xccs);
    ctx.restore();
  }];
  element(label, "b", "", "Each XCC");
  const choice = element(label, "select");
  for (const { title } of heat.layers) element(choice, "option", "", title);
  element(label, "div", "ramp").style.background = `linear-gradient(to right, ${low}, ${high})`;
  const ends = element(label, "div", "ends");
  const showEnds = () => {
    ends.replaceChildren();
    for (const end of [layer.values.least, layer.values.most]) element(ends, "span", "", figure(end, layer.unit));
  };
  showEnds();
  choice.ariaLabel = "Metric of the heat map";
  choice.onchange = () => {
    layer = heat.layers[choice.selectedIndex];
    showEnds();
    plot.redraw();
  };
  tip(plot.over, (event) => {
    const xcc = Math.min(Math.floor((event.offsetY / plot.over.clientHeight) * heat.xccs), heat.xccs - 1), step = stepAt(heat, timeAt(plot, event));
    return step >= 0 && step < heat.points ? `XCC ${xcc}: ${figure(unpack(layer.values)[xcc * heat.points + step], layer.unit)}` : null;
  });
}
