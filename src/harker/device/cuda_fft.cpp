#include "harker/device/cuda_api.h"

#if __has_include(<cufft.h>)

#include <cufft.h>

namespace harker {
namespace {

struct CuFftApi {
  SharedLibrary library{"libcufft.so.12", "libcufft.so.11", "libcufft.so"};
  HARKER_SYMBOL(cufftDestroy);
  HARKER_SYMBOL(cufftExecC2R);
  HARKER_SYMBOL(cufftExecD2Z);
  HARKER_SYMBOL(cufftExecR2C);
  HARKER_SYMBOL(cufftExecZ2D);
  HARKER_SYMBOL(cufftPlanMany);
  HARKER_SYMBOL(cufftSetStream);
};

const CuFftApi& cufft() {
  static const CuFftApi api;
  return api;
}

class CuFftPlan : public FftPlan {
 public:
  CuFftPlan(CUcontext context, const FftShape& shape, bool is_double)
      : context_(context), is_double_(is_double) {
    const CurrentContext current(context_);
    std::array sides{shape.z, shape.y, shape.x};
    const int rank = shape.is_batch ? 1 : 3;
    for (const cufftType type :
         is_double ? std::array{CUFFT_D2Z, CUFFT_Z2D} : std::array{CUFFT_R2C, CUFFT_C2R}) {
      cufftHandle plan = 0;
      // cuFFT's default in-place layout has the padded rows that DeviceFft promises.
      if (cufft().cufftPlanMany(&plan, rank, &sides.at(3 - rank), nullptr, 1, 0, nullptr, 1, 0,
                                type, shape.is_batch ? static_cast<int>(shape.rows()) : 1) !=
          CUFFT_SUCCESS) {
        return;
      }
      plans_.push_back(plan);
    }
  }
  CuFftPlan(const CuFftPlan&) = delete;
  CuFftPlan& operator=(const CuFftPlan&) = delete;
  ~CuFftPlan() override {
    const CurrentContext current(context_);
    for (const cufftHandle plan : plans_) cufft().cufftDestroy(plan);
  }

  bool is_ready() const { return plans_.size() == 2; }
  void run(void* queue, void* memory, bool forward) override {
    const CurrentContext current(context_);
    const cufftHandle plan = plans_[forward ? 0 : 1];
    check(cufft().cufftSetStream(plan, static_cast<CUstream>(queue)));
    const auto in_place =
        [&]<class From, class To>(cufftResult (*execute)(cufftHandle, From*, To*)) {
          check(execute(plan, static_cast<From*>(memory), static_cast<To*>(memory)));
        };
    if (is_double_) {
      forward ? in_place(cufft().cufftExecD2Z) : in_place(cufft().cufftExecZ2D);
    } else {
      forward ? in_place(cufft().cufftExecR2C) : in_place(cufft().cufftExecC2R);
    }
  }

 private:
  static void check(cufftResult result) {
    if (result == CUFFT_SUCCESS) return;
    throw DeviceFault("a transform failed (cuFFT error " + std::to_string(result) + ")");
  }

  CUcontext context_;
  bool is_double_;
  std::vector<cufftHandle> plans_;
};

}  // namespace

std::unique_ptr<FftPlan> plan_cufft(CUcontext context, const FftShape& shape, bool is_double) {
  if (!cufft().library.fault().empty()) return nullptr;
  auto plan = std::make_unique<CuFftPlan>(context, shape, is_double);
  return plan->is_ready() ? std::move(plan) : nullptr;
}

}  // namespace harker

#else

std::unique_ptr<harker::FftPlan> harker::plan_cufft(CUcontext, const FftShape&, bool) {
  return nullptr;
}

#endif
