// The module, its errors, and the ways across the border that binding.h declares.
#include <cstring>

#include "binding.h"
#include "harker/core/parallel.h"
#include "harker/core/progress.h"
#include "harker/core/version.h"
#include "harker/device/accelerator.h"
#include "harker/experiment/frame.h"
#include "harker/trials/step_trials.h"

namespace harker::python {
namespace {

template <class... Rest>
void raise_as(const char* name, const std::exception& error, const Rest&... rest) {
  const nb::object type = nb::module_::import_("harker._errors").attr(name);
  // A message may quote a file's bytes, which need not be text.
  const nb::object message =
      nb::steal(PyUnicode_DecodeUTF8(error.what(), std::strlen(error.what()), "backslashreplace"));
  PyErr_SetObject(type.ptr(), type(message, rest...).ptr());
}

void translate(const std::exception_ptr& thrown, void*) {
  try {
    std::rethrow_exception(thrown);
  } catch (const InputError& error) {
    raise_as("InputError", error);
  } catch (const FrameFault& error) {
    raise_as("InputError", error);
  } catch (const NoResult& error) {
    raise_as("NoResult", error, error.code());
  } catch (const DeviceFault& error) {
    raise_as("DeviceFault", error);
  }
}

DeviceRequest device_named(const std::string& name) {
  try {
    return DeviceRequest::parse(name);
  } catch (const InputError& error) {
    throw InputError("the device '" + name + "' " + error.what());
  }
}

}  // namespace

void check_threads(int threads) {
  if (threads < 0 || threads > 4096) {
    throw InputError("threads must be from 1 to 4096, or 0 for one to each core");
  }
}

void compute(int threads, const std::function<void()>& work) {
  check_threads(threads);
  const nb::gil_scoped_release released;
  ThreadTeam(threads).run(work);
}

void compute_on(const std::string& device, int threads,
                const std::function<void(Accelerator*)>& work) {
  std::optional<Warning> failure;
  compute(threads, [&] {
    Accelerator accelerator(device_named(device));
    accelerator.vet(step_trials());
    work(&accelerator);
    failure = accelerator.warning();
  });
  if (failure) warn(failure->message);
}

void warn(const std::string& message) {
  constexpr int kUsersCall = 2;
  if (!message.empty() &&
      PyErr_WarnFormat(PyExc_RuntimeWarning, kUsersCall, "%s", message.c_str()) != 0) {
    throw nb::python_error();
  }
}

std::function<void(const std::string&, double)> progress_to(nb::handle listener) {
  // The library tells of every frame, and each taking of the GIL may have to wait for it.
  constexpr double kInterval = 0.05;
  struct Last {
    std::string step;
    Stopwatch told;
  };
  return [listener, last = std::make_shared<Last>()](const std::string& step, double done) {
    if (step == last->step && done < 1 && last->told.seconds() < kInterval) return;
    const nb::gil_scoped_acquire held;
    if (PyErr_CheckSignals() != 0) throw nb::python_error();
    if (!listener.is_none()) listener(step, done);
    *last = {step};
  };
}

Views::Views(std::shared_ptr<const void> owner, std::optional<int> cuda) : cuda_(cuda) {
  using Owner = std::shared_ptr<const void>;
  owner_ = nb::capsule(new Owner(std::move(owner)),
                       [](void* held) noexcept { delete static_cast<Owner*>(held); });
}

nb::object Views::make(const void* data, nb::dlpack::dtype type, bool is_read_only,
                       const std::vector<size_t>& shape,
                       const std::vector<int64_t>& strides) const {
  const auto as = [&]<class... Kind>(int device_type) -> nb::object {
    return nb::ndarray<Kind...>(const_cast<void*>(data), shape.size(), shape.data(), owner_,
                                strides.empty() ? nullptr : strides.data(), type, device_type,
                                cuda_.value_or(0))
        .cast();
  };
  // Older consumers of DLPack refuse what is marked as read-only.
  if (cuda_) return as.operator()<nb::array_api>(nb::device::cuda::value);
  return is_read_only ? as.operator()<nb::numpy, nb::ro>(nb::device::cpu::value)
                      : as.operator()<nb::numpy>(nb::device::cpu::value);
}

}  // namespace harker::python

NB_MODULE(_core, core) {
  namespace python = harker::python;
  // Daemon threads and tracebacks rightly hold objects until the very end.
  nanobind::set_leak_warnings(false);
  nanobind::register_exception_translator(python::translate);
  core.attr("version") = harker::version();
  python::bind_jobs(core);
  python::bind_sweeps(core);
  python::bind_density(core);
  python::bind_periodic(core);
}
