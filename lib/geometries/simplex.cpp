#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/optimum/polytope.hpp>
#include <mirrorflow/lib/tile/exp_log.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

namespace mirrorflow {

namespace {

/// An entry below this has lost digits to underflow, or soon will.
constexpr double underflow = 1e-290;

/// The logarithms of both points are their duals less a constant, which their largest entries reveal.
template <class Point>
Lanes relative_entropy(const Point& u, const Point& u_dual, Mirrored y) {
  const auto update = [](auto& totals, auto w, auto dual, auto point, auto point_dual) {
    totals[0] += point * (point_dual - dual);
    totals[1] = at_least(totals[1], point);
    totals[2] = at_least(totals[2], point_dual);
    totals[3] = at_least(totals[3], w);
    totals[4] = at_least(totals[4], dual);
  };
  const auto totals =
      fold_components<5>({0, 0, -infinity, 0, -infinity}, update, y.primal, y.dual, u, u_dual);
  Lanes ratio = totals[1] / totals[3];
  tile_math::log(ratio, ratio);
  return totals[0] + (totals[4] - totals[2]) + ratio;
}

/// The probability simplex with the negative entropy, which is 1-strongly convex in the 1-norm.
class Simplex final : public Geometry {
 public:
  std::string name() const override { return "simplex"; }

  Lanes potential(TileIn x) const override {
    Scratch logarithm(x);
    to_dual(x, logarithm);
    return dot(x, logarithm);
  }

  /// Zero gets a finite logarithm, so that 0 log 0 is 0. A negative entry gets NaN.
  void to_dual(TileIn x, TileOut y) const override {
    map_elements(y, [](auto v) { return logarithm(v + std::numeric_limits<double>::min()); }, x);
  }

  void to_primal(TileIn y, TileOut w) const override {
    const auto power = [](auto& sum, auto v, auto top) {
      const auto value = exponential(v - top);
      sum[0] += value;
      return value;
    };
    const Lanes scale = 1 / fold_and_map<1>(w, {}, power, y, largest(y))[0];
    map_tile(w, [](auto v, auto factor) { return v * factor; }, w, scale);
  }

  Lanes coupling(Mirrored u, Mirrored y) const override { return relative_entropy(u.primal, u.dual, y); }
  Lanes coupling_to(const Vector& u, const Vector& u_dual, Mirrored y) const override {
    return relative_entropy(u, u_dual, y);
  }

  /// A constant added to a gradient has no effect here, so it has no size.
  Lanes dual_norm_squared(TileIn gradient) const override {
    const auto update = [](auto& ends, auto g) { ends = {at_most(ends[0], g), at_least(ends[1], g)}; };
    const auto ends = fold_components<2>({infinity, -infinity}, update, gradient);
    return (ends[1] - ends[0]).square() / 4;
  }

  bool has_symmetric_norm() const override { return true; }

  void primal_slope(Mirrored y, TileIn direction, TileOut out) const override {
    map_tile(
        out, [](auto w, auto v, auto mean) { return w * (v - mean); }, y.primal, direction,
        dot(y.primal, direction));
  }

  void dual_slope(TileIn x, TileIn direction, TileOut out) const override {
    out = direction / (x + underflow);
  }

  Lanes noise_trace(Mirrored y, const Vector& variances) const override {
    return sum_components([](auto w, auto variance) { return variance * w * (1 - w); }, y.primal, variances);
  }

  bool keeps_duals() const override { return true; }

  bool has_underflow(TileIn x) const override {
    const auto least = [](auto& low, auto v) { low[0] = at_most(low[0], v); };
    return (fold_components<1>({1}, least, x)[0] < underflow).any();
  }

  void dual_of_mix(TileIn mixed, double theta, Mirrored x, Mirrored w, TileOut out) const override {
    if (!has_underflow(mixed)) return to_dual(mixed, out);
    Scratch old(mixed);
    Scratch fresh(mixed);
    to_dual(x.primal, old);
    map_elements(
        old, [](auto v, auto direct, auto kept) { return v < underflow ? kept : direct; }, x.primal, old,
        x.dual);
    canonical_dual(w, fresh);
    old += std::log1p(-theta);
    fresh += std::log(theta);
    to_dual(mixed, out);
    const auto mix = [](auto point, auto direct, auto a, auto b) {
      return point < underflow ? at_least(a, b) + log_one_plus(exponential(at_most(a - b, b - a))) : direct;
    };
    map_elements(out, mix, mixed, out, old, fresh);
  }

  /// Multiplicative weights, which need no logarithms.
  bool descend(TileIn x, TileIn gradient, double length, TileOut out) const override {
    Scratch weights(x);
    const auto weigh = [length](auto& totals, auto v, auto g) {
      const auto weight = v * exponential(-length * g);
      totals = {totals[0] + weight, at_most(totals[1], weight)};
      return weight;
    };
    const auto [sum, least] = fold_and_map<2>(weights, {0, infinity}, weigh, x, gradient);
    if ((least < 2 * underflow * sum.max(1) || sum > 1 / underflow).any()) return false;
    map_tile(out, [](auto v, auto factor) { return v * factor; }, weights, Lanes(1 / sum));
    return true;
  }

  void canonical_dual(Mirrored y, TileOut out) const override {
    Lanes top = largest(y.primal);
    tile_math::log(top, top);
    map_tile(
        out, [](auto v, auto dual_top, auto log_top) { return (v - dual_top) + log_top; }, y.dual,
        largest(y.dual), top);
  }

  void drop_idle_part(TileIn w, TileOut change) const override {
    map_tile(change, [](auto v, auto mean) { return v - mean; }, change, dot(w, change));
  }

  double smoothness(const CurvatureBound& curvature) const override {
    const Matrix& q = curvature.matrix;
    // A difference of two vertices has 1-norm 2 and squared 2-norm 2.
    if (q.size() == 0) return curvature.largest / 2;
    double top = 0;
    for (Index j = 0; j < q.cols(); ++j)
      top = std::max(top, q(j, j) + (q.diagonal() - 2 * q.col(j)).maxCoeff());
    return top / 4;
  }

  double noise_size(const Vector& variances) const override { return std::sqrt(variances.maxCoeff()); }

  void check_start(const Vector& x) const override {
    for (Index j = 0; j < x.size(); ++j) {
      if (!(x[j] > 0)) refuse("entry {} is {}; the simplex needs positive entries", j + 1, x[j]);
    }
    if (!contains(x)) refuse("its entries add up to {}; the simplex needs 1", x.sum());
  }

  bool contains(const Vector& x) const override {
    return x.minCoeff() >= 0 && std::abs(x.sum() - 1) <= 1e-12;
  }

  Lanes distance_outside(TileIn x) const override {
    const auto update = [](auto& totals, auto v) { totals = {totals[0] + v, at_most(totals[1], v)}; };
    const auto [sum, least] = fold_components<2>({}, update, x);
    return (sum - 1).abs() - least;
  }

  std::optional<Vector> minimize(const QuadraticModel& model) const override {
    const Index size = model.centre.size();
    return minimize_over({Vector::Zero(size), Vector::Constant(size, infinity), true}, model);
  }

  /// The Frank-Wolfe gap. The default, a mirror step, would stand still at every vertex.
  double optimality_residual(const Vector& x, const Vector& gradient, double /*smoothness*/) const override {
    return (x.array() * (gradient.array() - gradient.minCoeff())).sum();
  }
};

}  // namespace

std::shared_ptr<const Geometry> simplex() { return std::make_shared<Simplex>(); }

}  // namespace mirrorflow
