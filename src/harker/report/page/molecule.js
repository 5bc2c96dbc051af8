// A small molecule that can be turned, with its displacement ellipsoids.

function moleculePicture({ atoms, bonds }, structure) {
  // An ellipsoid of this many sigmas holds its atom half of the time.
  const HALF = 1.538, size = 900;
  const colourOf = (element) => ({ 1: "#ffffff", 6: "#a9b0ba", 7: "#6f93ff", 8: "#ff6a5e", 9: "#8fe36b", 15: "#ffa64d", 16: "#e9e13c", 17: "#3ddc72" })[element] ?? "#d58cff";
  const centre = [0, 1, 2].map((i) => atoms.reduce((sum, atom) => sum + atom.at[i], 0) / atoms.length);
  const scale = size / (2 * Math.max(...atoms.map((atom) => Math.hypot(...atom.at.map((c, i) => c - centre[i])))) + 3);
  const sticks = [...bonds, ...atoms.filter((atom) => atom.element === 1).map((atom) => [atom.at, atoms[atom.site].at])];
  const canvas = html("canvas", { width: size, height: size, role: "img", "aria-label": structure.formula });
  const pen = canvas.getContext("2d");
  let turn = new DOMMatrix();
  const project = (at) => {
    const [x, y, z] = at.map((c, i) => c - centre[i]), p = turn.transformPoint({ x, y, z });
    return [size / 2 + p.x * scale, size / 2 - p.y * scale, p.z];
  };
  // An ellipsoid's outline is the ellipse of U's part in the screen's plane.
  const outline = ({ u, element }) => {
    if (element === 1) return [0.1 * scale, 0.1 * scale, 0];
    const right = [turn.m11, turn.m21, turn.m31], down = [-turn.m12, -turn.m22, -turn.m32];
    const along = (a, b) => u.reduce((sum, row, i) => sum + a[i] * row.reduce((dot, value, j) => dot + value * b[j], 0), 0);
    const xx = along(right, right), yy = along(down, down), xy = along(right, down), spread = Math.hypot((xx - yy) / 2, xy);
    return [...[spread, -spread].map((s) => HALF * scale * Math.sqrt(Math.max((xx + yy) / 2 + s, 0))), Math.atan2(2 * xy, xx - yy) / 2];
  };
  const redraw = () => {
    pen.reset();
    Object.assign(pen, { strokeStyle: "#7d8590", lineWidth: 3 });
    for (const [a, b] of sticks.map((ends) => ends.map(project))) pen.stroke(new Path2D(`M${a[0]},${a[1]}L${b[0]},${b[1]}`));
    for (const [atom, [x, y]] of atoms.map((atom) => [atom, project(atom.at)]).sort((a, b) => a[1][2] - b[1][2])) {
      Object.assign(pen, { fillStyle: colourOf(atom.element), strokeStyle: "black", lineWidth: 1.5 });
      pen.beginPath();
      pen.ellipse(x, y, ...outline(atom), 0, 2 * Math.PI);
      pen.fill();
      pen.stroke();
    }
    Object.assign(pen, { fillStyle: "white", font: "20px sans-serif" });
    drawLabels(pen, atoms.filter((atom) => atom.element !== 1 && atom.element !== 6).map((atom) => [atom.label, ...project(atom.at)]), size);
  };
  onDrag(canvas, (dx, dy) => {
    turn = new DOMMatrix().rotate(dy / 2, dx / 2, 0).multiply(turn);
    redraw();
  });
  redraw();
  return html("figure", {}, html("figcaption", {}, html("b", {}, structure.formula + " "), `R1 ${structure.r1?.toFixed(4)}; ellipsoids at 50%. Drag to turn.`), canvas);
}
