// The frame viewer. The server sends only the pixels in sight, binned to the screen's, so that a
// frame costs the same whatever the detector's size.

const byId = (id) => document.getElementById(id);
const LATTICE_COLOURS = ["#2f9bff", "#ff8a2b", "#21c997", "#e57fd0", "#e0c200"];
const latticeColour = (n) => (n < 0 ? "#9aa3af" : LATTICE_COLOURS[n % LATTICE_COLOURS.length]);
const [MASKED, UNTRUSTED] = [2 ** 31, 2 ** 30];

async function ask(path, parameters = {}) {
  const response = await fetch(`api/${path}?${new URLSearchParams(parameters)}`);
  if (!response.ok) throw new Error((await response.json()).error);
  return path === "pixels" ? new Uint32Array(await response.arrayBuffer()) : response.json();
}

// Makes a function of which only one call is under way. Calls in the meantime become one more.
function latestOnly(work) {
  let [isBusy, isWanted] = [false, false];
  return async () => {
    isWanted = true;
    if (isBusy) return;
    isBusy = true;
    try {
      while (isWanted) {
        isWanted = false;
        await work();
      }
    } finally {
      isBusy = false;
    }
  };
}

// Sizes the canvas to its place on the screen, and gives a pen that draws in CSS pixels.
function penFor(canvas) {
  const [width, height] = [canvas.clientWidth, canvas.clientHeight].map((side) => Math.round(side * devicePixelRatio));
  if (canvas.width !== width || canvas.height !== height) Object.assign(canvas, { width, height });
  const pen = canvas.getContext("2d");
  pen.reset();
  pen.scale(devicePixelRatio, devicePixelRatio);
  return pen;
}

class FrameViewer {
  canvas = byId("frame");
  image = document.createElement("canvas");
  // Whether the viewer moves on as frames come. Any step by the user ends that.
  followsNewest = true;

  constructor(onMarks) {
    this.load = latestOnly(() => this.loadPixels());
    this.loadMarks = latestOnly(async () => {
      const { series, number } = this;
      const marks = await ask("marks", { series, frame: number }).catch(() => ({ spots: [], predictions: [], points: [] }));
      this.marks = { series, number, ...marks };
      onMarks(marks);
      this.draw();
    });
    for (const id of ["number", "slider"]) byId(id).addEventListener("input", (event) => event.target.value && this.stepTo(Number(event.target.value)));
    for (const id of ["contrast", "mask", "spots", "predictions", "rings"]) byId(id).addEventListener("input", () => this.shade());
    addEventListener("keydown", (event) => {
      const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
      if (step && this.view && event.target.tagName !== "INPUT") this.stepTo(this.number + step);
    });
    addEventListener("resize", () => this.view && this.moved());
    onDrag(this.canvas, (dx, dy) => {
      [this.x, this.y] = [this.x - dx / this.scale, this.y - dy / this.scale];
      this.moved();
    });
    this.canvas.addEventListener("wheel", (event) => this.zoom(event), { passive: false });
    this.canvas.addEventListener("dblclick", () => this.showAll());
    this.canvas.addEventListener("pointermove", (event) => this.readOut(this.pixelAt(event)));
  }

  show(series, view, newest) {
    const isNew = series !== this.series;
    Object.assign(this, { series, view, range: [view.frames[0], Math.max(view.frames[1], newest ?? 0)] });
    for (const id of ["number", "slider"]) [byId(id).min, byId(id).max] = this.range;
    if (isNew) Object.assign(this, { followsNewest: true, black: null, tile: null, number: this.range[0] });
    // The newest frame with a geometry has predictions too.
    this.setNumber(this.followsNewest && newest ? view.frames[1] : this.number);
    if (isNew) this.showAll();
    else this.load();
  }

  setNumber(number) {
    this.number = byId("slider").value = Math.min(Math.max(Math.round(number), this.range[0]), this.range[1]);
    if (document.activeElement !== byId("number")) byId("number").value = this.number;
    // Finding spots takes longer than showing a frame, so it waits until the stepping pauses.
    clearTimeout(this.marksTimer);
    this.marksTimer = setTimeout(this.loadMarks, 100);
  }

  stepTo(number) {
    this.followsNewest = false;
    this.setNumber(number);
    this.load();
  }

  fittingScale() {
    return Math.min(this.canvas.clientWidth / this.view.width, this.canvas.clientHeight / this.view.height);
  }

  showAll() {
    this.scale = this.fittingScale();
    this.x = (this.view.width - this.canvas.clientWidth / this.scale) / 2;
    this.y = (this.view.height - this.canvas.clientHeight / this.scale) / 2;
    this.moved();
  }

  pixelAt(event) {
    const box = this.canvas.getBoundingClientRect();
    return [this.x + (event.clientX - box.left) / this.scale, this.y + (event.clientY - box.top) / this.scale];
  }

  zoom(event) {
    event.preventDefault();
    const [x, y] = this.pixelAt(event);
    const scale = Math.min(Math.max(this.scale * 2 ** (-event.deltaY / 300), this.fittingScale()), 64);
    [this.x, this.y] = [x - ((x - this.x) * this.scale) / scale, y - ((y - this.y) * this.scale) / scale];
    this.scale = scale;
    this.moved();
  }

  moved() {
    this.draw();
    this.load();
  }

  async loadPixels() {
    const { series, number, view } = this;
    const bin = Math.max(Math.floor(1 / (this.scale * devicePixelRatio)), 1);
    // The bins keep their places as the picture moves, so that it does not flicker.
    const [x0, y0] = [this.x, this.y].map((edge) => Math.max(Math.floor(edge / bin), 0) * bin);
    const x1 = Math.min(Math.ceil(this.x + this.canvas.clientWidth / this.scale), view.width);
    const y1 = Math.min(Math.ceil(this.y + this.canvas.clientHeight / this.scale), view.height);
    if (!(x1 > x0 && y1 > y0)) return;
    try {
      const values = await ask("pixels", { series, frame: number, x0, y0, x1, y1, bin });
      if (series !== this.series) return;
      this.tile = { series, number, x0, y0, bin, values, columns: Math.ceil((x1 - x0) / bin), rows: Math.ceil((y1 - y0) / bin) };
      this.fault = "";
    } catch (error) {
      Object.assign(this, { tile: null, fault: error.message });
    }
    this.shade();
    this.canvas.dataset.frame = number;
  }

  // Black lies well above the background, so that only spots and rings reach it. It stays the same
  // from frame to frame.
  blackLevel() {
    const { values } = this.tile, stride = Math.ceil(values.length / 20011);
    const sample = values.filter((value, n) => n % stride === 0 && value < UNTRUSTED).sort();
    return 2 * Math.max((sample[Math.floor(0.98 * sample.length)] ?? 0) - this.view.pedestal, 0) + 3;
  }

  shade() {
    if (this.tile) {
      const { values, columns, rows } = this.tile, { pedestal } = this.view;
      this.black ??= this.blackLevel();
      const perCount = (255 * 2 ** Number(byId("contrast").value)) / this.black, showsMask = byId("mask").checked;
      const picture = new ImageData(columns, rows), colours = new Uint32Array(picture.data.buffer);
      for (let n = 0; n < values.length; ++n) {
        const value = values[n], grey = 255 - Math.min(Math.max(((value & (UNTRUSTED - 1)) - pedestal) * perCount, 0), 255);
        // A colour's bytes are alpha, blue, green and red.
        colours[n] = value >= MASKED && showsMask ? 0xffaacdf6 : value & UNTRUSTED ? 0xffaa00d6 : 0xff000000 + 0x010101 * Math.round(grey);
      }
      Object.assign(this.image, { width: columns, height: rows }).getContext("2d").putImageData(picture, 0, 0);
    }
    this.draw();
  }

  onScreen([x, y]) {
    return [(x - this.x) * this.scale, (y - this.y) * this.scale];
  }

  countOf(value) {
    return value & UNTRUSTED ? null : (value & (UNTRUSTED - 1)) - this.view.offset;
  }

  draw() {
    const pen = penFor(this.canvas), { tile } = this;
    Object.assign(pen, { font: "12px sans-serif", textAlign: "center", textBaseline: "middle", imageSmoothingEnabled: this.scale < 1 });
    if (!tile) return pen.fillText(this.fault ?? "", this.canvas.clientWidth / 2, 30, this.canvas.clientWidth);
    const side = tile.bin * this.scale;
    pen.drawImage(this.image, ...this.onScreen([tile.x0, tile.y0]), tile.columns * side, tile.rows * side);
    if (this.scale >= 24 && tile.values.length < 10000) this.drawValues(pen);
    if (byId("rings").checked) this.drawRings(pen);
    // Marks are never drawn over another frame's pixels.
    if (this.marks?.series === tile.series && this.marks.number === tile.number) this.drawMarks(pen);
  }

  drawValues(pen) {
    const { values, columns, x0, y0 } = this.tile;
    const dark = this.view.pedestal - this.view.offset + this.black / 2 ** (Number(byId("contrast").value) + 1);
    values.forEach((value, n) => {
      const count = this.countOf(value);
      pen.fillStyle = count > dark ? "white" : "black";
      pen.fillText(count ?? "", ...this.onScreen([x0 + (n % columns) + 0.5, y0 + Math.floor(n / columns) + 0.5]), this.scale - 2);
    });
  }

  drawRings(pen) {
    pen.strokeStyle = "#007a58";
    for (const { d, arcs } of this.view.rings) {
      const lines = arcs.map((arc) => arc.map((point) => this.onScreen(point)));
      pen.stroke(new Path2D(lines.map((line) => "M" + line.join("L")).join("")));
      const inSight = lines.flat().filter(([x, y]) => x > 25 && y > 20 && x < this.canvas.clientWidth - 25 && y < this.canvas.clientHeight);
      const top = inSight.reduce((a, b) => (b[1] < a[1] ? b : a), inSight[0]);
      if (!top) continue;
      Object.assign(pen, { fillStyle: "#ffffffd0" }).fillRect(top[0] - 20, top[1] - 15, 40, 14);
      Object.assign(pen, { fillStyle: pen.strokeStyle }).fillText(`${d} Å`, top[0], top[1] - 7);
    }
  }

  drawMarks(pen) {
    const radius = Math.max(4 * this.scale, 2.5), paths = new Map();
    for (const mark of byId("predictions").checked ? this.marks.predictions : []) {
      const [x, y] = this.onScreen(mark), colour = latticeColour(mark[5]);
      if (!paths.has(colour)) paths.set(colour, new Path2D());
      paths.get(colour).rect(x - radius, y - radius, 2 * radius, 2 * radius);
    }
    const circles = new Path2D();
    for (const [x, y] of byId("spots").checked ? this.marks.spots.map((mark) => this.onScreen(mark)) : []) {
      circles.moveTo(x + 1.6 * radius, y);
      circles.arc(x, y, 1.6 * radius, 0, 2 * Math.PI);
    }
    pen.lineWidth = this.scale < 1 ? 0.6 : 1.2;
    for (const [colour, path] of paths.set("#d1261c", circles)) Object.assign(pen, { strokeStyle: colour }).stroke(path);
  }

  resolutionAt([x, y]) {
    const panel = this.view.panels.find(({ area }) => x >= area[0] && y >= area[1] && x < area[2] && y < area[3]);
    if (!panel) return null;
    const { s0 } = this.view, ray = panel.origin.map((c, i) => c + (x - panel.area[0]) * panel.fast[i] + (y - panel.area[1]) * panel.slow[i]);
    return 1 / Math.hypot(...ray.map((c, i) => (c * Math.hypot(...s0)) / Math.hypot(...ray) - s0[i]));
  }

  readOut([x, y]) {
    const { tile } = this, d = tile && this.resolutionAt([x, y]);
    const [column, row] = tile ? [x - tile.x0, y - tile.y0].map((offset) => Math.floor(offset / tile.bin)) : [];
    if (!d || column < 0 || row < 0 || column >= tile.columns || row >= tile.rows) return byId("readout").replaceChildren();
    const value = tile.values[row * tile.columns + column], count = this.countOf(value);
    const near = this.marks?.number === tile.number && this.marks.predictions.find((p) => Math.hypot(p[0] - x, p[1] - y) < Math.max(4, 3 / this.scale));
    byId("readout").textContent = [
      `At ${Math.floor(x)}, ${Math.floor(y)}`, `${d.toFixed(2)} Å`,
      count === null ? "overloaded or marked" : `${tile.bin > 1 ? "at most " : ""}${count} counts`,
      value >= MASKED && "masked", near && `h k l ${near.slice(2, 5).join(" ")}`,
    ].filter(Boolean).join(" · ");
  }
}
