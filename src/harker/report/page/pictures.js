// A frame that can be zoomed, and pieces of maps that can be turned.

function framePicture(frame) {
  const padded = (size) => Math.ceil(size / frame.binning) * frame.binning;
  const r = Math.max(frame.width / 220, 4);
  const layers = [
    ["○", "found spots", "#d55e00", frame.spots, ([x, y]) => `M${x - r},${y}a${r},${r} 0 1 0 ${2 * r},0a${r},${r} 0 1 0 ${-2 * r},0`],
    ["□", "predictions", "#0b66b2", frame.predictions, ([x, y]) => `M${x - 0.7 * r},${y - 0.7 * r}h${1.4 * r}v${1.4 * r}h${-1.4 * r}z`],
  ].filter((layer) => layer[3].length > 0);
  const drawing = svg("svg", { class: "frame", role: "img", "aria-label": "A frame" },
    svg("image", { href: "data:image/png;base64," + frame.png, width: padded(frame.width), height: padded(frame.height) }));
  const switches = layers.map(([sign, name, colour, marks, outline]) => {
    const path = drawing.appendChild(svg("path", { d: marks.map(outline).join(""), stroke: colour, "stroke-width": 0.7 }));
    const box = html("input", { type: "checkbox", checked: "" });
    box.addEventListener("change", () => path.setAttribute("visibility", box.checked ? "visible" : "hidden"));
    return html("label", { style: `color:${colour}` }, box, `${sign} ${marks.length} ${name}`);
  });

  const view = { x: 0, y: 0, extent: 1 };
  const redraw = () => {
    view.x = Math.min(Math.max(view.x, 0), frame.width * (1 - view.extent));
    view.y = Math.min(Math.max(view.y, 0), frame.height * (1 - view.extent));
    drawing.setAttribute("viewBox", `${view.x} ${view.y} ${frame.width * view.extent} ${frame.height * view.extent}`);
  };
  drawing.addEventListener("dblclick", (event) => {
    const mouse = new DOMPoint(event.clientX, event.clientY).matrixTransform(drawing.getScreenCTM().inverse());
    const extent = view.extent < 0.1 ? 1 : view.extent / 4;
    Object.assign(view, { x: mouse.x - (frame.width * extent) / 2, y: mouse.y - (frame.height * extent) / 2, extent });
    redraw();
  });
  onDrag(drawing, (dx, dy) => {
    const scale = drawing.getScreenCTM().a;
    Object.assign(view, { x: view.x - dx / scale, y: view.y - dy / scale });
    redraw();
  });
  redraw();
  const caption = html("figcaption", {}, html("b", {}, `Frame ${frame.number} `), ...switches,
    "Masked pixels are peach, and overloads magenta. Double-click to zoom, and drag to move.");
  return html("figure", { class: "wide" }, caption, drawing);
}

// Where a level cuts each square of the grid, in the planes along all three axes.
function contourLines({ side, step, heights }, level) {
  const value = (p) => heights[p[0] + side * (p[1] + side * p[2])];
  const lines = [];
  for (let n = 0; n < 3 * side ** 3; ++n) {
    const corner = [n % side, Math.floor(n / side) % side, Math.floor(n / side ** 2) % side];
    const u = Math.floor(n / side ** 3), v = (u + 1) % 3;
    if (corner[u] + 1 === side || corner[v] + 1 === side) continue;
    const first = n % side ** 3, four = [0, side ** u, side ** v, side ** u + side ** v].map((offset) => heights[first + offset]);
    if (Math.max(...four) < level) continue;
    const square = [[0, 0], [1, 0], [1, 1], [0, 1]].map(([du, dv]) => corner.map((c, k) => c + (k === u) * du + (k === v) * dv));
    const cuts = square.flatMap((a, k) => {
      const b = square[(k + 1) % 4], t = (level - value(a)) / (value(b) - value(a));
      return t > 0 && t < 1 ? [a.map((c, i) => (c + t * (b[i] - c) - (side - 1) / 2) * step)] : [];
    });
    for (let k = 0; k + 1 < cuts.length; k += 2) lines.push([cuts[k], cuts[k + 1]]);
  }
  return lines;
}

// Draws the labels nearest the viewer first, and leaves out any that would touch one already drawn.
function drawLabels(pen, labels, size) {
  const drawn = [];
  for (const [text, x, y] of labels.sort((a, b) => b[3] - a[3])) {
    const width = pen.measureText(text).width, left = Math.min(x + 7, size - width - 2), top = y - 12;
    if (left < 0 || top < 0 || top > size - 24 || drawn.some(([l, t, w]) => left < l + w + 4 && l < left + width + 4 && Math.abs(top - t) < 24)) continue;
    drawn.push([left, top, width]);
    pen.fillText(text, left, top + 19);
  }
}

function mapPicture(picture, title, caption) {
  const colourOf = (atom) => ({ 6: atom.ligand ? "#ff9de2" : "#d9c760", 7: "#6f93ff", 8: "#ff6a5e", 16: "#e9e13c" })[atom.element] ?? "#c9ced6";
  const strokes = contourLines(picture, 29.5).map(([a, b]) => [a, b, "#3ddc72", 1]);
  for (const atom of picture.atoms) {
    // Half of each bond; a lone atom is a dot.
    const reach = (other) => (Math.max(atom.element, other.element) > 10 ? 2.15 : 1.8);
    const bonded = picture.atoms.filter((other) => other.ligand === atom.ligand && Math.hypot(...other.at.map((c, i) => c - atom.at[i])) < reach(other));
    for (const other of bonded) strokes.push([atom.at, other.at.map((c, i) => (c + atom.at[i]) / 2 + 1e-3), colourOf(atom), bonded.length > 1 ? (atom.ligand ? 7 : 4) : 11]);
  }
  const size = 720, canvas = html("canvas", { width: size, height: size, role: "img", "aria-label": title });
  const scale = size / (1.17 * picture.side * picture.step);
  const pen = canvas.getContext("2d");
  let turn = new DOMMatrix();
  const project = ([x, y, z]) => {
    const p = turn.transformPoint({ x, y, z });
    return [size / 2 + p.x * scale, size / 2 - p.y * scale, p.z];
  };
  const redraw = () => {
    pen.reset();
    pen.lineCap = "round";
    for (const [a, b, colour, width] of strokes.map((s) => [project(s[0]), project(s[1]), s[2], s[3]]).sort((s, t) => s[0][2] - t[0][2])) {
      Object.assign(pen, { strokeStyle: colour, lineWidth: width * 1.2, globalAlpha: Math.min(Math.max(0.75 + a[2] / 11, 0.1), 1) });
      pen.stroke(new Path2D(`M${a[0]},${a[1]}L${b[0]},${b[1]}`));
    }
    Object.assign(pen, { fillStyle: "white", globalAlpha: 1, font: "20px sans-serif" });
    drawLabels(pen, picture.atoms.filter((atom) => atom.label).map((atom) => [atom.label, ...project(atom.at)]), size);
  };
  onDrag(canvas, (dx, dy) => {
    turn = new DOMMatrix().rotate(dy / 2, dx / 2, 0).multiply(turn);
    redraw();
  });
  redraw();
  return html("figure", {}, html("figcaption", {}, html("b", {}, title + " "), caption), canvas);
}

function blobPicture(picture, blob, place) {
  return mapPicture(picture, `Blob ${place + 1}`,
    `${blob.volume.toFixed(0)} Å³, ${blob.height.toFixed(1)} σ, by ${blob.residue}, at ${blob.position.map((c) => c.toFixed(1)).join(", ")}`);
}

function posePicture(picture, pose) {
  if (picture.heights.length === 0) return null;
  return pose.accepted
    ? mapPicture(picture, pose.residue, `accepted: correlation ${pose.real_space_cc.toFixed(2)}, occupancy ${pose.occupancy.toFixed(2)}, B ${pose.b.toFixed(0)} Å²`)
    : mapPicture(picture, pose.name, `rejected: ${pose.reason}`);
}
