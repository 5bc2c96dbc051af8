// Neighbours and PME, on arrays in the host's or a CUDA device's memory.
#include <fmt/format.h>
#include <fmt/ranges.h>

#include <mutex>

#include "binding.h"
#include "harker/neighbors/neighbors.h"
#include "harker/periodic/engine.h"
#include "harker/pme/mesh_setup.h"
#include "harker/pme/pme.h"
#include "harker/pme/pme_trial.h"

namespace harker::python {
namespace {

// Any type and place, so that what is wrong with one can be said in plain words.
using AnyArray = nb::ndarray<nb::ro>;
using Shape = std::vector<size_t>;

Shape shape_of(const AnyArray& array) {
  return {array.shape_ptr(), array.shape_ptr() + array.ndim()};
}
bool is_single(const AnyArray& array) { return array.dtype() == nb::dtype<float>(); }

std::optional<int> cuda_of(const AnyArray& array) {
  return array.device_type() == nb::device::cpu::value ? std::nullopt
                                                       : std::optional(array.device_id());
}

void check_shape(const char* name, const AnyArray& array, bool fits, const char* wanted) {
  if (fits) return;
  throw InputError(fmt::format("{} must have the shape {}, not ({})", name, wanted,
                               fmt::join(shape_of(array), ", ")));
}

bool has_gaps(const AnyArray& array) {
  int64_t step = 1;
  for (size_t i = array.ndim(); i-- > 0; step *= static_cast<int64_t>(array.shape(i))) {
    if (array.shape(i) > 1 && array.stride(i) != step) return array.size() > 0;
  }
  return false;
}

// An engine for one call at a time, and the checks that arrays suit it.
class Place {
 public:
  Place(const std::string& device, int threads) {
    check_threads(threads);
    compute(0, [&] {
      engine_ = std::make_shared<Engine>(Execution{.device = device, .threads = threads});
    });
  }

  const std::shared_ptr<Engine>& engine() const { return engine_; }

  void run(const std::function<void()>& work) {
    std::string failure;
    compute(0, [&] {
      const std::scoped_lock lock(mutex_);
      const bool was_sound = engine_->warning().empty();
      work();
      if (was_sound) failure = engine_->warning();
    });
    warn(failure);
  }

  template <class T>
  Array<const T> take(const char* name, const AnyArray& array) const {
    if (array.dtype() != nb::dtype<T>()) {
      throw InputError(fmt::format("{} on a device must be {}", name,
                                   sizeof(T) == 1 ? "bool" : "float32 or float64, all alike"));
    }
    if (has_gaps(array)) throw InputError(fmt::format("{} on a device must be contiguous", name));
    Array<const T> taken(static_cast<const T*>(array.data()), array.size());
    taken.is_on_device = cuda_of(array).has_value();
    if (taken.is_on_device) check_device(name, array);
    return taken;
  }

  template <class Real>
  Frames<Real> frames(const AnyArray& positions, const AnyArray& cell) const {
    const size_t rank = positions.ndim();
    check_shape("positions", positions, (rank == 2 || rank == 3) && positions.shape(rank - 1) == 3,
                "(atoms, 3) or (frames, atoms, 3)");
    const size_t count = rank == 3 ? positions.shape(0) : 1;
    check_shape("cell", cell, shape_of(cell) == Shape{3, 3} || shape_of(cell) == Shape{count, 3, 3},
                "(3, 3) or (frames, 3, 3)");
    return {take<Real>("positions", positions), take<Real>("cell", cell), count};
  }

 private:
  void check_device(const char* name, const AnyArray& array) const {
    if (array.device_type() != nb::device::cuda::value) {
      throw InputError(fmt::format("{} must lie in the host's memory or a CUDA device's", name));
    }
    const std::string label = fmt::format("cuda:{}", array.device_id());
    if (const auto& device = engine_->device(); !device || device->info().label() != label) {
      throw InputError(
          fmt::format("the array {0} lies on {1}, which needs device='{1}'", name, label));
    }
  }

  std::shared_ptr<Engine> engine_;
  std::mutex mutex_;
};

class Search {
 public:
  Search(const std::string& device, int threads) : place_(device, threads) {}

  /// With k the nearest, and else the pairs.
  nb::dict find(const AnyArray& positions, const AnyArray& cell,
                const std::array<bool, 3>& periodic, const std::optional<AnyArray>& mask,
                std::optional<int> k, double cutoff, bool half, double skin, bool has_vectors) {
    std::shared_ptr<NeighborSearch> search;
    NeighborRows rows;
    std::optional<Array<const double>> vectors;
    const auto find_in = [&](auto frames) {
      frames.periodic = periodic;
      SearchOptions options{.keep_on_device = frames.positions.is_on_device};
      if (mask) {
        check_shape("mask", *mask, shape_of(*mask) == Shape{positions.shape(positions.ndim() - 2)},
                    "(atoms,)");
        const Array<const bool> flags = place_.take<bool>("mask", *mask);
        options.mask = {reinterpret_cast<const uint8_t*>(flags.data), flags.size};
        options.mask.is_on_device = flags.is_on_device;
      }
      search = idle_search();
      rows = k ? search->find(frames, NearestOptions{*k, options})
               : search->find(frames, PairOptions{cutoff, half, skin, options});
      if (has_vectors) vectors = search->vectors();
    };
    place_.run([&] {
      is_single(positions) ? find_in(place_.frames<float>(positions, cell))
                           : find_in(place_.frames<double>(positions, cell));
    });
    return fields_of(Views(search, cuda_of(positions)), rows, vectors);
  }

  nb::dict find_in_batch(const HostArray<double, -1, 3>& positions,
                         const HostArray<double, -1, 3, 3>& cells,
                         const HostArray<int64_t, -1>& sizes,
                         const HostArray<uint8_t, -1, 3>& periodic, double cutoff, bool half,
                         bool has_vectors) {
    std::shared_ptr<NeighborSearch> search;
    NeighborRows rows;
    std::optional<Array<const double>> vectors;
    place_.run([&] {
      search = idle_search();
      rows = search->find_in_batch(Structures<double>{positions, cells, sizes, periodic},
                                   PairOptions{cutoff, half});
      if (has_vectors) vectors = search->vectors();
    });
    return fields_of(Views(search), rows, vectors);
  }

 private:
  static nb::dict fields_of(const Views& views, const NeighborRows& rows,
                            const std::optional<Array<const double>>& vectors) {
    const std::span entries(rows.entries.data, rows.entries.size);
    nb::dict fields;
    fields["starts"] = views.of(rows.starts.data, {rows.starts.size});
    fields["indices"] = views.column<int32_t>(entries, offsetof(Neighbor, index));
    fields["distances"] = views.column<double>(entries, offsetof(Neighbor, distance));
    fields["shifts"] = views.column<int32_t>(entries, offsetof(Neighbor, shift), 3);
    if (vectors) fields["vectors"] = views.of(vectors->data, {entries.size(), 3});
    return fields;
  }

  // Results look into their search, which is therefore not used again while they live. In a loop
  // the last result outlives the next call, so two take turns.
  std::shared_ptr<NeighborSearch> idle_search() {
    if (searches_[0].use_count() != 1) std::swap(searches_[0], searches_[1]);
    if (searches_[0].use_count() != 1) {
      searches_[0] = std::make_shared<NeighborSearch>(place_.engine());
    }
    return searches_[0];
  }

  Place place_;
  std::array<std::shared_ptr<NeighborSearch>, 2> searches_;
};

std::vector<ScaledPair> scaled_pairs(const HostArray<int32_t, -1, 2>& pairs,
                                     const HostArray<double, -1>& scales) {
  std::vector<ScaledPair> list(pairs.shape(0));
  for (size_t n = 0; n < list.size(); ++n) list[n] = {pairs(n, 0), pairs(n, 1), scales(n)};
  return list;
}

class Ewald {
 public:
  Ewald(double alpha, double cutoff, const std::array<int, 3>& grid, int order,
        const HostArray<int32_t, -1, 2>& pairs, const HostArray<double, -1>& scales, bool mesh_only,
        const std::string& device, int threads)
      : parameters_{alpha, cutoff, grid, order},
        options_{.mesh_only = mesh_only},
        pairs_(scaled_pairs(pairs, scales)),
        place_(device, threads) {
    check_parameters(parameters_, mesh_only);
  }

  nb::dict sum(const AnyArray& positions, const AnyArray& cell, const AnyArray& charges,
               const std::array<bool, 3>& periodic) {
    return is_single(positions) ? sum_with(single_, positions, cell, charges, periodic)
                                : sum_with(double_, positions, cell, charges, periodic);
  }

 private:
  // Room for results, where the positions lie.
  template <class Real>
  struct Output {
    std::vector<Real> host;
    Buffer<Real> device;

    Array<Real> reserve(Engine& engine, size_t count, bool is_on_device) {
      if (!is_on_device) return host = std::vector<Real>(count);
      engine.attempt(pme_trial(), true, [&](const Queue& queue) {
        device.resize(queue, count);
        return true;
      });
      return Array<Real>::on_device(device.span().handle, count);
    }
  };

  template <class Real>
  nb::dict sum_with(std::optional<Pme<Real>>& pme, const AnyArray& positions, const AnyArray& cell,
                    const AnyArray& charges, const std::array<bool, 3>& periodic) {
    const auto forces = std::make_shared<Output<Real>>(),
               potentials = std::make_shared<Output<Real>>();
    PmeRequest<Real> request{.energy_and_virial = true};
    std::vector<PmeTotals> totals;
    Shape atoms = shape_of(positions);
    place_.run([&] {
      request.frames = place_.frames<Real>(positions, cell);
      request.frames.periodic = periodic;
      atoms.pop_back();
      check_shape("charges", charges,
                  shape_of(charges) == atoms || shape_of(charges) == Shape{atoms.back()},
                  "(atoms,) or (frames, atoms)");
      request.charges = place_.take<Real>("charges", charges);
      const bool is_on_device = request.frames.positions.is_on_device;
      request.forces = forces->reserve(*place_.engine(), positions.size(), is_on_device);
      request.potentials =
          potentials->reserve(*place_.engine(), positions.size() / 3, is_on_device);
      if (!pme) {
        Pme<Real> fresh(parameters_, options_, place_.engine());
        fresh.set_pairs(pairs_);
        pme = std::move(fresh);
      }
      totals = pme->compute(request);
    });
    nb::list energies, virials;
    for (const PmeTotals& frame : totals) {
      energies.append(frame.energy);
      virials.append(frame.virial);
    }
    nb::dict fields;
    fields["energy"] = positions.ndim() == 3 ? nb::object(energies) : energies[0];
    fields["virial"] = positions.ndim() == 3 ? nb::object(virials) : virials[0];
    fields["forces"] =
        Views(forces, cuda_of(positions)).of(request.forces.data, shape_of(positions));
    fields["potentials"] = Views(potentials, cuda_of(positions)).of(request.potentials.data, atoms);
    return fields;
  }

  PmeParameters parameters_;
  PmeOptions options_;
  std::vector<ScaledPair> pairs_;
  Place place_;
  std::optional<Pme<float>> single_;
  std::optional<Pme<double>> double_;
};

nb::tuple choose(const HostArray<double, -1, 3>& positions, const HostArray<double, 3, 3>& cell,
                 const HostArray<double, -1>& charges, const HostArray<int32_t, -1, 2>& pairs,
                 const HostArray<double, -1>& scales, double tolerance, double cutoff,
                 const std::array<bool, 3>& periodic, int threads) {
  PmeChoice choice;
  compute(threads, [&] {
    const std::vector<ScaledPair> list = scaled_pairs(pairs, scales);
    choice = choose_pme_parameters(
        {{positions.data(), positions.size()}, {cell.data(), 9}, 1, periodic},
        {charges.data(), charges.size()}, list, tolerance, {.cutoff = cutoff});
  });
  if (choice.error > tolerance) {
    warn(fmt::format("The forces' error is {:.1e}, which is over the tolerance.", choice.error));
  }
  const auto& [alpha, reach, grid, order] = choice.parameters;
  return nb::make_tuple(alpha, reach, nb::make_tuple(grid[0], grid[1], grid[2]), order);
}

}  // namespace

void bind_periodic(nb::module_& core) {
  nb::class_<Search>(core, "Search")
      .def(nb::init<const std::string&, int>())
      .def("find", &Search::find)
      .def("find_in_batch", &Search::find_in_batch);
  nb::class_<Ewald>(core, "Ewald")
      .def(
          nb::init<double, double, const std::array<int, 3>&, int, const HostArray<int32_t, -1, 2>&,
                   const HostArray<double, -1>&, bool, const std::string&, int>())
      .def("sum", &Ewald::sum);
  core.def("choose_pme_parameters", choose);
  core.def("is_single", is_single);
}

}  // namespace harker::python
