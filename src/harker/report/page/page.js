// The page's sections, from the report.

const [report, pictures] = ["report", "pictures"].map((id) => JSON.parse(document.getElementById(id).textContent));

function section(title, figures, remark = "") {
  const shownFigures = figures.filter(Boolean);
  if (shownFigures.length === 0) return;
  document.querySelector("main").append(
    html("section", {}, html("h2", {}, title), html("div", { class: "figures" }, ...shownFigures), html("p", { class: "small" }, remark)));
}

function showShells({ shells }) {
  const errors = report.stills ? [["r_split", "Rsplit"]] : [["r_meas", "Rmeas"], ["r_pim", "Rpim"]];
  section("By resolution", [
    plot("Half-set correlation", RESOLUTION, { label: "Correlation", include: [0, 1] }, [byShell(shells, "cc_half", "CC1/2"), byShell(shells, "cc_anom", "CCanom")]),
    plot("Signal", RESOLUTION, { label: "Mean I/σ", include: [0] }, [byShell(shells, "i_over_sigma")]),
    plot("Agreement", RESOLUTION, { label: "R", include: [0] }, errors.map(([key, name]) => byShell(shells, key, name))),
    plot("Completeness", RESOLUTION, { label: "Completeness (%)", include: [0, 100] },
      [byShell(shells, "completeness", "all", 100), byShell(shells, "anomalous_completeness", "both mates", 100)]),
  ]);
}

function table(title, headings, rows) {
  const row = (tag, cells) => html("tr", {}, ...cells.map((cell) => html(tag, {}, cell ?? "–")));
  return html("figure", { class: "wide" }, html("figcaption", {}, html("b", {}, title)),
    html("table", {}, row("th", headings), ...rows.map((cells) => row("td", cells))));
}

const OVERALL = ["Resolution (Å)", "Completeness (%)", "Multiplicity", "CC1/2"];
const overallOf = ({ overall: s }) => [s?.d_min.toFixed(2), s && (100 * s.completeness).toFixed(1), s?.multiplicity.toFixed(1), s?.cc_half?.toFixed(3)];

function showClusters(clusters, sweeps) {
  const members = sweeps.flatMap((sweep, n) => (sweep.membership ? [{ ...sweep.membership, n: n + 1, file: sweep.images.split("/").pop() }] : []));
  // One series for each cluster, and not for each sweep, keeps a thousand readable.
  const dots = (xOf, yOf) => [...clusters.map((_, k) => k + 1), null].map((cluster) => ({
    name: cluster ? `cluster ${cluster}` : "left out", style: "dots", ...(cluster ? {} : { colour: "#999" }),
    points: members.filter((m) => m.cluster === cluster).map((m) => ({ x: xOf(m) ?? NaN, y: yOf(m) ?? NaN, label: `sweep ${m.n}: ${m.file}` })),
  }));
  const bySweep = (title, axis, yOf) => plot(title, { label: "Sweep" }, axis, dots((m) => m.n, yOf));
  section("Crystals", [
    table("Clusters", ["Folder", "Sweeps", "Space group", "CC with the first", ...OVERALL],
      clusters.map((c) => [c.folder, c.sweeps.length, c.space_group, c.cc?.toFixed(3), ...overallOf(c)])),
    plot("Map of the clusters", { label: "First axis of the differences" }, { label: "Second axis" }, dots((m) => m.place[0], (m) => m.place[1])),
    plot("Cells", { label: "a (Å)", ticks: (a, b) => ticks(a, b, 4) }, { label: "c (Å)" }, dots((m) => m.cell[0], (m) => m.cell[2])),
    plot("Agreement of each", { label: "Change in CC1/2", ticks: (a, b) => ticks(a, b, 4) }, { label: "Correlation with its cluster", include: [0, 1] }, dots((m) => m.delta_cc_half, (m) => m.cc)),
    bySweep("Scale of each", { label: "Scale", include: [0] }, (m) => m.scale),
    bySweep("B factor of each", { label: "Relative B (Å²)", include: [0] }, (m) => m.b),
    bySweep("Resolution of each", { label: "Resolution (Å)" }, (m) => m.d_min),
  ]);
}

function showParts({ wavelengths, conditions, difference }) {
  const regions = (title, { blobs, holes }) => table(title, ["Height (σ)", "Volume (Å³)", "Nearest residue", "Position (Å)"],
    [[blobs, 1], [holes, -1]].flatMap(([all, sign]) => all.slice(0, 5).map((b) =>
      [(sign * b.height).toFixed(1), b.volume.toFixed(0), b.residue, b.position.map((x) => x.toFixed(1)).join(", ")])));
  section("Merged apart", [
    wavelengths && table("Wavelengths", ["Data set", "Wavelength (Å)", "Sweeps", ...OVERALL], wavelengths.map((w) => [w.name, w.wavelength.toFixed(5), w.sweeps, ...overallOf(w)])),
    conditions && table("Conditions", ["Condition", "Crystals", ...OVERALL, "Riso"], conditions.map((c) => [c.name, c.crystals, ...overallOf(c), c.difference?.r_iso.toFixed(3)])),
  ]);
  section("Differences", [
    difference && regions("Data minus reference", difference),
    ...(conditions ?? []).map((c) => c.difference && regions(`${c.name} minus ${conditions[0].name}`, c.difference)),
  ]);
}

function showSweeps(all) {
  // More curves than colours cannot be told apart.
  const sweeps = all.slice(0, COLOURS.length);
  const each = (pointsOf) => sweeps.map((sweep, n) => ({ name: sweeps.length > 1 ? `sweep ${n + 1}` : "", points: pointsOf(sweep) ?? [] }));
  const byFrame = (valuesOf) => each((sweep) => (valuesOf(sweep)?.length > 1 ? valuesOf(sweep).map((y, n) => ({ x: sweep.frames[0] + n, y })) : []));
  const searchedOnly = (series, n) => ({
    ...series,
    points: series.points.filter(({ x }) => sweeps[n].wedges?.some(([first, last]) => x >= first && x <= last) ?? true),
  });
  section(all.length > sweeps.length ? `By frame, in the first ${sweeps.length} sweeps` : "By frame", [
    plot("Spots", FRAME, { label: "Spots", include: [0] }, byFrame((sweep) => sweep.spots_by_frame).map(searchedOnly)),
    plot("Scale", FRAME, { label: "Scale", include: [0] }, byFrame((sweep) => sweep.scaling?.scale)),
    plot("Decay", FRAME, { label: "Relative B (Å²)", include: [0, 1] }, byFrame((sweep) => sweep.scaling?.b)),
    plot("Mosaicity", FRAME, { label: "Mosaic spread (°)", include: [0] },
      each((sweep) => sweep.integration?.mosaicity_by_frame.map((p) => ({ x: p.frame, y: p.mosaicity })))),
    plot("Moving shadow", FRAME, { label: "Detector covered (%)", include: [0] }, byFrame((sweep) => sweep.integration?.shadow_by_frame.map((f) => 100 * f))),
  ]);
  sweeps.slice(0, 4).forEach((sweep, n) => showCrystal(sweep, sweeps.length > 1 ? `The crystal in sweep ${n + 1}` : "The crystal"));
}

function showCrystal({ frames: [first, last], refinement, integration }, title) {
  const movement = refinement?.movement ?? [];
  const byAxis = (key) => ["x", "y", "z"].map((name, i) => ({ name, points: movement.map((p) => ({ x: p.frame, y: p[key][i] })) }));
  section(title, [
    plot("Orientation", FRAME, { label: "Rotation since the start (°)", include: [-0.05, 0.05] }, byAxis("rotation")),
    movement.some((p) => p.position.some(Boolean)) && plot("Position", FRAME, { label: "Offset (mm)", include: [0] }, byAxis("position")),
    plot("Domains", FRAME, { label: "Fraction of the intensity", include: [0, 1] }, (integration?.domain_fractions ?? []).map((fractions, k) => ({
      name: refinement ? `${refinement.domains[k].angle.toFixed(2)}°` : `domain ${k + 1}`,
      points: fractions.map((y, n) => ({ x: Math.round(first + (n * (last - first)) / (fractions.length - 1)), y })),
    }))),
  ]);
}

function showStills({ stretches }, cells) {
  let done = 0;
  const middles = stretches.map((s) => (done += s.frames) - s.frames / 2);
  const rate = (key, name) => ({ name, points: stretches.map((s, n) => ({ x: Math.round(middles[n]), y: (100 * s[key]) / s.frames })) });
  const spreadOf = (label, n) => {
    const values = cells.map((cell) => cell[n]), [low, high] = extent(values);
    return high - low > 1e-4 && plot(label, { label, ticks: (a, b) => ticks(a, b, 4), show: (v) => String(Number(v.toFixed(3))) }, { label: "Crystals", include: [0] }, [histogram(values)]);
  };
  section("Stills", [
    plot("Hit rate", FRAME, { label: "Fraction of frames (%)", include: [0, 100] }, [rate("hits", "hits"), rate("indexed", "indexed")]),
    ...["a (Å)", "b (Å)", "c (Å)", "α (°)", "β (°)", "γ (°)"].map(spreadOf),
  ]);
}

function showStatistics({ wilson, l_test }) {
  const curve = (fractionUnder) => Array.from({ length: 21 }, (_, n) => ({ x: n / 20, y: fractionUnder(n / 20, n) }));
  section("Intensity statistics", [
    plot("Wilson plot", RESOLUTION, { label: "ln(mean I)" }, [{ points: wilson.map((p) => ({ x: p.d ** -2, y: Math.log(p.intensity) })) }]),
    l_test.cumulative.length > 0 && plot("L test", { label: "|L|" }, { label: "Cumulative fraction of pairs" }, [
      { name: `mean ${l_test.mean_l.toFixed(3)}`, points: curve((_, n) => l_test.cumulative[n - 1] ?? 0) },
      { name: "untwinned", style: "guide", colour: COLOURS[2], points: curve((l) => l) },
      { name: "perfect twin", style: "guide", colour: COLOURS[1], points: curve((l) => (l * (3 - l * l)) / 2) },
    ]),
  ]);
}

function showModel(model) {
  const { score, null: wrong } = model.placement, residues = (model.residues ?? []).filter((r) => !r.residue.includes("/HOH "));
  const fit = model.refined.shells.length > 0 ? model.refined : model;
  section("Model", [
    plot(`Solution against its null, z = ${model.z_score?.toFixed(1)}`, { label: "Log-likelihood gain" }, { label: "Placements", include: [0] },
      wrong.length > 1 ? [{ name: "wrong on purpose", ...histogram(wrong, 10) }, { name: "solution", style: "dots", points: [{ x: score, y: 1 }] }] : []),
    plot("R factors", RESOLUTION, { label: "R", include: [0] }, [byShell(fit.shells, "r_work", "Rwork"), byShell(fit.shells, "r_free", "Rfree")]),
    plot("Fit of each residue", { label: "Residue, counted along the model" }, { label: "Correlation with the map", include: [0.5, 1] },
      [{ points: residues.map((r, n) => ({ x: n + 1, y: r.cc ?? NaN, label: r.residue })) }], true),
    model.placement.candidates.length > 1 && table("Placements of the first copy", ["Space group", "LLG", "Z score", "TFZ", "Z score when refined", "Rfree when refined"],
      model.placement.candidates.map((c) => [c.space_group, c.llg.toFixed(0), c.z_score?.toFixed(1), c.tfz?.toFixed(1), c.refined_z?.toFixed(1), c.refined_r_free?.toFixed(3)])),
  ]);
  section("Ligands", pictures.ligands.map((picture, n) => posePicture(picture, model.ligands[n])),
    "Each pose in its omit map at 3 σ, whose phases have never seen a ligand. Drag to turn.");
  const concerns = model.look_at ?? [], most = 30;
  section("Residues to look at", [
    concerns.length > 0 && table(concerns.length > most ? `The first ${most} of ${concerns.length}` : "Worst first", ["Residue", "Correlation with the map", "Why"],
      concerns.slice(0, most).map((c) => [c.residue, c.cc?.toFixed(2), c.reasons.join("; ")])),
  ]);
  section(report.difference ? "The largest differences" : "What the model leaves unexplained", pictures.blobs.map((picture, n) => blobPicture(picture, model.blobs[n], n)),
    `The ${report.difference ? "weighted Fo−Fo" : "mFo−DFc"} map at 3 σ. Drag to turn.`);
}

function trialsPlot({ trials, null: shuffled }) {
  const dots = (name, values) => ({ name, style: "dots", points: values.map((y, n) => ({ x: n + 1, y })) });
  return plot("Trials against their null", { label: "Trial" }, { label: "Correlation", include: [0] }, [dots("data", trials), dots("shuffled", shuffled)]);
}

function showStructure(structure) {
  section("Structure", [
    pictures.molecule && moleculePicture(pictures.molecule, structure),
    trialsPlot(structure),
    structure.space_groups.length > 0 && table("Space groups", ["Group", "Fit to the phases", "Isotropic R1"],
      structure.space_groups.slice(0, 8).map((g) => [g.space_group, g.score?.toFixed(2), g.r1?.toFixed(3)])),
  ]);
}

function showPhasing(phasing) {
  section("Phasing", [
    trialsPlot(phasing),
    plot(`${phasing.scatterer} sites`, { label: "Site" }, { label: "Occupancy", include: [0] },
      [{ style: "dots", points: phasing.sites.map((site, n) => ({ x: n + 1, y: site.occupancy })) }]),
  ]);
}

function offerCopy(button) {
  button.hidden = false;
  button.addEventListener("click", () => {
    // A selected table is pasted as a table, or as text with tabs.
    getSelection().selectAllChildren(document.getElementById("table-one"));
    button.textContent = document.execCommand("copy") ? "Copied" : "Press Ctrl-C";
  });
}

if (document.getElementById("copy")) offerCopy(document.getElementById("copy"));
if (report.structure) showStructure(report.structure);
if (report.phasing) showPhasing(report.phasing);
if (report.merging) showShells(report.merging);
if (report.sweeps.some((sweep) => sweep.membership)) showClusters(report.clusters ?? [], report.sweeps);
showParts(report);
if (report.model) showModel(report.model);
report.stills ? showStills(report.stills, pictures.cells) : showSweeps(report.sweeps);
if (report.diagnosis ?? report.data) showStatistics(report.diagnosis ?? report.data);
if (pictures.frame) section("On the detector", [framePicture(pictures.frame)]);
