#include "harker/pipeline/background_merge.h"

#include <sched.h>

#include "harker/core/parallel.h"

namespace harker {

void BackgroundMerge::add_idle_time(double seconds) { idle_seconds_ += seconds * thread_count(); }

bool BackgroundMerge::is_due(double amount) const {
  // Even a thread of the lowest priority slows a job whose own threads yield as they wait for work.
  constexpr double kMinGrowth = 1.1, kMinIdleRatio = 5;
  return amount > kMinGrowth * amount_ &&
         (!running_.valid() ||
          running_.wait_for(std::chrono::seconds(0)) == std::future_status::ready) &&
         idle_seconds_ >= kMinIdleRatio * cpu_seconds_;
}

void BackgroundMerge::start(double amount, Work work, std::function<void(const Report&)> take) {
  amount_ = amount;
  idle_seconds_ = 0;
  // Whatever the work throws stays in the future: the job itself reports any fault of the data.
  running_ = std::async(std::launch::async, [this, work = std::move(work), take = std::move(take)] {
#ifdef SCHED_IDLE
    const sched_param lowest{};
    sched_setscheduler(0, SCHED_IDLE, &lowest);
#endif
    const auto check = [this](const std::string&, double) {
      if (is_cancelled_) throw std::runtime_error("cancelled");
    };
    Context context({.device = {DeviceRequest::Kind::cpu}, .progress = check});
    ThreadTeam(1).run([&] { take(work(context)); });
    timespec used{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    cpu_seconds_ = static_cast<double>(used.tv_sec) + 1e-9 * static_cast<double>(used.tv_nsec);
  });
}

}  // namespace harker
