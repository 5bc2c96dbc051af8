#include "harker/c/harker_periodic.h"

#include <algorithm>
#include <bit>
#include <variant>

#include "harker/neighbors/neighbors.h"
#include "harker/pme/pme.h"

// NOLINTBEGIN(readability-identifier-naming)
struct harker_search {
  harker::NeighborSearch inner;
};
struct harker_pme {
  std::variant<harker::Pme<double>, harker::Pme<float>> inner;
};
// NOLINTEND(readability-identifier-naming)

namespace {

using namespace harker;

static_assert(sizeof(harker_neighbor) == sizeof(Neighbor));

thread_local std::string last_error, last_warning;

// Turns exceptions into status codes, since none may reach C.
template <class Work>
harker_status guarded(const Work& work) {
  const auto report = [](const std::exception& error, harker_status status) {
    last_error = error.what();
    return status;
  };
  try {
    work();
    return HARKER_OK;
  } catch (const InputError& error) {
    return report(error, HARKER_BAD_INPUT);
  } catch (const DeviceFault& error) {
    return report(error, HARKER_DEVICE_FAULT);
  } catch (const std::bad_alloc& error) {
    return report(error, HARKER_OUT_OF_MEMORY);
  } catch (const std::exception& error) {
    return report(error, HARKER_INTERNAL_ERROR);
  }
}

template <class T>
T& required(T* pointer) {
  if (pointer == nullptr) throw InputError("a pointer is null");
  return *pointer;
}

template <class T>
Array<T> array_of(const harker_array& array) {
  if (array.size != 0) required(static_cast<const char*>(array.data));
  void* data = const_cast<void*>(array.data);
  return array.on_device != 0 ? Array<T>::on_device(data, array.size)
                              : Array<T>(static_cast<T*>(data), array.size);
}

template <class Real>
Frames<Real> frames_of(const harker_frames& frames) {
  if ((frames.single != 0) != (sizeof(Real) == 4)) {
    throw InputError("the frames are of the other precision");
  }
  const int* off = frames.not_periodic;
  return {array_of<const Real>(frames.positions),
          array_of<const Real>(frames.cells),
          std::max<size_t>(frames.count, 1),
          {off[0] == 0, off[1] == 0, off[2] == 0}};
}

Execution execution_of(const harker_execution& e) {
  return {e.device != nullptr ? e.device : "cpu",
          e.has_stream != 0 ? std::optional(e.stream) : std::nullopt, e.high_priority != 0,
          e.threads};
}

template <class Real>
Structures<Real> structures_of(const harker_structures& s) {
  return {array_of<const Real>(s.positions), array_of<const Real>(s.cells),
          array_of<const int64_t>(s.sizes), array_of<const uint8_t>(s.periodic)};
}

template <class T>
harker_array plain(const Array<T>& array) {
  return {array.data, array.size, array.is_on_device ? 1 : 0};
}

harker_rows rows_of(const NeighborRows& rows) {
  return {plain(rows.starts), plain(rows.entries), rows.is_reused ? 1 : 0};
}

template <class Work>
void with_options(const harker_query& q, const Work& work) {
  const SearchOptions options{array_of<const uint8_t>(q.mask), q.bin_size, q.keep_on_device != 0};
  q.cutoff == 0 ? work(NearestOptions{q.k, options})
                : work(PairOptions{q.cutoff, q.half != 0, q.skin, options});
}

std::vector<ScaledPair> pairs_of(const harker_pair* pairs, size_t count) {
  std::vector<ScaledPair> copy(count);
  for (size_t n = 0; n < count; ++n) copy[n] = std::bit_cast<ScaledPair>((&required(pairs))[n]);
  return copy;
}

PmeStage stage_of(harker_stage stage) {
  if (static_cast<unsigned>(stage) > HARKER_DIRECT) throw InputError("there is no such stage");
  return static_cast<PmeStage>(stage);
}

template <class Handle, class Work>
harker_status with_pme(Handle* pme, const Work& work) {
  return guarded([&] { std::visit(work, required(pme).inner); });
}

}  // namespace

const char* harker_last_error() { return last_error.c_str(); }

harker_status harker_search_create(const harker_execution* execution, harker_search** search) {
  return guarded([&] {
    harker_search*& made = required(search);
    made = new harker_search{
        NeighborSearch(execution != nullptr ? execution_of(*execution) : Execution())};
  });
}

void harker_search_destroy(harker_search* search) { delete search; }

harker_status harker_search_start(harker_search* search, const harker_frames* frames,
                                  const harker_query* query, harker_rows* queued) {
  return guarded([&] {
    NeighborSearch& inner = required(search).inner;
    with_options(required(query), [&](const auto& options) {
      required(frames).single != 0 ? inner.start(frames_of<float>(*frames), options)
                                   : inner.start(frames_of<double>(*frames), options);
    });
    if (queued != nullptr) *queued = rows_of(inner.queued());
  });
}

harker_status harker_search_poll(harker_search* search, int* done) {
  return guarded([&] { required(done) = required(search).inner.is_done() ? 1 : 0; });
}

harker_status harker_search_finish(harker_search* search, harker_rows* rows) {
  return guarded([&] { required(rows) = rows_of(required(search).inner.finish()); });
}

harker_status harker_search_batch(harker_search* search, const harker_structures* structures,
                                  const harker_query* query, harker_rows* rows) {
  return guarded([&] {
    NeighborSearch& inner = required(search).inner;
    with_options(required(query), [&](const auto& options) {
      required(rows) =
          rows_of(required(structures).single != 0
                      ? inner.find_in_batch(structures_of<float>(*structures), options)
                      : inner.find_in_batch(structures_of<double>(*structures), options));
    });
  });
}

harker_status harker_search_vectors(harker_search* search, harker_array* vectors) {
  return guarded([&] { required(vectors) = plain(required(search).inner.vectors()); });
}

harker_status harker_pme_choose(const harker_frames* frame, const double* charges,
                                const harker_pair* pairs, size_t pair_count, double tolerance,
                                harker_pme_parameters* parameters, double* error) {
  return guarded([&] {
    const Frames<double> typed = frames_of<double>(required(frame));
    const std::vector<ScaledPair> scaled = pairs_of(pairs, pair_count);
    const PmeChoice choice = choose_pme_parameters(
        typed, array_of<const double>({charges, typed.positions.size / 3}), scaled, tolerance,
        std::bit_cast<PmeParameters>(required(parameters)));
    *parameters = std::bit_cast<harker_pme_parameters>(choice.parameters);
    if (error != nullptr) *error = choice.error;
  });
}

harker_status harker_pme_create(const harker_pme_parameters* parameters,
                                const harker_pme_options* options, harker_pme** pme) {
  return guarded([&] {
    const auto typed = std::bit_cast<PmeParameters>(required(parameters));
    const harker_pme_options o = options != nullptr ? *options : harker_pme_options{};
    const PmeOptions wanted{o.mesh_only != 0, o.fft_on_cpu != 0, o.measure_plans != 0,
                            execution_of(o.execution)};
    harker_pme*& made = required(pme);
    made = o.single != 0 ? new harker_pme{Pme<float>(typed, wanted)}
                         : new harker_pme{Pme<double>(typed, wanted)};
  });
}

void harker_pme_destroy(harker_pme* pme) { delete pme; }

harker_status harker_pme_set_pairs(harker_pme* pme, const harker_pair* pairs, size_t count) {
  return with_pme(pme, [&](auto& inner) {
    const std::vector<ScaledPair> scaled = pairs_of(pairs, count);
    inner.set_pairs(scaled);
  });
}

harker_status harker_pme_load(harker_pme* pme, const harker_pme_request* request) {
  return with_pme(pme, [&]<class Real>(Pme<Real>& inner) {
    const harker_pme_request& r = required(request);
    inner.load({frames_of<Real>(r.frames), array_of<const Real>(r.charges),
                array_of<Real>(r.forces), array_of<Real>(r.potentials), r.add != 0,
                r.energy_and_virial != 0});
  });
}

harker_status harker_pme_start(harker_pme* pme, harker_stage last) {
  return with_pme(pme, [&](auto& inner) { inner.start(stage_of(last)); });
}

harker_status harker_pme_poll(harker_pme* pme, harker_stage stage, int* done) {
  return with_pme(pme,
                  [&](auto& inner) { required(done) = inner.is_done(stage_of(stage)) ? 1 : 0; });
}

harker_status harker_pme_wait(harker_pme* pme, harker_stage stage) {
  return with_pme(pme, [&](auto& inner) { inner.wait(stage_of(stage)); });
}

harker_status harker_pme_finish(harker_pme* pme, harker_totals* totals) {
  return with_pme(pme, [&](auto& inner) {
    const std::vector<PmeTotals> frames = inner.finish();
    for (size_t n = 0; n < frames.size() && totals != nullptr; ++n) {
      totals[n] = std::bit_cast<harker_totals>(frames[n]);
    }
  });
}

harker_status harker_pme_seconds(const harker_pme* pme, harker_stage stage, double* seconds) {
  return with_pme(pme,
                  [&](const auto& inner) { required(seconds) = inner.seconds(stage_of(stage)); });
}

const char* harker_search_warning(const harker_search* search) {
  last_warning = search != nullptr ? search->inner.warning() : "";
  return last_warning.c_str();
}

const char* harker_pme_warning(const harker_pme* pme) {
  last_warning.clear();
  with_pme(pme, [](const auto& inner) { last_warning = inner.warning(); });
  return last_warning.c_str();
}
