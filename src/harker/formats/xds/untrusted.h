#pragma once

#include "harker/experiment/detector.h"
#include "harker/formats/xds/keywords.h"

namespace harker {

/// Masks what TRUSTED_REGION and the UNTRUSTED_ shapes exclude, on a panel of the whole detector.
void mask_untrusted(const XdsKeywords& keys, Panel& panel);

}  // namespace harker
