#include <fmt/format.h>
#include <fmt/ranges.h>

#include "harker/report/ab_initio_report.h"
#include "harker/report/report.h"
#include "harker/report/summary.h"

namespace harker {
namespace {

constexpr size_t kMaxSweeps = 4;

std::string rmsd_text(const std::array<double, 3>& rmsd) {
  return fmt::format("r.m.s. {:.2f}, {:.2f} pixels, {:.2f} frames", rmsd[0], rmsd[1], rmsd[2]);
}

void describe_geometry(const Experiment& e, Summary& summary) {
  const Panel& panel = e.detector.panels.front();
  const auto centre = e.beam_centre();
  const Vec3& axis = e.goniometer.axis;
  summary.line("Scan",
               fmt::format("from {:.3f} degrees, about {:.4f},{:.4f},{:.4f}", degrees(e.scan.start),
                           axis.x + 0.0, axis.y + 0.0, axis.z + 0.0));
  summary.line("Beam",
               fmt::format("{:.5f} A ({}), {}", e.beam.wavelength,
                           e.beam.probe == Probe::electron ? "electrons" : "X-rays",
                           centre ? fmt::format("at pixel {:.2f},{:.2f}", centre->x, centre->y)
                                  : "away from the detector"));
  summary.line("Detector",
               fmt::format("{} x {} x {} pixels of {:g} mm, at {:.3f} mm; overloads above {:.0f}",
                           e.detector.panels.size(), panel.width, panel.height, panel.pixel_size.x,
                           panel.distance(), panel.trusted_max));
  if (panel.parallax) {
    summary.line("Sensor", fmt::format("{:g} mm of {}", panel.thickness, panel.material));
  }
}

void describe_steps(const SweepReport& sweep, Summary& summary) {
  if (const auto& r = sweep.indexing) {
    summary.line("Indexed", fmt::format("{} of {} spots, by {} ({})", r->indexed, r->spots,
                                        r->indexer, r->reason));
    if (!r->bravais.empty() && r->bravais.back().fits) {
      const BravaisCandidate& best = r->bravais.back();
      summary.line("Lattice", best.setting.group.bravais_symbol() + " " + best.cell.text());
    }
    if (!sweep.refinement) summary.line("Fit", rmsd_text(r->rmsd));
  } else if (sweep.spots) {
    summary.line("Spots", std::to_string(*sweep.spots));
  }
  if (const auto& r = sweep.refinement) {
    summary.line("Refined", fmt::format("on {} spots: {}", r->used, rmsd_text(r->weighted_rmsd)));
  }
  if (sweep.predictions) {
    summary.line("Predicted", fmt::format("{} reflections", *sweep.predictions));
  }
  if (const auto& r = sweep.integration) {
    summary.line("Integrated",
                 fmt::format("{} of {} reflections; mosaic spread {:.3f} degrees", r->integrated,
                             r->predicted, degrees(r->widths.mosaicity)));
  }
}

void describe_sweeps(const Report& report, Summary& summary) {
  const bool only_imported = report.steps.size() <= 2 && report.devices.empty();
  for (size_t n = 0; n < report.sweeps.size() && (n < kMaxSweeps || only_imported); ++n) {
    const SweepReport& sweep = report.sweeps[n];
    const Scan& scan = sweep.experiment.scan;
    std::string text = fmt::format("{}, frames {}-{} of {:g} degrees",
                                   sweep.experiment.images.path.filename().string(),
                                   scan.frames.first, scan.frames.last, degrees(scan.width));
    if (!sweep.experiment.has_geometry) text = sweep.experiment.images.path.filename().string();
    const bool is_brief = report.sweeps.size() > 1 && report.merging;
    if (is_brief && sweep.integration) {
      text += fmt::format(", {} reflections", sweep.integration->integrated);
    }
    summary.line(report.sweeps.size() > 1 ? fmt::format("Sweep {}", n + 1) : "Sweep", text);
    if (only_imported) describe_geometry(sweep.experiment, summary);
    if (!is_brief) describe_steps(sweep, summary);
  }
  if (report.sweeps.size() > kMaxSweeps && !only_imported) {
    summary.line("", fmt::format("and {} more, in report.json", report.sweeps.size() - kMaxSweeps));
  }
}

void describe_stills(const StillsReport& stills, Summary& summary) {
  std::string text = fmt::format("{} frames, {} hits, {} indexed, with {} crystals", stills.frames,
                                 stills.hits, stills.indexed, stills.crystals);
  if (stills.ranks > 1) text += fmt::format("; in {} processes", stills.ranks);
  if (stills.resumed > 0) text += "; resumed";
  summary.line("Stills", text);
  const auto& m = stills.merging;
  if (!m) return;
  summary.line("Crystals",
               fmt::format("{} rejected; mosaic spread {:.3f} degrees; {} partials", m->rejected,
                           degrees(m->rocking.mosaicity), m->observations));
  if (m->other_indexings.empty()) return;
  summary.line("Ambiguity", fmt::format("{} crystals were reindexed by {}", m->reindexed,
                                        fmt::join(m->other_indexings, " or ")));
}

void describe_crystal(const CrystalReport& crystal, Summary& summary) {
  std::vector<std::string> others;
  for (const SpaceGroup& group : crystal.candidates) {
    if (group != crystal.group) others.push_back(group.name());
  }
  summary.line("Space group",
               crystal.group.name() + (others.empty() ? ""
                                                      : fmt::format(" (the data also allow {})",
                                                                    fmt::join(others, ", "))));
  summary.line("Cell", crystal.cell.text());
}

void describe_merging(const MergingReport& merging, bool is_of_stills, Summary& summary) {
  static const std::map<std::string, std::string> kCriteria{
      {"cc_half", "where CC1/2 falls to 0.3"},
      {"i_over_sigma", "where I/sigma falls to 1"},
      {"edge", "the edge of the data"},
      {"given", "as given"}};
  summary.line(
      "Resolution",
      fmt::format("{:.2f} A, {}; {}{} outliers", merging.statistics.overall.d_min,
                  kCriteria.at(merging.limit.criterion),
                  std::isfinite(merging.isa) ? fmt::format("ISa {:.1f}; ", merging.isa) : "",
                  merging.statistics.outliers));
  summary.out +=
      fmt::format("\n  d_max  d_min  observed  unique  compl%  mult  I/sig {}  CC1/2 CCano\n",
                  is_of_stills ? "Rsplit    CC*" : " Rmeas   Rpim");
  const auto row = [&](const std::string& label, const ShellStatistics& s) {
    summary.out +=
        fmt::format("{:>14}{:10}{:8}{}{}{}{}{}{}{}\n", label, s.observations, s.unique,
                    figure(100 * s.completeness, 8, 1), figure(s.multiplicity, 6, 1),
                    figure(s.i_over_sigma, 7, 1), figure(is_of_stills ? s.r_split : s.r_meas, 7, 3),
                    figure(is_of_stills ? s.cc_star() : s.r_pim, 7, 3), figure(s.cc_half, 7, 3),
                    figure(s.cc_anom, 6, 2));
  };
  for (const ShellStatistics& shell : merging.statistics.shells) {
    row(figure(shell.d_max, 7, 2) + figure(shell.d_min, 7, 2), shell);
  }
  row("overall", merging.statistics.overall);
  summary.out += "\n";
}

void describe_device(const Report& report, const DeviceInfo& device, Summary& summary) {
  std::vector<std::string> steps;
  for (const auto& [step, place] : report.devices) {
    if (place != "cpu") steps.push_back(step);
  }
  if (steps.empty()) return;
  summary.line("Device",
               fmt::format("{} ({}) ran {}", device.label(), device.name, fmt::join(steps, ", ")));
}

}  // namespace

std::string report_summary(const Report& report) {
  Summary summary;
  if (report.stills) {
    describe_stills(*report.stills, summary);
  } else {
    describe_sweeps(report, summary);
    for (const LatticeReport& lattice : report.lattices) {
      summary.line("Indexed", fmt::format("{} of {} vectors, by {}", lattice.indexed, report.spots,
                                          lattice.indexer));
    }
  }
  if (report.data) describe_data(*report.data, summary);
  if (report.crystal) describe_crystal(*report.crystal, summary);
  if (report.merging) describe_merging(*report.merging, report.stills.has_value(), summary);
  if (report.model) describe_model(*report.model, !report.merging, summary);
  describe_ab_initio(report, summary);
  describe_parts(report, summary);
  if (report.device) describe_device(report, *report.device, summary);
  for (const std::string& note : report.notes) summary.line("Note", note);

  if (!report.failure) summary.line("Verdict", verdict_of(report));
  for (const Warning& warning : report.warnings) {
    summary.line("Warning", fmt::format("{} [{}]", warning.message, warning.code));
  }

  summary.line("Wrote",
               fmt::format("{} in {:.1f} s", fmt::join(report.files, ", "), report.seconds()));
  return summary.out;
}

}  // namespace harker
