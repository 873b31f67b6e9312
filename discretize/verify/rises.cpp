#include <mirrorflow/discretize/verify/rises.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <utility>

namespace mirrorflow {

namespace {

/// The spans of a level cover up to 2^level gaps between inspections. Without noise the shortest tell all.
int span_levels(const Plan& plan, const Entry& entry) {
  if (entry.method->sde().noise().kind == NoiseKind::none) return 1;
  return 1 + static_cast<int>(std::bit_width(std::max<std::size_t>(plan.inspections.size(), 2) - 2));
}

std::size_t span_start(std::size_t end, int level) { return end == 0 ? 0 : (end - 1) >> level << level; }

std::string rise_name(Book book, int level) {
  return entered(book, level == 0 ? "rise" : fmt::format("rise{}", level));
}

std::vector<Rise> all_rises(const Evidence& evidence, const std::string& excuse = "") {
  std::vector<std::pair<std::size_t, int>> spans;  // their ends and levels
  for (std::size_t end = 0; end < evidence.plan.inspections.size(); ++end) {
    for (int level = 0; level < span_levels(evidence.plan, evidence.entry); ++level) {
      if (level == 0 || span_start(end, level) != span_start(end, level - 1)) spans.emplace_back(end, level);
    }
  }
  const double threshold = sampling_threshold(evidence, spans.size());
  std::vector<Rise> rises;
  for (const auto& [end, level] : spans) {
    const Moments& rise = evidence.means().at(end, rise_name(evidence.book, level));
    const double allowed = threshold * rise.standard_error() +
                           evidence.means().at(end, evidence.entered("rounding")).mean +
                           (excuse.empty() ? 0 : evidence.means().at(end, excuse).mean);
    if (rise.count > 0)
      rises.push_back({evidence.time(span_start(end, level)), evidence.time(end), rise.mean, allowed});
  }
  return rises;
}

}  // namespace

void watch_rises(Plan& plan, std::size_t entry, Book book, const std::string& sum,
                 const std::function<double(double)>& log_weight) {
  Entry& target = plan.entries[entry];
  const std::vector<std::string> names = target.inspected_names();
  const Index column = std::ranges::find(names, entered(book, sum)) - names.begin();
  std::vector<double> kept;  // the weight at the inspection before, over the weight
  double before = log_weight(plan.grid.start);
  for (const SavePoint& time : plan.inspections) {
    const double now = log_weight(time.time);
    kept.push_back(std::exp(std::exchange(before, now) - now));
  }
  const auto shortest = [=](const Snapshot& snapshot) -> Lanes {
    const auto now = snapshot.quantities[entry].col(column);
    if (snapshot.save == 0) return 0 * now;
    return now - kept[snapshot.save] * snapshot.previous[entry].col(column);
  };
  target.inspection.derived.push_back({rise_name(book, 0), shortest});
  for (int level = 1; level < span_levels(plan, target); ++level) {
    const auto longer = [=, rises = std::ssize(names)](const Snapshot& snapshot) -> Lanes {
      const auto latest = snapshot.quantities[entry].col(rises);
      if (snapshot.save <= span_start(snapshot.save, level) + 1) return latest;
      return latest + kept[snapshot.save] * snapshot.previous[entry].col(rises + level);
    };
    target.inspection.derived.push_back({rise_name(book, level), longer});
  }
}

std::optional<Rise> first_mean_rise(const Evidence& evidence, const std::string& excuse) {
  const std::vector<Rise> rises = all_rises(evidence, excuse);
  const auto found = std::ranges::find_if(rises, [](const Rise& rise) { return rise.mean > rise.allowed; });
  return found == rises.end() ? std::nullopt : std::optional(*found);
}

double least_rise_caught(const Evidence& evidence) {
  double least = not_a_number;
  for (const Rise& rise : all_rises(evidence)) {
    if (rise.to > rise.from)
      least = std::fmin(least, rise.allowed * evidence.plan.grid.step_size / (rise.to - rise.from));
  }
  return least;
}

}  // namespace mirrorflow
