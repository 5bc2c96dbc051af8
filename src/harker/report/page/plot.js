// Plots as SVG. All text goes in as text nodes, so that nothing from a file can become markup.
"use strict";

const COLOURS = ["#0b66b2", "#d55e00", "#00906a", "#a64d8f", "#b08800", "#566070"];

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  node.append(...children);
  return node;
}
const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const tip = document.body.appendChild(html("div", { id: "tip", hidden: "" }));

function showTip(event, text) {
  tip.textContent = text;
  tip.hidden = false;
  tip.style.left = Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20) + "px";
  tip.style.top = event.clientY + 14 + "px";
}

function onDrag(node, move) {
  node.addEventListener("pointerdown", (event) => node.setPointerCapture(event.pointerId));
  node.addEventListener("pointermove", (event) => event.buttons && move(event.movementX, event.movementY));
}

const shown = (value) => String(Number.isInteger(value) ? value : Number(value.toPrecision(4)));
const extent = (values) => values.reduce(([a, b], v) => [Math.min(a, v), Math.max(b, v)], [Infinity, -Infinity]);

function ticks(low, high, count) {
  const rough = (high - low) / count, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  const found = [];
  for (let n = Math.ceil(low / step - 1e-9); n * step <= high + 1e-9 * step; ++n) found.push(Number((n * step).toPrecision(10)));
  return found;
}

// An axis has a label; and may have values that it must `include`, the `ticks` to show, and a
// way to `show` a value.
function scaleFor(axis, values, from, to) {
  let [low, high] = extent([...values, ...(axis.include ?? [])]);
  const margin = 0.04 * (high - low || Math.abs(high) || 1);
  if (low !== 0 || high === 0) low -= margin;
  high += margin;
  return {
    place: (value) => from + ((value - low) / (high - low)) * (to - from),
    marks: axis.ticks?.(low, high) ?? ticks(low, high, 6),
    show: axis.show ?? shown,
  };
}

function drawSeries({ points, style, colour, step }, x, y) {
  const at = (p) => `${x.place(p.x).toFixed(1)},${y.place(p.y).toFixed(1)}`;
  if (style === "bars") {
    const width = Math.max(0.9 * (x.place(step) - x.place(0)), 0.5);
    return svg("path", { d: points.map((p) => `M${at(p)}V${y.place(0)}`).join(""), stroke: colour, "stroke-width": width });
  }
  const line = { d: "M" + points.map(at).join("L"), fill: "none", stroke: colour, "stroke-width": points.length > 200 ? 1 : 1.7 };
  if (style === "guide") return svg("path", { ...line, "stroke-dasharray": "4 3", "stroke-width": 1 });
  const dots = { d: points.map((p) => `M${at(p)}h0`).join(""), stroke: colour, "stroke-width": points.length > 200 ? 3 : 5, "stroke-linecap": "round" };
  return svg("g", {}, style === "dots" ? "" : svg("path", line), style === "dots" || points.length <= 40 ? svg("path", dots) : "");
}

// Each series has `points` {x, y, label?}, and may have a `name` and a `style`: dots, bars or guide.
// Returns null if there is nothing to show.
function plot(title, xAxis, yAxis, allSeries, isWide = false) {
  const series = allSeries
    .map((s, n) => ({ colour: COLOURS[n % COLOURS.length], ...s, points: s.points.filter((p) => Number.isFinite(p.x) && Number.isFinite(p.y)) }))
    .filter((s) => s.points.length > 0);
  if (series.every((s) => s.style === "guide")) return null;
  const [width, height, left, bottom] = [isWide ? 1140 : 380, 230, 54, 192];
  const points = series.flatMap((s) => s.points);
  const x = scaleFor(xAxis, points.map((p) => p.x), left, width - 14);
  const y = scaleFor(yAxis, points.map((p) => p.y), bottom, 6);
  const text = (attributes, words) => svg("text", { "text-anchor": "middle", ...attributes }, words);
  const ring = svg("circle", { r: 5, fill: "none", stroke: "#1c2430", visibility: "hidden" });
  const drawing = svg("svg", { class: "plot", viewBox: `0 0 ${width} ${height}`, role: "img", "aria-label": title },
    ...x.marks.flatMap((v) => [svg("path", { class: "grid", d: `M${x.place(v)},6V${bottom}` }), text({ x: x.place(v), y: bottom + 14 }, x.show(v))]),
    ...y.marks.flatMap((v) => [svg("path", { class: "grid", d: `M${left},${y.place(v)}H${width - 8}` }), text({ x: left - 4, y: y.place(v) + 4, "text-anchor": "end" }, y.show(v))]),
    svg("path", { class: "border", d: `M${left},6V${bottom}H${width - 8}` }),
    text({ class: "axis", x: (left + width) / 2, y: height - 6 }, xAxis.label),
    text({ class: "axis", transform: `translate(11,${bottom / 2}) rotate(-90)` }, yAxis.label),
    ...series.map((s) => drawSeries(s, x, y)), ring);

  const measured = series.filter((s) => s.style !== "guide").flatMap((s) => s.points.map((p) => ({ ...p, name: s.name })));
  drawing.addEventListener("pointermove", (event) => {
    const mouse = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
    const distance = (p) => Math.hypot(x.place(p.x) - mouse.x, 0.2 * (y.place(p.y) - mouse.y));
    const p = measured.reduce((a, b) => (distance(b) < distance(a) ? b : a));
    fill(ring, { cx: x.place(p.x), cy: y.place(p.y), visibility: "visible" }, []);
    showTip(event, [p.name, p.label ?? `${xAxis.label}: ${x.show(p.x)}`, `${yAxis.label}: ${y.show(p.y)}`].filter(Boolean).join("\n"));
  });
  drawing.addEventListener("pointerleave", () => {
    tip.hidden = true;
    ring.setAttribute("visibility", "hidden");
  });
  const key = series.filter((s) => s.name).slice(0, 8).map((s) => html("span", { style: `color:${s.colour}` }, ` ${s.style === "guide" ? "┄" : "●"} ${s.name}`));
  return html("figure", isWide ? { class: "wide" } : {}, html("figcaption", {}, html("b", {}, title), ...key), drawing);
}

function histogram(values, count = 30) {
  const [low, high] = extent(values), step = (high - low) / count || 0.01;
  const points = Array.from({ length: count + 1 }, (_, n) => ({ x: low + n * step, y: 0 }));
  for (const value of values) ++points[Math.round((value - low) / step)].y;
  return { points, style: "bars", step };
}

// Even in 1/d², and labelled in ångströms.
const RESOLUTION = { label: "Resolution (Å)", include: [0], show: (s2) => (s2 > 0 ? (s2 ** -0.5).toFixed(2) : "∞") };
const FRAME = { label: "Frame" };
const middleOf = (shell) => (shell.d_max ** -2 + shell.d_min ** -2) / 2;
const byShell = (shells, key, name, factor = 1) => ({
  name,
  points: shells.map((s) => ({ x: middleOf(s), y: s[key] === null ? NaN : factor * s[key], label: `${s.d_max.toFixed(2)}–${s.d_min.toFixed(2)} Å` })),
});
