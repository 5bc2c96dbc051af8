// The CUDA back end of a build without the toolkit.
#include "harker/device/driver.h"

namespace harker {

BackendEntry cuda_entry() {
  static constexpr const char* kReason =
      "this program was built without the CUDA toolkit (an NVIDIA GPU also runs OpenCL)";
  const auto refuse = [](auto) -> std::shared_ptr<Driver> { throw DeviceFault(kReason); };
  return {[] { return DeviceSurvey{{}, {kReason}}; }, refuse, refuse};
}

}  // namespace harker
