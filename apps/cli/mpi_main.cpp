#include <mirrorflow/apps/session/commands.hpp>
#include <mirrorflow/lib/system/limits.hpp>
#include <mirrorflow/lib/system/parallel.hpp>

#include <mpi.h>

#include <algorithm>
#include <cstdint>
#include <thread>

namespace {

class MpiCluster final : public mirrorflow::Cluster {
 public:
  MpiCluster() {
    int provided = 0;
    MPI_Init_thread(nullptr, nullptr, MPI_THREAD_SERIALIZED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank_);
    MPI_Comm_size(MPI_COMM_WORLD, &size_);
    MPI_Comm machine = MPI_COMM_NULL;
    MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    MPI_Comm_size(machine, &neighbours_);
    MPI_Comm_free(&machine);
  }
  MpiCluster(const MpiCluster&) = delete;
  MpiCluster& operator=(const MpiCluster&) = delete;
  ~MpiCluster() override { MPI_Finalize(); }

  int rank() const override { return rank_; }
  int size() const override { return size_; }
  void abort(int status) override {
    if (size_ > 1) MPI_Abort(MPI_COMM_WORLD, status);
  }

  /// The ranks of one machine share its cores, or those that their cgroup allows.
  int threads() const override {
    const double cores =
        std::min<double>(std::thread::hardware_concurrency(), mirrorflow::own_cgroup_limits().cores);
    return std::clamp(static_cast<int>(cores) / neighbours_, 1, mirrorflow::thread_count());
  }

  std::vector<std::string> gather(std::string bytes) override {
    if (rank_ > 0) {
      transfer(bytes, [](void* data, int count) { MPI_Send(data, count, MPI_BYTE, 0, 0, MPI_COMM_WORLD); });
      return {};
    }
    std::vector<std::string> all(size_);
    all[0] = std::move(bytes);
    for (int source = 1; source < size_; ++source) {
      transfer(all[source], [source](void* data, int count) {
        MPI_Recv(data, count, MPI_BYTE, source, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
      });
    }
    return all;
  }

  std::string broadcast(std::string bytes) override {
    transfer(bytes, [](void* data, int count) { MPI_Bcast(data, count, MPI_BYTE, 0, MPI_COMM_WORLD); });
    return bytes;
  }

 private:
  /// The length, then the bytes in pieces that an int can count.
  template <class Move>
  static void transfer(std::string& bytes, Move move) {
    constexpr std::uint64_t piece = 1 << 30;
    std::uint64_t length = bytes.size();
    move(&length, sizeof length);
    bytes.resize(length);
    for (std::uint64_t first = 0; first < length; first += piece)
      move(bytes.data() + first, static_cast<int>(std::min(piece, length - first)));
  }

  int rank_ = 0;
  int size_ = 1;
  int neighbours_ = 1;
};

}  // namespace

int main(int count, char** arguments) {
  MpiCluster cluster;
  return mirrorflow::run_command_line(count, arguments, cluster);
}
