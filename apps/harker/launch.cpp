#include "launch.h"

#include <cstdlib>

#include "harker/core/error.h"
#include "harker/formats/bytes/text.h"

#ifdef HARKER_HAS_MPI
#include <mpi.h>

#include <chrono>
#include <thread>
#endif

namespace harker::cli {
namespace {

// NOLINTBEGIN(concurrency-mt-unsafe): no thread has started yet
bool is_one_of_several() {
  const auto exceeds_one = [](const char* name) {
    const char* const value = std::getenv(name);
    return value != nullptr && parse_number(value).value_or(0) > 1;
  };
  return exceeds_one("OMPI_COMM_WORLD_SIZE") || exceeds_one("PMI_SIZE") ||
         (std::getenv("PMIX_RANK") != nullptr && exceeds_one("SLURM_STEP_NUM_TASKS"));
}
// NOLINTEND(concurrency-mt-unsafe)

#ifdef HARKER_HAS_MPI

class MpiRanks : public Ranks {
 public:
  MpiRanks() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &count_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, rank_, MPI_INFO_NULL, &machine);
    MPI_Comm_rank(machine, &local_rank_);
    MPI_Comm_free(&machine);
  }
  MpiRanks(const MpiRanks&) = delete;
  MpiRanks& operator=(const MpiRanks&) = delete;
  ~MpiRanks() override {
    if (!has_left_) MPI_Abort(MPI_COMM_WORLD, 2);
  }

  int rank() const override { return rank_; }
  int local_rank() const override { return local_rank_; }
  int count() const override { return count_; }

  void broadcast(Bytes& bytes) override {
    if (rank_ != 0) bytes = receive_from(0);
    for (int other = 1; rank_ == 0 && other < count_; ++other) send(bytes, other);
  }
  void send_to_leader(const Bytes& bytes) override {
    receive(0);
    send(bytes, 0);
  }

  Bytes receive_from(int rank) override {
    // The leader asks for each message, so that none piles up there before its turn.
    if (rank_ == 0) send({}, rank);
    return receive(rank);
  }

  void leave() override {
    if (!std::exchange(has_left_, true)) MPI_Finalize();
  }

 private:
  static void send(const Bytes& bytes, int to) {
    MPI_Send(bytes.data(), static_cast<int>(bytes.size()), MPI_BYTE, to, 0, MPI_COMM_WORLD);
  }

  // MPI's own waiting spins, on a core that another process of this machine could use.
  static Bytes receive(int from) {
    MPI_Status status{};
    for (int has_come = 0, tries = 0; has_come == 0; ++tries) {
      if (tries > 1000) std::this_thread::sleep_for(std::chrono::microseconds(200));
      MPI_Iprobe(from, 0, MPI_COMM_WORLD, &has_come, &status);
      tries = std::min(tries, 1000);
    }
    int size = 0;
    MPI_Get_count(&status, MPI_BYTE, &size);
    Bytes bytes(size);
    MPI_Recv(bytes.data(), size, MPI_BYTE, from, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    return bytes;
  }

  int rank_ = 0, local_rank_ = 0, count_ = 1;
  bool has_left_ = false;
};

#endif

}  // namespace

std::unique_ptr<Ranks> join_ranks() {
  if (!is_one_of_several()) return nullptr;
#ifdef HARKER_HAS_MPI
  return std::make_unique<MpiRanks>();
#else
  throw InputError("this program was built without MPI, so it cannot run as several processes");
#endif
}

}  // namespace harker::cli
