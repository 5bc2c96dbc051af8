#include "harker/device/accelerator.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>

namespace harker {
namespace {

Device open_named(const DeviceRequest& request) {
  const std::vector<DeviceInfo> devices = survey_devices(request.backend).devices;
  const auto usable =
      std::ranges::find_if(devices, [](const DeviceInfo& d) { return d.obstacles.empty(); });
  const DeviceInfo otherwise = usable != devices.end() ? *usable : DeviceInfo();
  try {
    return Device::open(request.backend,
                        request.index.value_or(best_gpu(devices).value_or(otherwise).index));
  } catch (const DeviceFault& fault) {
    throw InputError(fmt::format("the device {} cannot be had: {}. See 'harker devices'",
                                 request.text(), fault.what()));
  }
}

}  // namespace

DeviceRequest DeviceRequest::parse(std::string_view text) {
  std::string name(text.substr(0, text.find(':')));
  std::ranges::transform(name, name.begin(), [](unsigned char c) { return std::tolower(c); });
  const bool has_index = name.size() < text.size();
  if (name == "auto" && !has_index) return {};
  if (name == "cpu" && !has_index) return {Kind::cpu};
  for (const Backend backend : {Backend::cuda, Backend::opencl}) {
    if (name != name_of(backend)) continue;
    if (!has_index) return {Kind::named, backend};
    int index = -1;
    const char* end = text.data() + text.size();
    if (std::from_chars(text.data() + name.size() + 1, end, index).ptr == end && index >= 0) {
      return {Kind::named, backend, index};
    }
  }
  throw InputError("must be auto, cpu, cuda, opencl, or one with its number, such as cuda:1");
}

std::string DeviceRequest::text() const {
  if (kind != Kind::named) return kind == Kind::cpu ? "cpu" : "auto";
  return index ? fmt::format("{}:{}", name_of(backend), *index) : name_of(backend);
}

std::optional<DeviceInfo> best_gpu(const std::vector<DeviceInfo>& devices) {
  std::optional<DeviceInfo> best;
  for (const DeviceInfo& device : devices) {
    if (!device.is_gpu || !device.obstacles.empty()) continue;
    if (!best || (best->shares_memory && !device.shares_memory)) best = device;
  }
  return best;
}

Accelerator::Accelerator(const DeviceRequest& request) {
  if (request.kind == DeviceRequest::Kind::cpu) return;
  if (request.kind == DeviceRequest::Kind::named) {
    device_ = open_named(request);
    is_explicit_ = true;
    return;
  }
  for (const Backend backend : {Backend::cuda, Backend::opencl}) {
    const auto gpu = best_gpu(survey_devices(backend).devices);
    if (!gpu) continue;
    try {
      device_ = Device::open(backend, gpu->index);
    } catch (const DeviceFault& fault) {
      record_failure(gpu->label(), "at the start", fault);
    }
    return;
  }
}

void Accelerator::record_failure(const std::string& label, const std::string& when,
                                 const DeviceFault& fault) {
  const std::scoped_lock lock(mutex_);
  if (has_failed_.exchange(true)) return;
  failure_ = fmt::format("The device {} failed {}: {}.", label, when, fault.what());
}

bool Accelerator::attempt(const std::string& step, const Work& work) {
  std::string backend_name = "cpu";
  if (device_ && !has_failed_) {
    try {
      if (work(*device_)) backend_name = name_of(device_->info().backend);
    } catch (const DeviceFault& fault) {
      record_failure(device_->info().label(), "in the step " + step, fault);
    }
  }
  const std::scoped_lock lock(mutex_);
  if (const auto entry = places_.try_emplace(step, backend_name).first; backend_name == "cpu") {
    entry->second = backend_name;
  }
  return backend_name != "cpu";
}

std::map<std::string, std::string> Accelerator::places() const {
  const std::scoped_lock lock(mutex_);
  return places_;
}

std::string Accelerator::failure() const {
  const std::scoped_lock lock(mutex_);
  return failure_;
}

std::optional<Warning> Accelerator::warning() const {
  if (!has_failed_) return std::nullopt;
  return Warning{"device_failed", failure() + " The CPU took over, and nothing was lost."};
}

}  // namespace harker
