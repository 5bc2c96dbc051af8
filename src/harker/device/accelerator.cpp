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
    return Device::open(
        request.backend,
        request.index.value_or(best_gpu(devices, request.local_rank).value_or(otherwise).index));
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

std::optional<DeviceInfo> best_gpu(const std::vector<DeviceInfo>& devices, int local_rank) {
  for (const bool is_integrated : {false, true}) {
    std::vector<DeviceInfo> gpus = devices;
    std::erase_if(gpus, [&](const DeviceInfo& d) {
      return !d.is_gpu || !d.obstacles.empty() || d.shares_memory != is_integrated;
    });
    if (!gpus.empty()) return gpus[local_rank % gpus.size()];
  }
  return std::nullopt;
}

Accelerator::Accelerator(const DeviceRequest& request) {
  if (request.kind == DeviceRequest::Kind::cpu) return;
  if (request.kind == DeviceRequest::Kind::named) {
    device_ = open_named(request);
    is_explicit_ = true;
    return;
  }
  for (const Backend backend : {Backend::cuda, Backend::opencl}) {
    const auto gpu = best_gpu(survey_devices(backend).devices, request.local_rank);
    if (!gpu) continue;
    try {
      device_ = Device::open(backend, gpu->index);
    } catch (const DeviceFault& fault) {
      record(Trouble::failed,
             fmt::format("The device {} failed at the start: {}.", gpu->label(), fault.what()));
    }
    return;
  }
}

void Accelerator::record(Trouble trouble, const std::string& text) {
  const std::scoped_lock lock(mutex_);
  if (trouble <= trouble_) return;
  trouble_ = trouble;
  failure_ = text;
}

void Accelerator::vet(std::span<const KernelTrial> trials) {
  if (!device_ || is_explicit_) return;
  const Device& device = *device_;
  for (const KernelTrial& trial : trials) {
    if (const std::scoped_lock lock(mutex_);
        trouble_ >= Trouble::failed || outcomes_.contains(trial.step)) {
      continue;
    }
    const auto recalled = recall_trial(device, trial);
    const TrialOutcome outcome = recalled ? *recalled : run_trial(device, trial);
    if (outcome.verdict == TrialOutcome::Verdict::failed) {
      record(outcome.lacks_memory ? Trouble::partial : Trouble::failed, outcome.fault);
    }
    if (outcome.verdict == TrialOutcome::Verdict::wrong) {
      record(Trouble::refused,
             fmt::format("The device {} ({}) gives wrong results in the step {}: {}.",
                         device.info().label(), device.info().name, trial.step, outcome.fault));
    }
    const std::scoped_lock lock(mutex_);
    outcomes_[trial.step] = outcome;
  }
}

bool Accelerator::takes(const std::string& step, bool needs_device) const {
  if (!device_ || trouble_ >= Trouble::failed) return false;
  if (is_explicit_) return true;
  const std::scoped_lock lock(mutex_);
  const auto found = outcomes_.find(step);
  return found != outcomes_.end() && found->second.verdict == TrialOutcome::Verdict::right &&
         (needs_device || found->second.is_faster());
}

bool Accelerator::attempt(const std::string& step, const Work& work, bool needs_device) {
  std::string backend_name = "cpu";
  if (device_ && takes(step, needs_device)) {
    const auto record_fault = [&, &info = device_->info()](Trouble trouble,
                                                           const DeviceFault& fault) {
      record(trouble, fmt::format("The device {} failed in the step {}: {}.", info.label(), step,
                                  fault.what()));
    };
    try {
      if (work(*device_)) backend_name = name_of(device_->info().backend);
    } catch (const DeviceFull& fault) {
      record_fault(Trouble::partial, fault);
    } catch (const DeviceFault& fault) {
      record_fault(Trouble::failed, fault);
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
  if (trouble_ == Trouble::none) return std::nullopt;
  if (trouble_ == Trouble::refused) {
    return Warning{
        "device_refused",
        failure() +
            " The CPU did all the work. Please send us what 'harker devices --check' prints."};
  }
  return Warning{
      "device_failed",
      failure() + (trouble_ == Trouble::failed ? " The CPU took over" : " The CPU did that part") +
          ", and nothing was lost."};
}

}  // namespace harker
