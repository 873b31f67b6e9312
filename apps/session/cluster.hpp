#pragma once

#include <string>
#include <vector>

namespace mirrorflow {

/// Whether mpirun or srun started this process as one of several, with the means to reach the others by MPI.
bool started_as_one_of_many();

/// The processes that share a run. This base is the usual case of one.
class Cluster {
 public:
  virtual ~Cluster() = default;

  virtual int rank() const { return 0; }
  virtual int size() const { return 1; }
  /// On rank 0, the bytes of each rank in order; elsewhere nothing.
  virtual std::vector<std::string> gather(std::string bytes) { return {std::move(bytes)}; }
  /// The bytes of rank 0, on every rank.
  virtual std::string broadcast(std::string bytes) { return bytes; }
  /// Ends the other ranks after an error on this one.
  virtual void abort(int /*status*/) {}
  /// How many threads suit this rank; 0 for one on each core.
  virtual int threads() const { return 0; }
};

/// Refuses if a launcher started several copies of the program and they have not found one another, so that
/// each would do the whole job.
void check_all_joined(const Cluster& cluster);

}  // namespace mirrorflow
