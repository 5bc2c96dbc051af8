#include "harker/formats/trajectories/unit_cell_contents.h"

#include <fmt/core.h>

#include <map>

namespace harker {
namespace {

// In angstroms: symmetry mates that are nearer than this are one atom on a special position.
constexpr double kSameSite = 0.3;
// A partly occupied site may truly be disordered about a special position, so its limit is tighter.
constexpr double kSamePartialSite = 0.05;

void append_copy(AtomFrame& frame, size_t atom, const Vec3& at) {
  frame.add(std::string(frame.names[atom]), at);
  const auto repeat = [&](auto& column) {
    if (!column.empty()) column.push_back(column[atom]);
  };
  repeat(frame.elements);
  repeat(frame.charges);
  repeat(frame.occupancies);
}

// A file may complete a molecule that lies on a symmetry element. Each atom that is the mate of an
// earlier one is added to that one's sites, and is to have no copies of its own.
std::vector<bool> find_listed_mates(const CrystalSymmetry& symmetry, const AtomFrame& frame,
                                    std::vector<std::vector<Vec3>>& sites) {
  std::vector<bool> is_mate(sites.size());
  if (!symmetry.cell || symmetry.operations.size() < 2) return is_mate;
  const Mat3 to_cartesian = symmetry.cell->transposed();
  const double reach = kSamePartialSite * to_cartesian.inverse().rows[0].length();
  std::multimap<double, size_t> by_x;
  for (size_t i = 0; i < sites.size(); ++i) {
    const double x = sites[i][0].x - std::floor(sites[i][0].x);
    for (const double image : {x - 1, x, x + 1}) {
      if (image > -reach && image < 1 + reach) by_x.emplace(image, i);
    }
  }
  const auto is_alike = [&](size_t i, size_t j) {
    const auto& kinds = frame.elements.empty() ? frame.names : frame.elements;
    return kinds[i] == kinds[j] &&
           (frame.occupancies.empty() || frame.occupancies[i] + frame.occupancies[j] > 1.01);
  };
  for (size_t i = 0; i < sites.size(); ++i) {
    for (const Operation& operation : symmetry.operations) {
      const Vec3 site = operation * sites[i][0];
      const double x = site.x - std::floor(site.x);
      for (auto near = by_x.lower_bound(x - reach);
           !is_mate[i] && near != by_x.end() && near->first < x + reach; ++near) {
        const size_t j = near->second;
        const Vec3 d = site - sites[j][0];
        if (j <= i || is_mate[j] || !is_alike(i, j) ||
            !((to_cartesian * (d - Vec3{std::rint(d.x), std::rint(d.y), std::rint(d.z)})).length() <
              kSamePartialSite)) {
          continue;
        }
        is_mate[j] = true;
        sites[i].push_back(sites[j][0]);
      }
    }
  }
  return is_mate;
}

}  // namespace

bool CrystalSymmetry::set_cell(const Cell& parameters) {
  if (std::max({parameters.a, parameters.b, parameters.c}) <= 1) return true;
  if (parameters.is_valid()) cell = Mat3{parameters.real_basis().rows};
  return parameters.is_valid();
}

bool CrystalSymmetry::set_group(std::string name) {
  const bool has_right_angle =
      !cell || std::abs(cell->rows[0].unit().dot(cell->rows[2].unit())) < 1e-4;
  if (name.starts_with('R') && name.find(':') == std::string::npos && !has_right_angle) {
    name += ":R";
  }
  // The ICSD marks origin choice 1 with S, and choice 2, on a centre of symmetry, with Z.
  if (name.ends_with(" S") || name.ends_with(" Z")) {
    name = name.substr(0, name.size() - 2).append(name.back() == 'S' ? ":1" : ":2");
  }
  const auto group = SpaceGroup::named(name);
  if (group) operations = group->operations();
  if (group && group->name().ends_with(":1") && name.find(':') == std::string::npos) {
    origin_note = fmt::format(
        "The file does not say which origin of {} it has, so the first is taken.", name);
  }
  return group.has_value();
}

void fill_unit_cell(const CrystalSymmetry& symmetry, AtomFrame& frame) {
  const size_t listed = frame.size();
  if (!symmetry.origin_note.empty()) frame.notes.push_back(symmetry.origin_note);
  for (const Operation& copy : symmetry.ncs_operators) {
    for (size_t i = 0; i < listed; ++i) append_copy(frame, i, copy * frame.position(i));
  }
  if (symmetry.cell) frame.set_cell(symmetry.cell->rows);
  const size_t count = symmetry.cell ? frame.size() : 0;
  const Mat3 to_cartesian = symmetry.cell.value_or(Mat3::identity()).transposed();
  const Mat3 to_fractional = to_cartesian.inverse();
  std::vector<std::vector<Vec3>> sites(count);
  for (size_t i = 0; i < count; ++i) {
    sites[i] = {to_fractional * (frame.position(i) - symmetry.origin)};
  }
  const std::vector<bool> is_mate = find_listed_mates(symmetry, frame, sites);
  for (const Operation& operation : symmetry.operations) {
    for (size_t i = 0; i < count; ++i) {
      if (is_mate[i]) continue;
      const Vec3 site = operation * sites[i].front();
      const bool is_partial = !frame.occupancies.empty() && frame.occupancies[i] < 1;
      if (std::ranges::any_of(sites[i], [&](const Vec3& other) {
            const Vec3 d = site - other;
            return (to_cartesian * (d - Vec3{std::rint(d.x), std::rint(d.y), std::rint(d.z)}))
                       .length() < (is_partial ? kSamePartialSite : kSameSite);
          })) {
        continue;
      }
      sites[i].push_back(site);
      append_copy(frame, i, symmetry.origin + to_cartesian * site);
    }
  }
  if (const auto mates = std::ranges::count(is_mate, true); mates > 0) {
    frame.notes.push_back(fmt::format(
        "{} of the file's atoms are symmetry mates of others, and are not made twice.", mates));
  }
  if (frame.size() > listed) {
    frame.notes.push_back(
        fmt::format("Symmetry makes {} atoms of the file's {}; --atoms writes them out.",
                    frame.size(), listed));
  }
}

bool AltlocFilter::keeps(std::string_view residue, std::string_view altloc) {
  if (altloc.empty()) return true;
  if (residue != residue_) {
    residue_ = residue;
    first_ = altloc;
  }
  dropped_ += altloc == first_ ? 0 : 1;
  return altloc == first_;
}

void AltlocFilter::add_note(AtomFrame& frame) const {
  if (dropped_ == 0) return;
  frame.notes.push_back(
      fmt::format("{} atoms of residues' further conformations are left out.", dropped_));
}

}  // namespace harker
