#include <mirrorflow/lib/system/parallel.hpp>
#include <mirrorflow/sde/ensemble.hpp>

#include <algorithm>
#include <atomic>

namespace mirrorflow {

namespace {

const Plan& checked(const Plan& plan) {
  plan.check();
  return plan;
}

}  // namespace

Ensemble::Ensemble(const Plan& plan, Index share, Index shares)
    : layout_(checked(plan)),
      tile_count_(plan.tile_count()),
      open_tiles_(plan.open_tiles()),
      shares_(shares),
      next_tile_(share) {
  results_.methods.resize(plan.entries.size());
}

std::vector<TileRun> Ensemble::run_round() {
  const auto threads = static_cast<std::size_t>(thread_count());
  for (; next_tile_ < std::min(tile_count_, merged_tiles_ + open_tiles_ * shares_); next_tile_ += shares_) {
    auto earlier = resumed_.extract(next_tile_);
    running_.push_back(earlier ? std::move(earlier.mapped()) : TileRun(next_tile_));
  }

  const Clock::time_point deadline = Clock::now() + std::chrono::milliseconds(100);
  std::atomic<std::size_t> next = 0;
  parallel_for(std::min(threads, running_.size()), [&](std::size_t) {
    // In order, so that few tiles are under way at once.
    for (std::size_t i = next++; i < running_.size(); i = next++) {
      running_[i].advance(layout_, deadline);
      if (Clock::now() > deadline) break;
    }
  });

  const auto ended =
      std::ranges::stable_partition(running_, [](const TileRun& tile) { return !tile.done(); });
  std::vector<TileRun> tiles(std::make_move_iterator(ended.begin()), std::make_move_iterator(ended.end()));
  running_.erase(ended.begin(), ended.end());
  return tiles;
}

void Ensemble::merge(std::vector<TileRun> ended) {
  for (TileRun& tile : ended) waiting_[tile.number()] = std::move(tile);
  for (; !waiting_.empty() && waiting_.begin()->first == merged_tiles_; ++merged_tiles_) {
    merge_next(waiting_.begin()->second.results());
    waiting_.erase(waiting_.begin());
  }
}

void Ensemble::merge_next(std::vector<MethodResults>& tile) {
  for (std::size_t m = 0; m < tile.size(); ++m) {
    MethodResults& total = results_.methods[m];
    MethodResults& part = tile[m];
    if (merged_tiles_ == 0) {
      total = std::move(part);
      total.samples.conservativeResizeLike(
          Matrix::Zero(layout_.parts[m].sampled_paths, total.samples.cols()));
      continue;
    }
    total.merge(part);
    total.inspected.merge(part.inspected);
    if (part.samples.rows() > 0)
      total.samples.middleRows(merged_tiles_ * layout_.width, part.samples.rows()) = part.samples;
    std::ranges::move(part.kept, std::back_inserter(total.kept));
    std::ranges::move(part.ends, std::back_inserter(total.ends));
    for (const auto& [kind, incident] : part.incidents) total.incidents[kind].merge(incident);
    total.seconds += part.seconds;
    total.largest_residual = std::max(total.largest_residual, part.largest_residual);
    total.gradient_calls += part.gradient_calls;
  }
}

Ensemble::Position Ensemble::position() const {
  Position now{merged_tiles_, results_.methods, running_};
  for (const auto* tiles : {&waiting_, &resumed_}) {
    for (const auto& entry : *tiles) now.tiles.push_back(entry.second);
  }
  return now;
}

void Ensemble::resume(Position position) {
  merged_tiles_ = position.merged_tiles;
  results_.methods = std::move(position.merged);
  for (TileRun& tile : position.tiles) {
    if (tile.number() % shares_ == next_tile_) resumed_[tile.number()] = std::move(tile);
  }
  next_tile_ += (merged_tiles_ - next_tile_ + shares_ - 1) / shares_ * shares_;
}

double Ensemble::progress() const {
  auto tiles = static_cast<double>(merged_tiles_ + std::ssize(waiting_));
  for (const TileRun& tile : running_) tiles += tile.progress(layout_) * static_cast<double>(shares_);
  return std::min(1.0, tiles / static_cast<double>(tile_count_));
}

Results Ensemble::finish() {
  const Plan& plan = layout_.plan;
  results_.saves = plan.saves;
  results_.paths = plan.paths;
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    MethodResults& results = results_.methods[m];
    results.name = plan.entries[m].name;
    results.state_names = layout_.parts[m].outputs.state;
    results.quantity_names = layout_.parts[m].quantity_names;
    results.users_names = results.inspected.users_names = layout_.parts[m].outputs.users_names;
    results.inspected.quantity_names = layout_.parts[m].inspected_names;
    results.gradient_calls /= static_cast<double>(plan.paths);
    if (plan.entries[m].method->sde().noise().kind != NoiseKind::none) {
      for (Moments& moments : results.moments) {
        if (moments.count == 1) moments.squares = not_a_number;
      }
    }
    if (layout_.parts[m].sampled_paths == 0) continue;
    results.bands.resize(results.moments.size());
    const std::size_t count = results.quantity_names.size();
    const auto rows = static_cast<std::size_t>(results.samples.rows());
    parallel_for(count, [&](std::size_t q) {
      if (is_hidden(results.quantity_names[q])) return;
      for (std::size_t k = q; k < results.bands.size(); k += count)
        results.bands[k] = band_quantiles({results.samples.data() + k * rows, rows});
    });
    results.samples = Matrix();
  }
  return std::move(results_);
}

Results run(const Plan& plan) {
  Ensemble ensemble(plan);
  while (!ensemble.done()) ensemble.merge(ensemble.run_round());
  return ensemble.finish();
}

}  // namespace mirrorflow
