#include "emulator.h"

#include <ucontext.h>

#include <array>
#include <cstdio>
#include <cstdlib>
#include <vector>

namespace harker::emulator {
namespace {

struct Fibre {
  ucontext_t context;
  bool is_finished;
  std::array<char, 1 << 16> stack;
};

struct Launch {
  const Entry* entry;
  void** arguments;
  Fibre* current;
  ucontext_t scheduler;
} launch;

[[noreturn]] void diverge() {
  std::fputs("only some threads of a group reached a barrier\n", stderr);
  std::abort();
}

void yield() { swapcontext(&launch.current->context, &launch.scheduler); }

void fibre_body() {
  launch.entry->run(launch.arguments);
  launch.current->is_finished = true;
}

void start(Fibre& fibre) {
  getcontext(&fibre.context);
  fibre.context.uc_stack = {fibre.stack.data(), 0, fibre.stack.size()};
  fibre.context.uc_link = &launch.scheduler;
  fibre.is_finished = false;
  makecontext(&fibre.context, fibre_body, 0);
}

void run_group(Thread& thread) {
  static std::vector<Fibre> fibres(256);
  const unsigned group_size = thread.group_size.x;
  const auto enter = [&](unsigned turn) {
    thread.local_id.x = thread.group.x % 2 == 0 ? turn : group_size - 1 - turn;
  };
  const auto resume = [&](unsigned turn) {
    enter(turn);
    launch.current = &fibres.at(turn);
    swapcontext(&launch.scheduler, &launch.current->context);
    return fibres[turn].is_finished;
  };
  thread.barrier = yield;
  start(fibres[0]);
  if (resume(0)) {
    // There is no barrier, and so no need of more fibres.
    thread.barrier = diverge;
    for (unsigned turn = 1; turn < group_size; ++turn) {
      enter(turn);
      launch.entry->run(launch.arguments);
    }
    return;
  }
  for (unsigned turn = 1; turn < group_size; ++turn) start(fibres.at(turn));
  for (bool is_finished = false;; is_finished = resume(0)) {
    for (unsigned turn = 1; turn < group_size; ++turn) {
      if (resume(turn) != is_finished) diverge();
    }
    if (is_finished) return;
  }
}

}  // namespace

void run_groups(const Entry& entry, unsigned groups, unsigned group_size, void** arguments) {
  launch.entry = &entry;
  launch.arguments = arguments;
  entry.thread->group_size.x = group_size;
  for (unsigned group = 0; group < groups; ++group) {
    entry.thread->group.x = group;
    run_group(*entry.thread);
  }
}

}  // namespace harker::emulator
