// What the parts of harker._core share. The module is private: python/harker/ gives it names,
// defaults and documentation.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>
#include <nanobind/stl/array.h>
#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <functional>
#include <memory>
#include <span>

#include "harker/core/error.h"

namespace harker {
class Accelerator;
}

namespace harker::python {

namespace nb = nanobind;

void bind_jobs(nb::module_& core);
void bind_sweeps(nb::module_& core);
void bind_density(nb::module_& core);
void bind_periodic(nb::module_& core);

/// Runs the work without the GIL, on this many threads.
void compute(int threads, const std::function<void()>& work);
/// Runs the work as `compute` does, with the device of this name. If the device fails, Python gets
/// a warning.
void compute_on(const std::string& device, int threads,
                const std::function<void(Accelerator*)>& work);
void check_threads(int threads);
/// Raises a RuntimeWarning in Python, unless the message is empty.
void warn(const std::string& message);

/// A progress function for work without the GIL. It calls `listener`, unless that is None, and lets
/// Ctrl-C in.
std::function<void(const std::string&, double)> progress_to(nb::handle listener);

template <class T, ptrdiff_t... Sizes>
using HostArray = nb::ndarray<const T, nb::shape<Sizes...>, nb::c_contig, nb::device::cpu>;

/// Makes arrays that look into C++ memory, and keep it alive.
class Views {
 public:
  /// With the number of a CUDA device, they are DLPack objects and not NumPy's.
  explicit Views(std::shared_ptr<const void> owner, std::optional<int> cuda = std::nullopt);

  /// Strides count elements; by default there are no gaps. A const T gives a read-only array.
  template <class T>
  nb::object of(T* data, const std::vector<size_t>& shape,
                const std::vector<int64_t>& strides = {}) const {
    return make(data, nb::dtype<T>(), std::is_const_v<T>, shape, strides);
  }

  /// The member at this offset in each row: one T, or `width` of them.
  template <class T, class Row>
  nb::object column(std::span<Row> rows, size_t offset, size_t width = 1) const {
    static_assert(sizeof(Row) % sizeof(T) == 0);
    const void* first =
        rows.empty() ? nullptr : reinterpret_cast<const char*>(rows.data()) + offset;
    std::vector<size_t> shape{rows.size(), width};
    std::vector<int64_t> strides{sizeof(Row) / sizeof(T), 1};
    shape.resize(width > 1 ? 2 : 1);
    strides.resize(shape.size());
    return make(first, nb::dtype<T>(), std::is_const_v<Row>, shape, strides);
  }

 private:
  nb::object make(const void* data, nb::dlpack::dtype type, bool is_read_only,
                  const std::vector<size_t>& shape, const std::vector<int64_t>& strides) const;

  nb::capsule owner_;
  std::optional<int> cuda_;
};

}  // namespace harker::python
