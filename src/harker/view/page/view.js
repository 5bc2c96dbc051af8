// The list of series, and the figures of the chosen one. All text goes in as text nodes.

const lattice = new LatticeViewer();
const frames = new FrameViewer((marks) => frames.view.stills && lattice.show(marks.points));
let chosen = new URLSearchParams(location.search).get("series");
byId("follow").checked = chosen === null;
// What was last drawn, so that only a change redraws it.
const drawn = {};

function hasChanged(key, value) {
  const text = JSON.stringify(value), before = drawn[key];
  drawn[key] = text;
  return text !== before;
}

const classOf = (series) => (series.state === "done" ? series.status : series.state);
const cellText = (cell) => cell.map((value, n) => value.toFixed(n < 3 ? 2 : 1)).join(" ");

function headline({ state, verdict, frames: counts }) {
  if (state === "done" || state === "unfinished") return verdict;
  const come = `${counts.received}${counts.planned ? ` of ${counts.planned}` : ""} frames`;
  return state === "waiting" ? `Waiting its turn, with ${come} saved.` : `Processing, with ${come}. The figures are provisional.`;
}

function showList(all) {
  byId("series").replaceChildren(...[...all].reverse().map((series) => {
    const button = html("button", { class: classOf(series), "aria-current": series.name === chosen },
      html("b", {}, series.name === "." ? "This folder" : series.name), headline(series));
    button.addEventListener("click", () => {
      [chosen, byId("follow").checked] = [series.name, false];
      refresh();
    });
    return html("li", {}, button);
  }));
}

function stillPlots({ stretches }) {
  let done = 0;
  const middles = stretches.map((s) => (done += s.frames) - s.frames / 2);
  const along = (name, valueOf) => ({ name, points: stretches.map((s, n) => ({ x: middles[n], y: valueOf(s) })) });
  return [
    plot("Spots", FRAME, { label: "Spots on a hit", include: [0] }, [along("", (s) => s.spots / s.hits)]),
    plot("Hit rate", FRAME, { label: "Frames (%)", include: [0, 100] },
      [along("hits", (s) => (100 * s.hits) / s.frames), along("indexed", (s) => (100 * s.indexed) / s.frames)]),
  ];
}

// Spots count on the frame of their centre, so a wedge's outer frames have too few and are left out.
function sweepPlots({ frames: [first], spots_by_frame: counts = [], wedges }) {
  const isSearched = ({ x }) => wedges?.some(([from, to]) => x > from && x < to) ?? true;
  const points = counts.map((y, n) => ({ x: first + n, y })).filter(isSearched);
  return [plot("Spots", FRAME, { label: "Spots on a frame", include: [0] }, [{ points, style: wedges ? "dots" : "" }])];
}

function showFigures(status, report) {
  const history = (key, factor = 1) => [{ points: status.history.map((p) => ({ x: p.frames, y: p[key] === null ? NaN : factor * p[key] })) }];
  const SO_FAR = { label: "Frames so far", include: [0] }, shells = report?.merging?.shells ?? [];
  const sweep = report?.sweeps?.[0];
  byId("plots").replaceChildren(...[
    ...(report?.stills ? stillPlots(report.stills) : sweep ? sweepPlots(sweep) : []),
    plot("Resolution", SO_FAR, { label: "Limit (Å)" }, history("d_min")),
    plot("Completeness", SO_FAR, { label: "Completeness (%)", include: [0, 100] }, history("completeness", 100)),
    plot("By resolution", RESOLUTION, { label: "CC1/2, completeness", include: [0, 1] }, [byShell(shells, "cc_half", "CC1/2"), byShell(shells, "completeness", "completeness")]),
  ].filter(Boolean));
  // The warnings about a part of a sweep, such as that it is incomplete, would mislead.
  const warnings = status.state === "done" ? report?.warnings ?? [] : [];
  byId("warnings").replaceChildren(...warnings.flatMap(({ code, message }) => [html("dt", {}, code), html("dd", {}, message)]));
}

async function showSeries(series) {
  const [status, report, view] = await Promise.all(["status", "report", "view"].map((path) => ask(path, { series }).catch(() => null)));
  if (!status || series !== chosen) return;
  Object.assign(byId("verdict"), { textContent: headline(status), className: classOf(status) });
  byId("facts").replaceChildren([status.space_group ?? status.lattice, status.cell && cellText(status.cell)].filter(Boolean).join(" · "), " ",
    status.state === "done" ? html("a", { href: "report.html?" + new URLSearchParams({ series }) }, "The full report") : "");
  showFigures(status, report);
  byId("viewers").hidden = !view;
  if (!view) return;
  frames.show(series, view, status.state === "processing" ? status.frames.newest : null);
  const { points, unit } = view;
  if (!view.stills) lattice.show(Array.from({ length: points.length / 4 }, (_, n) => [...points.slice(4 * n, 4 * n + 3).map((c) => c * unit), points[4 * n + 3]]));
}

const refresh = latestOnly(async () => {
  const listing = await ask("series").catch(() => null);
  byId("offline").hidden = listing !== null;
  if (!listing) return;
  const { series: all, events } = listing;
  if (byId("follow").checked) chosen = (all.findLast((s) => s.state !== "waiting") ?? all.at(-1))?.name;
  if (hasChanged("list", [all, chosen])) showList(all);
  if (hasChanged("events", events)) byId("events").textContent = [...events].reverse().join("\n");
  const series = all.find((s) => s.name === chosen);
  if (series && (hasChanged("series", series) || series.state === "processing")) await showSeries(chosen);
});

refresh();
setInterval(refresh, 700);
