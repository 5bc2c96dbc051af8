#include "harker/report/pme_report.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <nlohmann/json.hpp>

namespace harker {

std::string pme_json(std::span<const PmeFrameReport> frames,
                     const std::vector<std::string>& notes) {
  nlohmann::ordered_json json{
      {"format_version", 1}, {"frames", nlohmann::ordered_json::array()}, {"notes", notes}};
  for (const PmeFrameReport& frame : frames) {
    const PmeParameters& p = frame.choice.parameters;
    json["frames"].push_back(
        {{"energy", frame.totals.energy},
         {"virial", frame.totals.virial},
         {"atoms", frame.atoms},
         {"net_charge", frame.net_charge},
         {"device", frame.device},
         {"parameters",
          {{"alpha", p.alpha}, {"cutoff", p.cutoff}, {"grid", p.grid}, {"order", p.order}}},
         {"force_error", frame.is_chosen_here ? nlohmann::ordered_json(frame.choice.error)
                                              : nlohmann::ordered_json()}});
  }
  return json.dump(1, ' ', false, nlohmann::ordered_json::error_handler_t::replace) + "\n";
}

std::string pme_summary(std::span<const PmeFrameReport> frames) {
  std::string text, last_setup;
  for (size_t n = 0; n < frames.size(); ++n) {
    const PmeFrameReport& frame = frames[n];
    const PmeParameters& p = frame.choice.parameters;
    const std::string setup = fmt::format(
        "{} atoms with a net charge of {:.4f}, on {}\n"
        "alpha {:.4g} /A, cut-off {:.4g} A, grid {}, order {}: force error {:.1e} on the first "
        "frame\n\n"
        " frame   energy, kJ/mol       virial xx       virial yy       virial zz\n",
        frame.atoms, std::abs(frame.net_charge) < 5e-5 ? 0 : frame.net_charge, frame.device,
        p.alpha, p.cutoff, fmt::join(p.grid, " x "), p.order, frame.choice.error);
    if (setup != last_setup) text.append(n > 0 ? "\n" : "").append(last_setup = setup);
    const auto& virial = frame.totals.virial;
    text += fmt::format("{:6} {:16.10g}{:16.8g}{:16.8g}{:16.8g}\n", n, frame.totals.energy,
                        virial[0][0], virial[1][1], virial[2][2]);
  }
  return text;
}

}  // namespace harker
