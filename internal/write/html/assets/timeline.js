// Zooming, and the choice of GPU.

const MOST_STEPS = 1000; // in sight at once

const extent = () => [view.gpu.begin, Math.max(view.gpu.end, view.gpu.begin + 1000)];

// zoom shows a stretch of time in every track, at the finest level that has few enough steps there.
function zoom(from, to) {
  const [begin, end] = extent();
  const length = Math.min(Math.max(to - from, 1000), end - begin);
  view.from = Math.min(Math.max(from, begin), end - length);
  view.to = view.from + length;
  const level = (view.level = view.gpu.levels.find((l) => length / l.step <= MOST_STEPS) ?? view.gpu.levels.at(-1));
  view.last = Math.min(Math.max(stepAt(level, view.to) + 1, 0), level.points);
  view.first = Math.min(Math.max(stepAt(level, view.from), 0), view.last);
  for (const { plot, columns } of tracks) {
    plot.setSelect({ left: 0, width: 0 }, false);
    plot.setData(columns());
  }
  $("#reset").disabled = length === end - begin;
  $("#shown").textContent = `${duration(length)} in steps of ${duration(level.step)}`;
}

function showAll() {
  zoom(...extent());
}

// zoomToSelection is called by each track in turn, and the first call clears the others' selections.
function zoomToSelection(plot) {
  const { left, width } = plot.select;
  if (width > 3) zoom(plot.posToVal(left, "x"), plot.posToVal(left + width, "x"));
}

function wheel(plot, event) {
  const length = view.to - view.from;
  if (event.ctrlKey || event.metaKey) {
    const at = timeAt(plot, event), factor = Math.exp(Math.max(Math.min(event.deltaY, 60), -60) / 150);
    zoom(at - (at - view.from) * factor, at + (view.to - at) * factor);
  } else if (event.shiftKey || Math.abs(event.deltaX) > Math.abs(event.deltaY)) {
    const shift = (length * (event.deltaX || event.deltaY)) / 1000;
    zoom(view.from + shift, view.to + shift);
  } else {
    return;
  }
  event.preventDefault();
}

function showGPU(index) {
  const zoomed = view.gpu && !$("#reset").disabled;
  for (const { plot } of tracks.splice(0)) plot.destroy();
  $("#tracks").replaceChildren();
  view.gpu = data.gpus[index];
  document.querySelectorAll(".details").forEach((details, i) => (details.hidden = i !== index));
  drawRoofline(view.gpu.roofline);

  axisTrack();
  phaseTrack();
  laneTrack();
  view.gpu.charts.slice(0, 3).forEach((chart) => chartTrack(chart));
  heatTrack();
  view.gpu.charts.slice(3).forEach((chart) => chartTrack(chart));
  coverageTrack();
  zoom(...(zoomed ? [view.from, view.to] : extent()));
}

for (const cell of document.querySelectorAll(".strip td:last-child")) {
  const kinds = [...cell.textContent].map((letter) => data.letters.indexOf(letter));
  cell.replaceChildren();
  for (const kind of kinds) element(cell, "span", "kind" + kind).title = data.kinds[kind] ?? "not sampled";
}
for (const { label } of data.gpus) element($("#gpu"), "option", "", label);
Object.assign($("#gpu"), { hidden: data.gpus.length === 1, selectedIndex: data.first, onchange: () => showGPU($("#gpu").selectedIndex) });
$("#reset").onclick = showAll;
matchMedia("(prefers-color-scheme: dark)").onchange = $("#gpu").onchange;
new ResizeObserver(() => {
  for (const { plot, holder } of tracks) {
    if (plot.width !== holder.clientWidth) plot.setSize({ width: holder.clientWidth, height: plot.height });
  }
}).observe($("main"));
showGPU(data.first);
