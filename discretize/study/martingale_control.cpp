// By Itô's formula, a quantity at the end is its mean plus the martingale part of u(t, X), where u is its
// conditional mean. Here u is taken to be quadratic in the state and cubic in t.

#include <mirrorflow/discretize/study/martingale_control.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/sde/accuracy/pilot.hpp>
#include <mirrorflow/sde/observer.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

constexpr Index powers_of_time = 4;
constexpr Index most_controlled_states = 4;

Index monomials_of(Index states) { return states + states * (states + 1) / 2; }

/// Sums of the martingale parts of the state's monomials, each times a power of t.
class MartingaleSums final : public Observer {
 public:
  /// `weights` has a row for each monomial and power, and a column for each name.
  MartingaleSums(const Sde& sde, const TimeGrid& grid, Matrix weights, std::vector<std::string> names)
      : sde_(sde),
        origin_(sde.initial_state()),
        drivers_(sde.noise().drivers),
        grid_(grid),
        weights_(std::move(weights)),
        names_(std::move(names)) {}

  std::vector<std::string> quantities() const override { return names_; }
  void start(double /*t0*/, MethodState& state, Tiles& own) const override {
    own = {Tile::Zero(state.tiles[0].rows(), weights_.cols())};
  }

  void before_step(const Step& step, MethodState& state, Tiles& own) const override {
    Scratch parts(own[0].rows(), monomials_of(origin_.size()));
    find_parts(step, state.tiles[0], parts);
    const double time = 2 * (step.middle() - grid_.start) / (grid_.end - grid_.start) - 1;
    for (Index sum = 0; sum < weights_.cols(); ++sum) {
      for (Index monomial = 0; monomial < parts.cols(); ++monomial) {
        double weight = 0;
        for (Index power = powers_of_time; power-- > 0;)
          weight = weight * time + weights_(monomial * powers_of_time + power, sum);
        if (weight != 0) own[0].col(sum) += weight * parts.col(monomial);
      }
    }
  }
  void after_step(const Step& /*step*/, MethodState& /*state*/, Tiles& /*own*/) const override {}

  void observe(double /*t*/, const MethodState& /*state*/, const Tiles& own, TileIn /*measured*/,
               TileOut out) const override {
    out = own[0];
  }

 private:
  /// What the step's noise adds to each monomial, less the mean of that.
  void find_parts(const Step& step, TileIn x, TileOut parts) const {
    const Index states = x.cols();
    Scratch unit(x.rows(), drivers_);
    Scratch column(x);
    parts.setZero();
    unit.setZero();
    for (Index driver = 0; driver < drivers_; ++driver) {
      unit.col(driver).setOnes();
      sde_.diffuse(step.middle(), x, {1, unit}, column);
      unit.col(driver).setZero();
      for (Index i = 0, pair = states; i < states; ++i) {
        parts.col(i) += column.col(i) * step.noise.values.col(driver);
        for (Index j = 0; j <= i; ++j) parts.col(pair++) -= step.size() * column.col(i) * column.col(j);
      }
    }
    for (Index i = 0, pair = states; i < states; ++i) {
      for (Index j = 0; j <= i; ++j) {
        parts.col(pair++) +=
            (x.col(i) - origin_[i] + parts.col(i)) * parts.col(j) + (x.col(j) - origin_[j]) * parts.col(i);
      }
    }
  }

  const Sde& sde_;  // the watched method keeps it alive
  Vector origin_;
  Index drivers_;
  TimeGrid grid_;
  Matrix weights_;
  std::vector<std::string> names_;
};

/// The weights with which the other rows predict the first, or none if they fail on paths that were held
/// back.
std::optional<Vector> predicting_weights(const std::vector<Vector>& paths) {
  const Index terms = paths[0].size() - 1;
  const std::size_t fitted = 3 * paths.size() / 4;
  Matrix products = Matrix::Zero(terms + 1, terms + 1);
  for (std::size_t path = 0; path < fitted; ++path) {
    for (Index k = 0; k <= terms; ++k) products.col(k) += paths[path][k] * paths[path];
  }
  // Terms differ widely in size, and may be zero or copies of one another.
  Vector scales(terms + 1);
  for (Index k = 0; k <= terms; ++k) scales[k] = products(k, k) > 0 ? 1 / std::sqrt(products(k, k)) : 0;
  for (Index k = 0; k <= terms; ++k) {
    products.col(k) = scales[k] * scales.cwiseProduct(products.col(k));
    products(k, k) += 1e-8;
  }
  if (!products.allFinite()) return std::nullopt;
  Vector weights = shortest_solution(products.bottomRightCorner(terms, terms), products.col(0).tail(terms))
                       .cwiseProduct(scales.tail(terms)) /
                   scales[0];
  std::vector<double> plain;
  std::vector<double> controlled;
  for (std::size_t path = fitted; path < paths.size(); ++path) {
    plain.push_back(paths[path][0]);
    controlled.push_back(paths[path][0] - weights.dot(paths[path].tail(terms)));
  }
  if (!weights.allFinite() ||
      !(control_effort * Moments::of(controlled).squares < Moments::of(plain).squares))
    return std::nullopt;
  return weights;
}

}  // namespace

std::shared_ptr<const Method> with_martingale_control(const Entry& studied, const std::string& quantity,
                                                      const Plan& plan, const Runner& runner) {
  const Sde& sde = studied.method->sde();
  const Integrator* integrator = studied.method->integrator();
  const Index states = sde.initial_state().size();
  if (integrator == nullptr || integrator->strong_order(sde.noise().kind) >= 1 ||
      std::max(states, sde.noise().drivers) > most_controlled_states)
    return nullptr;
  const Index terms = monomials_of(states) * powers_of_time;
  const auto each_term =
      watch(studied.method, {std::make_shared<MartingaleSums>(sde, plan.grid, Matrix::Identity(terms, terms),
                                                              numbered("_term", terms))});
  constexpr Index steps = 64;
  const TimeGrid grid{plan.grid.start, (plan.grid.end - plan.grid.start) / steps, steps, plan.grid.end};
  // Weights that had seen the study's own paths would give the control a mean.
  const Plan pilot{.grid = grid, .saves = {{steps, grid.end}}, .paths = 2048, .seed = ~plan.seed};
  const std::vector<Sample> samples = samples_of({{"coarse", each_term, 0}, {"fine", each_term, 1}}, pilot,
                                                 runner, "a control for " + studied.name);

  const std::vector<std::string> names = each_term->outputs().quantities;
  const Index column = std::ranges::find(names, quantity) - names.begin();
  std::vector<Vector> changes;
  for (Index path = 0; path < pilot.paths; ++path) {
    const Vector all = samples[0].paths[path].col(0) - samples[1].paths[path].col(0);
    Vector change = all.tail(terms + 1);
    change[0] = all[column];
    if (change.allFinite()) changes.push_back(std::move(change));
  }
  if (std::ssize(changes) < pilot.paths / 2) return nullptr;
  const std::optional<Vector> weights = predicting_weights(changes);
  if (!weights) return nullptr;
  return watch(studied.method,
               {std::make_shared<MartingaleSums>(sde, plan.grid, *weights, std::vector{control_quantity})});
}

}  // namespace mirrorflow
