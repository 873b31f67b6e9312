#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/operations.hpp>
#include <mirrorflow/lib/formula/passes/switches.hpp>

#include <algorithm>
#include <cmath>
#include <numbers>
#include <numeric>
#include <unordered_map>

namespace mirrorflow {
namespace {

constexpr std::size_t most_switches = 20'000;
constexpr double most_interval_operations = 2e8;
/// Bounds stay loose where two sides only touch, so a stretch this share of the whole is judged by its ends.
constexpr double shortest_share = 1e-11;
/// They also do where the sides are equal, as in abs(t) > t. A stretch this short is taken to be so
/// throughout.
constexpr double tied_share = 1e-4;

/// NaN at both ends if the formula has no value anywhere in it.
struct Interval {
  double low;
  double high;

  bool contains(double value) const { return low <= value && value <= high; }
  /// Whether it has a point of phase + n period.
  bool meets(double phase, double period) const {
    return phase + std::ceil((low - phase) / period) * period <= high;
  }
};

constexpr Interval anything{-infinity, infinity};

Interval bounds_of(Op op, Interval a, Interval b) {
  using std::numbers::pi;
  if ((op == Op::gate || op == Op::chain) && a.low == 0 && a.high == 0) return {0, 0};
  if (op == Op::gate && a.low == 0) return {std::fmin(0, b.low), std::fmax(0, b.high)};
  if (std::isnan(a.low) || std::isnan(b.low)) return {not_a_number, not_a_number};
  const bool has_pole = (op == Op::divide && b.contains(0)) || (op == Op::tan && a.meets(pi / 2, pi));
  if (has_pole && (a.low < a.high || b.low < b.high)) return anything;

  // Each operation is monotone in each argument, but for the turning points below.
  const auto value = operation(op).value;
  std::array<double, 6> seen{value(a.low, b.low), value(a.low, b.high), value(a.high, b.low),
                             value(a.high, b.high)};
  seen[4] = seen[5] = seen[0];
  if ((op == Op::abs || op == Op::cosh || op == Op::power) && a.contains(0)) seen[4] = value(0, b.low);
  if (op == Op::sin || op == Op::cos) {
    const double top = op == Op::sin ? pi / 2 : 0;
    if (a.meets(top, 2 * pi)) seen[4] = 1;
    if (a.meets(top + pi, 2 * pi)) seen[5] = -1;
  }
  const auto undefined = std::ranges::count_if(seen, [](double end) { return std::isnan(end); });
  if (undefined == 0) return {std::ranges::min(seen), std::ranges::max(seen)};
  const bool spans_domain = a.low < 0 && a.high > 0;
  return undefined == std::ssize(seen) && !spans_domain ? Interval{not_a_number, not_a_number} : anything;
}

/// One comparison, as a list of operations with each after its arguments.
class SwitchFinder {
 public:
  SwitchFinder(const Node& comparison, double shortest, std::vector<Switch>& found)
      : shortest_(shortest), found_(found) {
    list(comparison);
    values_.resize(parts_.size());
  }

  void search(double low, double high) {
    const double middle = std::midpoint(low, high);
    const bool is_short = high - low < tied_share / shortest_share * shortest_;
    const Interval answer = over(low, high, is_short ? ties_at({low, middle, high}) : std::vector<bool>());
    if (!(answer.low < answer.high)) return;
    if (high - low > shortest_ && low < middle && middle < high) {
      search(low, middle);
      return search(middle, high);
    }
    const bool at_first = holds(low);
    if (holds(high) == at_first) return;
    while (std::nextafter(low, infinity) < high) {
      const double between = std::midpoint(low, high);
      (holds(between) == at_first ? low : high) = between;
    }
    const double margin = 4 * epsilon * std::abs(low);
    found_.push_back({low - margin, high + margin});
  }

 private:
  struct Part {
    const Node* node;
    std::size_t first;
    std::size_t last;
  };

  std::size_t list(const Node& node) {
    if (const auto known = places_.find(&node); known != places_.end()) return known->second;
    const bool is_leaf = node.arguments.empty();
    const Part part{&node, is_leaf ? 0 : list(*node.arguments.front()),
                    is_leaf ? 0 : list(*node.arguments.back())};
    parts_.push_back(part);
    return places_[&node] = parts_.size() - 1;
  }

  Interval over(double low, double high, const std::vector<bool>& tied = {}) {
    operations_ += static_cast<double>(parts_.size());
    if (operations_ > most_interval_operations || found_.size() > most_switches)
      refuse("a condition changes too often to follow: the limit is {} times in a run", most_switches);
    for (std::size_t k = 0; k < parts_.size(); ++k) {
      const auto& [node, first, last] = parts_[k];
      if (node->arguments.empty()) {
        values_[k] = node->op == Op::variable ? Interval{low, high} : Interval{node->value, node->value};
      } else if (!tied.empty() && tied[k]) {
        values_[k] = {0, 0};
      } else {
        values_[k] = bounds_of(node->op, values_[first], values_[last]);
        if (node->op == Op::multiply && first == last && values_[k].low < 0) values_[k].low = 0;
      }
    }
    return values_.back();
  }

  bool holds(double at) { return over(at, at).low == 1; }

  /// For each part, whether it is a comparison whose sides are equal at all these points.
  std::vector<bool> ties_at(std::initializer_list<double> points) {
    std::vector<bool> tied(parts_.size(), true);
    for (const double at : points) {
      over(at, at);
      for (std::size_t k = 0; k < parts_.size(); ++k) {
        const auto& [node, first, last] = parts_[k];
        tied[k] = tied[k] && node->op == Op::below && values_[first].low == values_[last].low;
      }
    }
    return tied;
  }

  double shortest_;
  std::vector<Switch>& found_;
  std::vector<Part> parts_;
  std::unordered_map<const Node*, std::size_t> places_;
  std::vector<Interval> values_;
  double operations_ = 0;
};

}  // namespace

std::vector<Switch> switches_of(std::span<const Expression> formulas, Variable variable, double low,
                                double high) {
  const auto is_foreign = [&](const Node& part) {
    return part.components > 0 || part.op == Op::call ||
           (part.op == Op::variable && part.variable != variable);
  };
  std::vector<Switch> found;
  has_part(formulas, [&](const Node& part) {
    if (part.op == Op::below && !has_part(part.arguments, is_foreign))
      SwitchFinder(part, shortest_share * (high - low), found).search(low, high);
    return false;
  });
  std::ranges::sort(found, {}, &Switch::before);
  return found;
}

bool has_condition_on(std::span<const Expression> formulas, const std::function<bool(Variable)>& wanted) {
  return has_part(formulas, [&](const Node& part) {
    return part.op == Op::below && (reads(part.arguments[0], wanted) || reads(part.arguments[1], wanted));
  });
}

}  // namespace mirrorflow
