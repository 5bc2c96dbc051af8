#include <fmt/core.h>

#include <numeric>

#include "harker/formats/models/ccp4_map.h"
#include "harker/formats/trajectories/pair_tables.h"
#include "harker/periodic/any_frames.h"
#include "harker/pipeline/pme_inputs.h"
#include "harker/pme/potential_grid.h"
#include "harker/pme/slab.h"

namespace harker {
namespace {

// The parameters are chosen again when the cell changes by more than this, or the forces, to which
// the error is relative, fall below this fraction.
constexpr double kSameCell = 0.01;
constexpr double kSameForces = 0.85;
// They are also chosen again when the sum of the squared charges changes by this fraction.
constexpr double kSameCharges = 0.1;

// Sums one frame after another, keeping the parameters for as long as they suit.
template <class Real>
class FrameSums {
 public:
  FrameSums(const AtomInput& input, const PmeCommand& command, AtomStream& stream)
      : command_(command),
        stream_(stream),
        engine_(std::make_shared<Engine>(input.execution)),
        listed_(command.exclude ? read_scaled_pairs(*command.exclude) : std::vector<ScaledPair>()) {
  }

  bool has_listed_pairs() const { return !listed_.empty(); }

  PmeFrameReport sum(const AtomFrame& frame, std::ostream* forces_file,
                     std::ostream* potentials_file) {
    // The same lattice in its shortest basis needs the smallest grid.
    const PeriodicCell geometry = AnyFrames(frame.view()).cell(0);
    const auto basis = std::bit_cast<std::array<double, 9>>(
        command_.fixed.grid[0] != 0 ? geometry.given : geometry.reduced);
    bool is_chosen = !suits(frame, basis);
    if (is_chosen) choose(frame, basis);

    // Far from the origin, single precision would lose the digits that matter.
    std::vector<Real> positions;
    positions.reserve(frame.positions.size());
    for (size_t i = 0; i < frame.size(); ++i) {
      const WrappedAtom placed = wrap_atom(&geometry, frame.position(i), 0);
      if (placed.index < 0) refuse_atom(i, frame.size(), kBadPosition);
      for (int axis = 0; axis < 3; ++axis) positions.push_back(static_cast<Real>(placed.pos[axis]));
    }
    const std::vector<Real> cell(basis.begin(), basis.end()),
        charges(frame.charges.begin(), frame.charges.end());
    std::vector<Real> forces(positions.size()),
        potentials(potentials_file != nullptr ? charges.size() : 0);
    const PmeRequest<Real> request{
        {positions, cell, 1, frame.periodic}, charges, forces, potentials, false, true};
    const auto force_size = [&] {
      return std::sqrt(std::inner_product(forces.begin(), forces.end(), forces.begin(), 0.0));
    };
    PmeTotals totals = pme_->compute(request)[0];
    if (!is_chosen && force_size() < kSameForces * force_size_) {
      is_chosen = true;
      choose(frame, basis);
      totals = pme_->compute(request)[0];
    }
    if (is_chosen) force_size_ = force_size();
    stream_.note(pme_->warning());
    if (forces_file != nullptr) {
      write_numbers(*forces_file, std::vector<double>(forces.begin(), forces.end()), 3);
    }
    if (potentials_file != nullptr) {
      write_numbers(*potentials_file, std::vector<double>(potentials.begin(), potentials.end()), 1);
    }
    return {frame.size(), std::reduce(frame.charges.begin(), frame.charges.end()),
            totals,       choice_,
            is_chosen,    pme_->device()};
  }

 private:
  // The cell that the grid spans.
  Cell shape_of(const AtomFrame& frame, const std::array<double, 9>& cell) const {
    if (!is_slab(frame.periodic)) return Cell::of(std::bit_cast<RealBasis>(cell));
    const Slab slab(AnyFrames(Frames<double>{frame.positions, cell, 1, frame.periodic}), 0);
    return Cell::of(std::bit_cast<RealBasis>(slab.cell_for(choice_.parameters)));
  }
  static double sum_of_squared_charges(const AtomFrame& frame) {
    return std::inner_product(frame.charges.begin(), frame.charges.end(), frame.charges.begin(),
                              0.0);
  }

  bool suits(const AtomFrame& frame, const std::array<double, 9>& cell) const {
    return pme_ && frame.size() == atoms_ && frame.molecules == molecules_ &&
           shape_of(frame, cell).distance_to(shape_) < kSameCell &&
           std::abs(sum_of_squared_charges(frame) - squared_charges_) <=
               kSameCharges * squared_charges_;
  }

  void choose(const AtomFrame& frame, const std::array<double, 9>& cell) {
    atoms_ = frame.size();
    molecules_ = frame.molecules;
    squared_charges_ = sum_of_squared_charges(frame);
    const std::vector<ScaledPair> pairs = pairs_of(frame, listed_);
    pme_.reset();
    choice_ = choose_pme_parameters({frame.positions, cell, 1, frame.periodic}, frame.charges,
                                    pairs, command_.tolerance, command_.fixed);
    shape_ = shape_of(frame, cell);
    if (choice_.error > command_.tolerance) {
      stream_.note(fmt::format(
          "With these parameters the forces' error is {:.1e}, which is over the tolerance of {:g}.",
          choice_.error, command_.tolerance));
    }
    pme_ = std::make_unique<Pme<Real>>(choice_.parameters, PmeOptions(), engine_);
    pme_->set_pairs(pairs);
  }

  const PmeCommand& command_;
  AtomStream& stream_;
  std::shared_ptr<Engine> engine_;
  std::vector<ScaledPair> listed_;
  std::unique_ptr<Pme<Real>> pme_;
  PmeChoice choice_;
  /// The state of the frame on which the parameters were chosen.
  size_t atoms_ = 0;
  std::vector<int64_t> molecules_;
  Cell shape_;
  double squared_charges_ = 0, force_size_ = 0;
};

// The file's own cell, unless it is so oblique that a grid along its axes would be mostly waste.
std::array<double, 9> cell_for_map(const AtomFrame& frame, AtomStream& stream) {
  const PeriodicCell cell = AnyFrames(frame.view()).cell(0);
  const auto& [a, b, c] = cell.given.rows;
  if (a.length() * b.length() * c.length() < 8 * std::abs(volume_of(cell.given))) return frame.cell;
  stream.note("The cell is very oblique, so the map is of its reduced cell.");
  return std::bit_cast<std::array<double, 9>>(cell.reduced);
}

template <class Real>
std::vector<PmeFrameReport> sum_frames(const AtomInput& input, const PmeCommand& command) {
  AtomStream stream(input, {command.exclude, command.forces, command.potentials, command.map});
  FrameSums<Real> sums(input, command, stream);
  if (command.exclude && !sums.has_listed_pairs()) {
    stream.note("The file of --exclude lists no pairs.");
  }
  if (command.is_single && command.tolerance < 1e-5) {
    stream.note("Single precision adds an error of a few millionths to the forces.");
  }
  std::vector<PmeFrameReport> reports;
  PotentialGrid grid;
  RealBasis map_cell;
  with_output(command.forces, [&](std::ostream* forces) {
    with_output(command.potentials, [&](std::ostream* potentials) {
      stream.for_each([&](size_t number, AtomFrame& frame) {
        settle_charges(command.charges, frame, stream);
        if (command.is_slab) cut_slab(frame, stream);
        settle_cell(frame, stream);
        if (command.map && number == 0 && is_slab(frame.periodic)) {
          throw FrameError(0, "--map needs a cell that is periodic along all three axes");
        }
        reports.push_back(sums.sum(frame, forces, potentials));
        if (!command.map || number > 0) return;
        const std::array<double, 9> cell = cell_for_map(frame, stream);
        grid = potential_grid({frame.positions, cell}, frame.charges, command.map_blur);
        map_cell = std::bit_cast<RealBasis>(cell);
      });
    });
  });
  if (!command.map) return reports;
  const RealBasis difference = map_cell - Cell::of(map_cell).real_basis();
  if (difference.dot(difference) > 1e-4) {
    stream.note(
        "A map's cell has a along x and b in the x-y plane, and this cell does not: the map is "
        "turned against the atoms.");
  }
  if (reports.size() > 1) stream.note("The map is of the first frame.");
  write_ccp4_map(*command.map, Cell::of(map_cell), grid.size, std::move(grid.values));
  return reports;
}

}  // namespace

std::vector<PmeFrameReport> run_pme(const AtomInput& input, const PmeCommand& command) {
  return command.is_single ? sum_frames<float>(input, command) : sum_frames<double>(input, command);
}

}  // namespace harker
