#include "harker/pme/mesh_setup.h"

#include <fmt/core.h>

#include "harker/core/memory.h"
#include "harker/periodic/any_frames.h"

namespace harker {
namespace {

using Polynomial = std::array<double, kMaxOrder>;

// The polynomial pieces of the cardinal B-spline, by the Cox-de Boor recursion.
std::array<Polynomial, kMaxOrder> spline_pieces(int order) {
  std::array<Polynomial, kMaxOrder> pieces{{{1}}};
  for (int n = 2; n <= order; ++n) {
    std::array<Polynomial, kMaxOrder> next{};
    const auto add = [&](int to, int from, double constant, double slope) {
      for (int p = 0; p < n - 1; ++p) {
        next[to][p] += pieces[from][p] * constant / (n - 1);
        next[to][p + 1] += pieces[from][p] * slope / (n - 1);
      }
    };
    for (int i = 0; i < n - 1; ++i) {
      add(i, i, i + 1, -1);
      add(i + 1, i, n - 2 - i, 1);
    }
    pieces = next;
  }
  return pieces;
}

// U / sum_aliases U^2, where U = sinc^order is the B-spline's transform. Its square is P3M's
// deconvolution, which is more accurate than Essmann's |b(m)|^2 (Ballenegger, Cerda and Holm 2012,
// J. Chem. Theory Comput. 8, 936).
double spline_deconvolution(int frequency, int points, int order) {
  if (frequency == 0) return 1;
  // The Nyquist term is dropped: its sign is ambiguous, and so is its |m| in a triclinic cell.
  if (2 * frequency == points) return 0;
  const double x = kPi * frequency / points;
  double aliases = 0;
  for (int m = -30; m <= 30; ++m) aliases += std::pow(std::sin(x) / (x + kPi * m), 2 * order);
  return std::pow(std::sin(x) / x, order) / aliases;
}

}  // namespace

template <class Real>
MeshCell MeshCell::of(const Frames<Real>& frames, size_t frame) {
  const Mat3 given = AnyFrames(frames).cell(frame).given;
  return {reciprocal_of(given), std::abs(volume_of(given))};
}

template <class Real>
MeshSetup<Real>::MeshSetup(const PmeParameters& parameters, bool has_background, bool for_values)
    : shape{parameters.grid[0], parameters.grid[1], parameters.grid[2]},
      order(parameters.order),
      decay(square(kPi / parameters.alpha)),
      background(has_background ? -kCoulomb * kPi / square(parameters.alpha) : 0) {
  const auto pieces = spline_pieces(order);
  for (int n = 0; n < order; ++n) {
    for (int p = 0; p < order; ++p) {
      splines[p * kMaxOrder + n] = static_cast<Real>(pieces[n][p]);
      if (p > 0) {
        splines[(kMaxOrder + p - 1) * kMaxOrder + n] = static_cast<Real>(p * pieces[n][p]);
      }
    }
  }
  for (int axis = 0; axis < 3; ++axis) {
    const int points = parameters.grid[axis];
    for (int term = 0; term < points; ++term) {
      const double factor = spline_deconvolution(frequency_of(term, points), points, order);
      deconvolution[axis].push_back(static_cast<Real>(for_values ? factor : square(factor)));
    }
  }
}

void check_parameters(const PmeParameters& parameters, bool mesh_only) {
  if (std::isnan(parameters.alpha) || parameters.alpha < 1e-9 || parameters.alpha > 1e9) {
    throw InputError("alpha must be positive");
  }
  if (!mesh_only && !(parameters.cutoff > 0)) throw InputError("the cut-off must be positive");
  if (parameters.order < kMinOrder || parameters.order > kMaxOrder) {
    throw InputError("the splines' order must be 4 to 8");
  }
  const auto [x, y, z] = parameters.grid;
  if (std::min({x, y, z}) < parameters.order) {
    throw InputError(
        "the grid needs at least as many points along each axis as the splines' order");
  }
  const double points = (x + 16.0) * (y + 8.0) * z;
  if (points > 2e9 || (points > 1e7 && 16 * points > static_cast<double>(available_memory()))) {
    throw InputError(fmt::format("a grid of {} x {} x {} points does not fit in memory", x, y, z));
  }
}

template MeshCell MeshCell::of(const Frames<float>&, size_t);
template MeshCell MeshCell::of(const Frames<double>&, size_t);
template struct MeshSetup<float>;
template struct MeshSetup<double>;

}  // namespace harker
