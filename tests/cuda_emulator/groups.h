#pragma once

#include "emulator.h"

namespace harker::emulator {

/// Runs a launch. A group's threads take turns from barrier to barrier, and every other group goes
/// backwards, so that a missing barrier shows.
void run_groups(const Entry& entry, unsigned groups, unsigned lanes, void** arguments);

}  // namespace harker::emulator
