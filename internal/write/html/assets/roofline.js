// The roofline: FLOP/s against FLOPs per byte of memory traffic, on logarithmic axes.

function shape(parent, tag, attributes, text = "") {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.textContent = text;
  return parent.appendChild(made);
}

// logScale spans whole powers of ten around some values, but no more than seven.
function logScale(values, from, to) {
  const high = Math.ceil(Math.log10(Math.max(...values)) + 0.1);
  const low = Math.max(Math.floor(Math.log10(Math.min(...values)) - 0.1), high - 7);
  const scale = (value) => from + (Math.max(Math.log10(value) - low, 0) / (high - low)) * (to - from);
  return Object.assign(scale, { ticks: Array.from({ length: high - low + 1 }, (_, i) => 10 ** (low + i)) });
}

function drawRoofline(roof) {
  $("#roofline").hidden = !roof;
  $("#roofline div").replaceChildren();
  $("#roofline ol").replaceChildren();
  if (!roof) return;
  const [left, right, top, bottom] = [88, 504, 12, 340];
  const points = [...roof.moments, ...roof.kernels], peaks = roof.ceilings.map((c) => c.peak);
  const x = logScale([...points.map((p) => p.y / p.b), ...peaks.map((peak) => peak / roof.bandwidth)], left, right);
  const y = logScale([...points.map((p) => p.y), ...peaks], bottom, top);
  const svg = shape($("#roofline div"), "svg", { viewBox: "0 0 520 384", role: "img", "aria-label": "Roofline" });
  const line = (x1, y1, x2, y2, stroke, width) => shape(svg, "line", { x1, y1, x2, y2, stroke, "stroke-width": width });

  for (const tick of x.ticks) {
    line(x(tick), top, x(tick), bottom, "var(--rule)", 1);
    shape(svg, "text", { x: x(tick), y: bottom + 17, "text-anchor": "middle" }, figure(tick, ""));
  }
  for (const tick of y.ticks) {
    line(left, y(tick), right, y(tick), "var(--rule)", 1);
    shape(svg, "text", { x: left - 8, y: y(tick) + 4, "text-anchor": "end" }, figure(tick, "FLOP/s"));
  }
  shape(svg, "text", { x: (left + right) / 2, y: bottom + 37, "text-anchor": "middle" }, "FLOPs per byte of memory traffic");

  const start = Math.max(x.ticks[0] * roof.bandwidth, y.ticks[0]), ridge = Math.max(...peaks);
  line(x(start / roof.bandwidth), y(start), x(ridge / roof.bandwidth), y(ridge), "var(--kind1)", 2);
  shape(svg, "text", { x: Math.max(x(ridge / roof.bandwidth) - 12, left + 120), y: y(ridge) - 6, "text-anchor": "end" }, "Memory, " + figure(roof.bandwidth, "B/s"));
  for (const peak of new Set(peaks)) {
    const titles = roof.ceilings.filter((c) => c.peak === peak).map((c) => c.title);
    line(x(peak / roof.bandwidth), y(peak), right, y(peak), "var(--kind0)", 2);
    shape(svg, "text", { x: right - 4, y: y(peak) - 6, "text-anchor": "end" }, `${titles.join(", ")}, ${figure(peak, "FLOP/s")}`);
  }

  for (const p of roof.moments) shape(svg, "circle", { cx: x(p.y / p.b), cy: y(p.y), r: 3, fill: `var(--kind${p.kind})`, opacity: 0.35 });
  roof.kernels.forEach((p, i) => {
    const cx = x(p.y / p.b), cy = y(p.y), r = 7 + 4 * Math.sqrt(p.ns / (roof.kernels[0].ns || 1));
    const dot = shape(svg, "circle", { cx, cy, r, fill: spanColour(Math.max(data.names.indexOf(p.name), 0)), stroke: "var(--ink)" });
    tip(dot, () => `${p.name}\n${figure(p.y, "FLOP/s")} and ${figure(p.b, "B/s")}, for ${duration(p.ns)}`);
    shape(svg, "text", { class: "number", x: cx, y: cy + 4, "text-anchor": "middle" }, i + 1);
    element($("#roofline ol"), "li", "", p.name).title = p.name;
  });
  $("#roofline p").textContent = `Small dots are steps of ${duration(roof.step)}, in the colour of their phase. ` +
    (roof.kernels.length ? "Circles are kernels, sized by their time. " : "") +
    `Only the arithmetic that was counted is included: ${roof.ceilings.map((c) => c.title).join(", ")}.`;
}
