// The spots in reciprocal space, coloured by lattice.

class LatticeViewer {
  canvas = byId("lattice");
  points = [];
  turn = new DOMMatrix();
  zoom = 1;

  constructor() {
    onDrag(this.canvas, (dx, dy) => {
      this.turn = new DOMMatrix().rotate(dy / 3, dx / 3, 0).multiply(this.turn);
      this.draw();
    });
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom = Math.min(Math.max(this.zoom * 2 ** (-event.deltaY / 400), 0.3), 40);
      this.draw();
    }, { passive: false });
    addEventListener("resize", () => this.draw());
  }

  // Each point is x, y and z in 1/Å, and its lattice or -1.
  show(points) {
    this.points = points;
    const lengths = Float64Array.from(points, ([x, y, z]) => Math.hypot(x, y, z)).sort();
    this.reach = lengths[Math.floor(0.98 * lengths.length)] || 1;
    const counts = new Map();
    for (const point of points) counts.set(point[3], (counts.get(point[3]) ?? 0) + 1);
    byId("lattices").replaceChildren(...[...counts].sort((a, b) => b[1] - a[1]).map(([n, count]) =>
      html("span", {}, html("span", { style: `color:${latticeColour(n)}` }, "● "), `${count} ${n < 0 ? "on no lattice" : `on lattice ${n + 1}`}`)));
    this.draw();
  }

  draw() {
    const pen = penFor(this.canvas), { m11, m21, m31, m12, m22, m32 } = this.turn;
    const [width, height] = [this.canvas.clientWidth, this.canvas.clientHeight];
    const scale = (0.48 * this.zoom * Math.min(width, height)) / this.reach, size = this.points.length > 2000 ? 1.5 : 3;
    for (const [x, y, z, lattice] of this.points) {
      pen.fillStyle = latticeColour(lattice);
      pen.fillRect(width / 2 + scale * (m11 * x + m21 * y + m31 * z), height / 2 - scale * (m12 * x + m22 * y + m32 * z), size, size);
    }
  }
}
