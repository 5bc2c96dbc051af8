#pragma once

#include "harker/formats/reflections/merged_cif.h"
#include "harker/formats/reflections/shelx_writer.h"
#include "harker/formats/reflections/xds_ascii_writer.h"
