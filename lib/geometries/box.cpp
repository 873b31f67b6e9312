#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/geometries/projection.hpp>
#include <mirrorflow/lib/optimum/polytope.hpp>

namespace mirrorflow {

namespace {

class Box final : public ProjectionGeometry {
 public:
  explicit Box(Polytope bounds) : bounds_(std::move(bounds)) {}

  std::string name() const override { return "box"; }
  bool keeps_lanes_apart() const override { return true; }

  void to_primal(TileIn y, TileOut w) const override {
    map_tile(
        w, [](auto v, auto low, auto high) { return at_most(at_least(v, low), high); }, y, bounds_.lower,
        bounds_.upper);
  }

  std::optional<Expression> primal_formula(const Expression& y) const override {
    const auto& [lower, upper] = std::tie(bounds_.lower, bounds_.upper);
    if (lower.minCoeff() != lower.maxCoeff() || upper.minCoeff() != upper.maxCoeff()) return std::nullopt;
    return min(max(y, lower[0]), upper[0]);
  }

  void primal_slope(Mirrored y, TileIn direction, TileOut out) const override {
    map_tile(
        out, [](auto dual, auto w, auto v) { return if_unclamped(dual, w, v); }, y.dual, y.primal, direction);
  }

  Lanes noise_trace(Mirrored y, const Vector& variances) const override {
    return sum_components([](auto dual, auto w, auto v) { return if_unclamped(dual, w, v); }, y.dual,
                          y.primal, variances);
  }

  void check_start(const Vector& x) const override {
    if (x.size() != bounds_.lower.size())
      refuse("it has {} entries and the box has {}", x.size(), bounds_.lower.size());
    for (Index j = 0; j < x.size(); ++j) {
      if (x[j] < bounds_.lower[j] || x[j] > bounds_.upper[j]) {
        refuse("entry {} is {}; the box needs it between {} and {}", j + 1, x[j], bounds_.lower[j],
               bounds_.upper[j]);
      }
    }
  }

  std::optional<Vector> minimize(const QuadraticModel& model) const override {
    return minimize_over(bounds_, model);
  }

 private:
  template <class Value>
  static Value if_unclamped(Value dual, Value primal, Value value) {
    return dual == primal ? value : Value{};
  }

  Polytope bounds_;
};

}  // namespace

std::shared_ptr<const Geometry> box(Vector lower, Vector upper) {
  if (lower.size() != upper.size())
    refuse("the box has {} lower and {} upper bounds", lower.size(), upper.size());
  for (Index j = 0; j < lower.size(); ++j) {
    if (!(lower[j] < upper[j]))
      refuse("entry {} of the box is from {} to {}; lower must be below upper", j + 1, lower[j], upper[j]);
  }
  return std::make_shared<Box>(Polytope{std::move(lower), std::move(upper)});
}

}  // namespace mirrorflow
