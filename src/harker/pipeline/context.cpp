#include "harker/pipeline/context.h"

#include <future>

#include "harker/core/parallel.h"
#include "harker/core/task_trace.h"
#include "harker/trials/step_trials.h"

namespace harker {

struct Context::LazyDevice {
  DeviceRequest request;
  std::optional<Device> open;
  std::shared_future<std::unique_ptr<Accelerator>> accelerator;
  std::atomic<bool> is_vetted = false;
};

Context::Context(const Options& options)
    : device_(new LazyDevice{options.device, options.open_device}),
      ranks_(options.ranks),
      progress_(options.progress),
      status_(options.status) {
  if (ranks_ != nullptr) device_->request.local_rank = ranks_->local_rank();
  if (options.device.kind == DeviceRequest::Kind::named) accelerator();
}

Context Context::for_trial() const {
  Context trial = *this;
  trial.log = {};
  return trial;
}

Context Context::for_one_of_many() const {
  Context own = for_trial();
  own.ranks_ = nullptr;
  own.progress_ = {};
  return own;
}

void Context::prepare_device() {
  if (has_opened_device()) return;
  const auto open = [request = device_->request, given = device_->open] {
    return given ? std::make_unique<Accelerator>(*given,
                                                 request.kind != DeviceRequest::Kind::automatic)
                 : std::make_unique<Accelerator>(request);
  };
  device_->accelerator = std::async(std::launch::async | std::launch::deferred, open);
}

Accelerator* Context::accelerator() {
  prepare_device();
  Accelerator* const opened = device_->accelerator.get().get();
  if (!device_->is_vetted.exchange(true)) opened->vet(step_trials());
  return opened;
}

bool Context::has_opened_device() const { return device_->accelerator.valid(); }

bool Context::leave_ranks() const {
  if (ranks_ == nullptr) return true;
  ranks_->leave();
  return ranks_->rank() == 0;
}

TimedStep::TimedStep(Context& context, const std::string& name)
    : log_(context.log), name_(name), parallel_at_start_(seconds_in_parallel()) {
  // The entry is made now, so that the destructor need not allocate when memory has run out.
  log_.time_of(name);
  if (TaskTrace* const trace = TaskTrace::active()) trace->begin_step(name);
  if (!context.progress_) return;
  progress_ = std::bind_front(context.progress_, name);
  progress_(0);
}

TimedStep::~TimedStep() {
  const double seconds = stopwatch_.seconds();
  log_.time_of(name_) +=
      {.seconds = seconds,
       .cpu_seconds = static_cast<double>(std::clock() - cpu_at_start_) / CLOCKS_PER_SEC,
       .serial_seconds = seconds - (seconds_in_parallel() - parallel_at_start_)};
}

}  // namespace harker
