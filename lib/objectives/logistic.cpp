#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/objectives/logistic.hpp>
#include <mirrorflow/lib/tile/exp_log.hpp>

#include <set>

namespace mirrorflow {

/// A loss is max(miss, 0) + log(1 + exp(-|miss|)). The logarithms add up to that of a product, which is
/// carried less 1 so that small losses keep their digits.
Lanes Logistic::total_loss(TileIn targets, TileIn margins) const {
  Scratch odds(margins);
  map_elements(odds, [](auto margin) { return exponential(at_most(margin, -margin)); }, margins);
  const auto update = [](auto& totals, auto margin, auto label, auto small) {
    totals[0] += at_least(-label * margin, decltype(margin){});
    totals[1] = totals[1] * (1 + small) + small;
  };
  auto [misses, product] = fold_components<2>({}, update, margins, targets, odds);
  map_elements(product, [](auto excess) { return log_one_plus(excess); }, product);
  return misses + product;
}

void Logistic::loss_slope(TileIn targets, TileOut margins) const {
  const auto rule = [](auto margin, auto label) { return -label / (1 + exponential(label * margin)); };
  map_elements(margins, rule, margins, targets);
}

void Logistic::loss_curvature(TileOut margins) const {
  const auto rule = [](auto margin) {
    const auto odds = exponential(at_most(margin, -margin));
    return odds / ((1 + odds) * (1 + odds));
  };
  map_elements(margins, rule, margins);
}

std::shared_ptr<const Objective> logistic(Dataset data, double ridge) {
  const std::set<double> labels(data.target.begin(), data.target.end());
  if (labels.size() != 2)
    refuse("logistic regression needs a target with two labels; this one has {}", labels.size());
  for (double& label : data.target) label = label == *labels.begin() ? -1 : 1;
  return std::make_shared<Logistic>(std::move(data), ridge);
}

}  // namespace mirrorflow
