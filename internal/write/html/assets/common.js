"use strict";
// The page's data, and ways to show it. Text from a capture reaches the page only as textContent.

const data = JSON.parse(document.getElementById("data").textContent);
const $ = (selector) => document.querySelector(selector);
const theme = (name) => getComputedStyle(document.documentElement).getPropertyValue("--" + name).trim();

const LINE_COLOURS = ["#2f74d8", "#17a08c", "#d6497f", "#9a72d9", "#b8901a", "#7c8794"];
const NAMED_COLOURS = { mfma_util: "#e0701a", valu_util: "#9a72d9", gpu_busy: "#7c8794" };
const SPAN_COLOURS = ["#8fb8ee", "#f3b47e", "#8fd3c3", "#d8b0e8", "#f0a3b4", "#cfd582", "#a9b6c8", "#e8cf9a", "#9bd7f0", "#c9b4a4"];
const spanColour = (name) => SPAN_COLOURS[name % SPAN_COLOURS.length];

function element(parent, tag, className = "", text = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { className, textContent: text }));
}

const bytes = (base64) => Uint8Array.from(atob(base64), (c) => c.charCodeAt(0));

// unpack returns the values of a packed series, with null where there is none.
function unpack(packed) {
  const scale = (packed.most - packed.least) / 65534;
  return (packed.values ??= Array.from(new Uint16Array(bytes(packed.steps).buffer), (s) => (s === 65535 ? null : packed.least + s * scale)));
}

function figure(value, unit) {
  if (value == null) return "–";
  if (unit === "%") return +(100 * value).toFixed(1) + "%";
  const power = Math.min(Math.max(Math.floor(Math.log10(Math.abs(value) * 1.0005) / 3), 0), 6);
  return (+(value / 1000 ** power).toPrecision(3) + " " + ["", "k", "M", "G", "T", "P", "E"][power] + unit).trim();
}

const TIME_UNITS = [[1e9, "s"], [1e6, "ms"], [1e3, "µs"], [1, "ns"]];
const timeUnit = (ns) => TIME_UNITS.find(([size]) => Math.abs(ns) >= size) ?? TIME_UNITS[3];

function duration(ns) {
  const [size, unit] = timeUnit(ns);
  return +(ns / size).toPrecision(3) + " " + unit;
}

// moment shows a time finely enough to tell it from one that is step away.
function moment(ns, step, largest = ns) {
  const [size, unit] = timeUnit(Math.max(Math.abs(largest), step));
  return (ns / size).toFixed(Math.min(Math.max(Math.ceil(Math.log10(size / step) - 1e-9), 0), 9)) + " " + unit;
}

// tip shows what describe returns, if anything, while the pointer is over the target.
function tip(target, describe) {
  const box = $("#tip");
  target.addEventListener("mouseleave", () => (box.hidden = true));
  target.addEventListener("mousemove", (event) => {
    box.textContent = describe(event) ?? "";
    box.hidden = !box.textContent;
    box.style.left = Math.max(0, Math.min(event.clientX + 14, innerWidth - box.offsetWidth - 20)) + "px";
    box.style.top = Math.min(event.clientY + 16, innerHeight - box.offsetHeight) + "px";
  });
}
