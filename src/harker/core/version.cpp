#include "harker/core/version.h"

#include <fmt/core.h>
#include <hwy/targets.h>

namespace harker {

const char* version() { return HARKER_VERSION; }

std::string back_end_list() {
  std::string text = "cpu    ";
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    text.append(" ").append(hwy::TargetName(target));
  }
  text += " (the first is used)\nopencl  1.2";
#ifdef HARKER_HAS_VKFFT
  text += ", with VkFFT";
#endif
#ifdef HARKER_CUDA_ARCH
  return text + fmt::format("\ncuda    compute capability {} and later", HARKER_CUDA_ARCH / 10.0);
#else
  return text + "\ncuda    not in this build";
#endif
}

}  // namespace harker
