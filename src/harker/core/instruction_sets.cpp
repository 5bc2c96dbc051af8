#include "harker/core/instruction_sets.h"

#include <hwy/targets.h>

#include <cstdlib>

#include "harker/core/error.h"

namespace harker {

// Highway gives the better sets the lower bits.
void limit_instruction_set() {
  const char* const variable = std::getenv("HARKER_SIMD");
  const std::string name = variable != nullptr ? variable : "";
  if (name.empty()) return;
  if (name != "avx2" && name != "portable") {
    throw InputError("HARKER_SIMD is '" + name + "', and can be avx2 or portable");
  }
  hwy::DisableTargets((name == "avx2" ? HWY_AVX2 : HWY_EMU128) - 1);
}

}  // namespace harker
