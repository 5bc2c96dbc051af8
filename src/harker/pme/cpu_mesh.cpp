#include "harker/pme/cpu_mesh.h"

#include "harker/periodic/faults.h"

namespace harker {

template <class Real>
CpuMesh<Real>::CpuMesh(const MeshSetup<Real>& setup, bool measure_plans)
    : setup_(setup), grid_(setup.shape, measure_plans) {
  padded_.row_length = setup.shape.x + spline_width(setup.order);
  padded_.plane_size = padded_.row_length * (setup.shape.y + setup.order - 1);
}

template <class Real>
void CpuMesh<Real>::sort_atoms(const PmeRequest<Real>& request, size_t frame,
                               const MeshCell& cell) {
  const size_t atoms = request.frames.positions.size / 3 / request.frames.count;
  const Real* positions = request.frames.positions.data + 3 * frame * atoms;
  const Real* charges = request.charges.data + first_charge(request, frame);
  located_.resize(atoms);
  std::mutex mutex;
  size_t bad = SIZE_MAX;
  parallel_static(atoms, [&](size_t begin, size_t end) {
    const size_t done =
        begin + loops_.locate(setup_, cell, padded_.row_length, positions + 3 * begin,
                              charges + begin, located_.span().subspan(begin, end - begin));
    const std::scoped_lock lock(mutex);
    if (done < end) bad = std::min(bad, done);
  });
  if (bad != SIZE_MAX) {
    refuse_atom(frame * atoms + bad, atoms,
                is_valid_charge(charges[bad]) ? kBadPosition : kBadCharge);
  }
  sorted_.resize(atoms);
  slots_.resize(atoms);
  plane_starts_ = sort_into_buckets(
      atoms, setup_.shape.z, [&](size_t i) { return located_[i].plane; },
      [&](size_t i, const auto& next_slot) {
        sorted_[slots_[i] = static_cast<uint32_t>(next_slot(located_[i].plane))] = located_[i];
      });
}

template <class Real>
std::span<const MeshAtom<Real>> CpuMesh<Real>::atoms_of(int plane) const {
  return sorted_.span().subspan(plane_starts_[plane],
                                plane_starts_[plane + 1] - plane_starts_[plane]);
}

template <class Real>
void CpuMesh<Real>::fold(int plane) {
  const auto [nx, ny, nz, is_batch] = setup_.shape;
  const int extra = setup_.order - 1;
  Real* const first = padded_.data + plane * padded_.plane_size;
  for (size_t i = 0; i < extra * padded_.row_length; ++i) {
    first[i] += first[ny * padded_.row_length + i];
  }
  for (int y = 0; y < ny; ++y) {
    const Real* from = first + y * padded_.row_length;
    Real* to = grid_.row(y, plane);
    std::copy_n(from, nx, to);
    for (int x = 0; x < extra; ++x) to[x] = from[x] + from[nx + x];
  }
}

template <class Real>
void CpuMesh<Real>::unfold(int plane) {
  const auto [nx, ny, nz, is_batch] = setup_.shape;
  for (int y = 0; y < ny + setup_.order - 1; ++y) {
    const Real* from = grid_.row(y < ny ? y : y - ny, plane);
    Real* to = padded_.data + plane * padded_.plane_size + y * padded_.row_length;
    std::copy_n(from, setup_.order - 1, std::copy_n(from, nx, to));
  }
}

template <class Real>
void CpuMesh<Real>::for_each_slab(const std::function<void(int, int)>& work) const {
  // An atom costs about as much as 32 grid points.
  const auto cost_before = [&](int plane) {
    return plane_starts_[plane] + plane * (padded_.plane_size / 32 + 1);
  };
  const auto plane_at = [&](size_t cost) {
    int plane = 0;
    while (cost_before(plane) < cost) ++plane;
    return plane;
  };
  parallel_static(cost_before(setup_.shape.z), [&](size_t begin, size_t end) {
    if (plane_at(begin) < plane_at(end)) work(plane_at(begin), plane_at(end));
  });
}

// A thread writes only its own planes. Each grid point receives its atoms in the order of their
// first plane, wherever the slabs are cut, so the sums do not depend on the number of threads.
template <class Real>
void CpuMesh<Real>::spread_slab(int begin, int end) {
  const auto clear = [&](int plane) {
    std::fill_n(padded_.data + plane * padded_.plane_size, padded_.plane_size, Real{0});
  };
  for (int first = begin - setup_.order + 1; first < end; ++first) {
    const int from = std::max(begin - first, 0);
    const int to = std::min(end - first, setup_.order);
    if (to == setup_.order) clear(first + to - 1);
    PaddedGrid<Real> planes = padded_;
    planes.data += (first + from) * padded_.plane_size;
    loops_.spread(setup_.splines.data(), atoms_of(first < 0 ? first + setup_.shape.z : first), from,
                  to, planes);
    if (first >= begin) fold(first);
  }
}

template <class Real>
void CpuMesh<Real>::spread(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell) {
  padded_.data = padded_memory_.resize(padded_.plane_size * setup_.shape.z).data();
  sort_atoms(request, frame, cell);
  for_each_slab([&](int begin, int end) { spread_slab(begin, end); });
}

template <class Real>
PackedTotals CpuMesh<Real>::solve(const MeshCell& cell, bool wants_totals) {
  std::vector<PackedTotals> slabs(setup_.shape.y);
  parallel_static(slabs.size(), [&](size_t begin, size_t end) {
    for (size_t y = begin; y < end; ++y) {
      loops_.solve(setup_, cell, grid_, static_cast<int>(y), wants_totals ? &slabs[y] : nullptr);
    }
  });
  PackedTotals totals{};
  for (const PackedTotals& slab : slabs) totals += slab;
  return totals;
}

template <class Real>
void CpuMesh<Real>::gather(const PmeRequest<Real>& request, size_t frame, const MeshCell& cell) {
  if (request.forces.size == 0 && request.potentials.size == 0) return;
  const size_t atoms = sorted_.size();
  gathered_.resize(atoms);
  parallel_static(setup_.shape.z, [&](size_t begin, size_t end) {
    for (size_t plane = begin; plane < end; ++plane) unfold(static_cast<int>(plane));
  });
  for_each_slab([&](int begin, int end) {
    for (int plane = begin; plane < end; ++plane) {
      loops_.gather(setup_.splines.data(), atoms_of(plane), setup_.shape.z, padded_,
                    gathered_.data() + plane_starts_[plane]);
    }
  });

  // The output is written in atom order, so that threads do not share cache lines.
  const std::array points{setup_.shape.x, setup_.shape.y, setup_.shape.z};
  std::array<std::array<Real, 3>, 3> to_field{};
  for (int n = 0; n < 9; ++n) {
    to_field[n % 3][n / 3] = static_cast<Real>(-cell.reciprocal.rows[n / 3][n % 3] * points[n / 3]);
  }
  const Real* charges = request.charges.data + first_charge(request, frame);
  parallel_static(atoms, [&](size_t begin, size_t end) {
    const auto put = [add = request.add](Real& place, Real value) {
      place = add ? place + value : value;
    };
    for (size_t i = begin; i < end && request.forces.size != 0; ++i) {
      const GatheredField<Real> g = gathered_[slots_[i]];
      for (int a = 0; a < 3; ++a) {
        put(request.forces[3 * (frame * atoms + i) + a],
            charges[i] * (to_field[a][0] * g[0] + to_field[a][1] * g[1] + to_field[a][2] * g[2]));
      }
    }
    for (size_t i = begin; i < end && request.potentials.size != 0; ++i) {
      put(request.potentials[frame * atoms + i], gathered_[slots_[i]][3]);
    }
  });
}

template class CpuMesh<float>;
template class CpuMesh<double>;

}  // namespace harker
