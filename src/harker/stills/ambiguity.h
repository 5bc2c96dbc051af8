#pragma once

#include "harker/symmetry/ambiguity.h"
