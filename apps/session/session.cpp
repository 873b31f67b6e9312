#include <mirrorflow/apps/session/session.hpp>
#include <mirrorflow/lib/error.hpp>

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstring>
#include <utility>

namespace mirrorflow {

namespace {

constexpr auto checkpoint_interval = std::chrono::seconds(2);
/// A checkpoint waits this many times as long as the last one took, which keeps their cost under 2%.
constexpr int checkpoint_patience = 60;
constexpr auto worth_keeping = std::chrono::milliseconds(100);

std::atomic<int> caught_signal = 0;

/// While a stage runs, a signal waits for the end of the round. At other times it ends the process at once.
class SignalGuard {
 public:
  SignalGuard() : interrupt_(std::signal(SIGINT, remember)), terminate_(std::signal(SIGTERM, remember)) {}
  SignalGuard(const SignalGuard&) = delete;
  SignalGuard& operator=(const SignalGuard&) = delete;
  ~SignalGuard() {
    std::signal(SIGINT, interrupt_);
    std::signal(SIGTERM, terminate_);
  }

 private:
  /// If one step is so long that the round does not end, the alarm does, and the last checkpoint stands.
  static void remember(int signal) {
    caught_signal = signal;
    std::signal(
        SIGALRM, signal == SIGINT ? +[](int) { _exit(128 + SIGINT); } : +[](int) { _exit(128 + SIGTERM); });
    ualarm(800'000, 0);
  }

  void (*interrupt_)(int);
  void (*terminate_)(int);
};

}  // namespace

Session::Session(Cluster& cluster, ProgressBar& progress, CheckpointFile file, bool resume)
    : cluster_(cluster),
      progress_(progress),
      file_(std::move(file)),
      next_save_(Clock::now() + checkpoint_interval) {
  const std::string& own = file_.fingerprint;
  if (cluster_.broadcast(own) != own)
    refuse("rank {} read another experiment or other data than rank 0", cluster_.rank());
  if (!resume) return;
  const std::string bytes = cluster_.broadcast(cluster_.rank() == 0 ? file_.read().value_or("") : "");
  if (!bytes.empty()) checkpoint_ = from_bytes<Checkpoint>(bytes);
}

Results Session::run(const Plan& plan, const std::string& stage) {
  const std::size_t number = next_stage_++;
  if (checkpoint_.finished.contains(number))
    return {plan.saves, plan.paths, from_bytes<std::vector<MethodResults>>(checkpoint_.finished[number])};
  Ensemble ensemble(plan, cluster_.rank(), cluster_.size());
  const bool resumed = checkpoint_.position && checkpoint_.stage == number;
  if (resumed) ensemble.resume(*std::exchange(checkpoint_.position, std::nullopt));
  const Clock::time_point start = Clock::now();
  {
    const SignalGuard guard;
    while (!ensemble.done()) {
      const Orders orders = exchange(ensemble, ensemble.run_round());
      // A checkpoint that is further on than this stage stays as it is.
      if (orders.save && !checkpoint_.position) save(ensemble, number);
      if (orders.signal != 0) throw Interrupted{orders.signal};
      progress_.show(stage, ensemble.progress());
    }
  }
  Results results = cluster_.rank() == 0 ? ensemble.finish() : Results{plan.saves, plan.paths, {}};
  const bool keep = resumed || Clock::now() - start > worth_keeping;
  if (cluster_.size() > 1) {
    // Every rank gets the results, so that all choose the same next stage.
    const std::string bytes = cluster_.broadcast(cluster_.rank() == 0 ? to_bytes(results.methods) : "");
    if (cluster_.rank() > 0) results.methods = from_bytes<std::vector<MethodResults>>(bytes);
  }
  if (keep && cluster_.rank() == 0) checkpoint_.finished[number] = to_bytes(results.methods);
  return results;
}

Session::Orders Session::exchange(Ensemble& ensemble, std::vector<TileRun> ended) {
  Orders orders{.signal = caught_signal.exchange(0)};
  if (cluster_.size() > 1) {
    std::vector<std::string> messages = cluster_.gather(
        to_bytes(cluster_.rank() == 0 ? std::vector<TileRun>{} : ended) + static_cast<char>(orders.signal));
    for (const std::string& message : messages) {
      orders.signal = std::max<int>(orders.signal, message.back());
      ensemble.merge(from_bytes<std::vector<TileRun>>(message));
    }
  }
  if (cluster_.rank() == 0) ensemble.merge(std::move(ended));
  orders.merged_tiles = ensemble.merged_tiles();
  orders.save = orders.signal != 0 || (Clock::now() > next_save_ && !ensemble.done());
  std::string bytes(sizeof orders, '\0');
  std::memcpy(bytes.data(), &orders, sizeof orders);
  std::memcpy(&orders, cluster_.broadcast(std::move(bytes)).data(), sizeof orders);
  ensemble.follow(orders.merged_tiles);
  return orders;
}

void Session::save(const Ensemble& ensemble, std::size_t stage) {
  alarm(0);
  const Clock::time_point start = Clock::now();
  Ensemble::Position position = ensemble.position();
  for (const std::string& message :
       cluster_.gather(to_bytes(cluster_.rank() == 0 ? std::vector<TileRun>{} : position.tiles))) {
    std::ranges::move(from_bytes<std::vector<TileRun>>(message), std::back_inserter(position.tiles));
  }
  if (cluster_.rank() == 0)
    file_.write(to_bytes(Checkpoint{checkpoint_.finished, stage, std::move(position)}));
  next_save_ = Clock::now() +
               std::max<Clock::duration>(checkpoint_interval, checkpoint_patience * (Clock::now() - start));
}

void Session::keep_finished() {
  if (cluster_.rank() == 0 && !checkpoint_.finished.empty())
    file_.write(to_bytes(Checkpoint{checkpoint_.finished, 0, std::nullopt}));
}

}  // namespace mirrorflow
