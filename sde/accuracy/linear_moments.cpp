#include <mirrorflow/lib/linalg/fixed_blocking.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/sde/accuracy/linear_moments.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <utility>

namespace mirrorflow {

namespace {

/// In each eigendirection, (u, v) = (X - x*, Y - x*) obeys du = r (v - u) dt, dv = (c u + e v + k) dt +
/// noise. The state is the means of u and v, then the covariances uu, uv and vv.
class MomentEquations final : public Sde {
 public:
  MomentEquations(const MirrorFlow& flow, double t0) : flow_(flow) {
    const Problem& problem = flow.problem();
    const Matrix hessian = problem.objective().hessian(problem.optimum());
    const Spectrum parts = hessian.isDiagonal(0) ? Spectrum{hessian.diagonal(), Matrix()} : spectrum(hessian);
    const auto turned = [&](const Matrix& columns) {
      return parts.vectors.size() == 0 ? columns : Matrix(parts.vectors.transpose() * columns);
    };
    curvature_ = parts.values;
    optimum_ = turned(problem.optimum());
    offset_ = turned(problem.start() - problem.optimum());
    const auto& sigma = flow.definition().noise.sigma;
    variances_ = sigma ? Vector(turned(sigma->at(t0, problem.start())).rowwise().squaredNorm())
                       : Vector::Zero(offset_.size());
  }

  Vector initial_state() const override {
    Vector state = Vector::Zero(5 * offset_.size());
    state.head(2 * offset_.size()) << offset_, offset_;
    return state;
  }

  NoiseStructure noise() const override { return {}; }
  void diffuse(double /*t*/, TileIn /*x*/, const Increment& /*increment*/, TileOut out) const override {
    out.setZero();
  }

  void drift(double t, TileIn state, TileOut out) const override {
    const FlowDefinition& definition = flow_.definition();
    const Weights now = flow_.weights(t);
    const double r = now.rate();
    const double b = now.weight_slope / now.stiffness(definition.mu);
    const double anchor = definition.anchored ? now.shrinkage_slope / now.stiffness(definition.mu) : 0;
    const double inflow = definition.delta * std::pow(b * definition.noise.growth(t), 2);
    const Index d = offset_.size();
    Scratch c(d, 1);
    Scratch e(d, 1);
    c = (definition.accelerated ? -b : 0) * (curvature_ - definition.mu);
    e = -b * curvature_ - c - anchor;
    Scratch m(d, 5);
    Scratch slope(d, 5);
    for (Index lane = 0; lane < state.rows(); ++lane) {
      TileOut(m.data(), 1, 5 * d) = state.row(lane);
      slope.col(0) = r * (m.col(1) - m.col(0));
      slope.col(1) = c * m.col(0) + e * m.col(1) - anchor * optimum_;
      slope.col(2) = 2 * r * (m.col(3) - m.col(2));
      slope.col(3) = r * (m.col(4) - m.col(3)) + c * m.col(2) + e * m.col(3);
      slope.col(4) = 2 * (c * m.col(3) + e * m.col(4)) + inflow * variances_;
      out.row(lane) = TileIn(slope.data(), 1, 5 * d);
    }
  }

  double gap(const Vector& state) const {
    const TileIn m(state.data(), offset_.size(), 5);
    return (curvature_ * (m.col(0).square() + m.col(2))).sum() / 2;
  }

 private:
  const MirrorFlow& flow_;
  Eigen::ArrayXd curvature_;
  Eigen::ArrayXd optimum_;
  Eigen::ArrayXd variances_;
  Vector offset_;
};

/// About how many radians the fastest direction turns through, which is what solving the equations costs.
double oscillations(const MirrorFlow& flow, double t0, const SavePoints& saves) {
  double turned = 0;
  for (const SavePoint& save : saves) {
    const Weights now = flow.weights(save.time);
    const double pull = flow.problem().smoothness() * now.weight_slope / now.stiffness(flow.definition().mu);
    turned += (flow.definition().accelerated ? std::sqrt(pull * now.rate()) : pull) *
              (save.time - std::exchange(t0, save.time));
  }
  return turned;
}

}  // namespace

std::optional<Vector> exact_mean_gap(const MirrorFlow& flow, double t0, const SavePoints& saves) {
  const Problem& problem = flow.problem();
  if (!problem.is_solved() || !problem.objective().is_quadratic() || !problem.geometry().is_whole_space() ||
      problem.dimension() > max_dense_dimension || flow.noise().kind > NoiseKind::additive)
    return std::nullopt;
  const auto& sigma = flow.definition().noise.sigma;
  if (sigma && sigma->depends_on_time()) return std::nullopt;
  // A problem that would not rotate has eigenvalues too uncertain for this.
  if (problem.basis().size() == 0 && problem.condition_number() > 1e12 &&
      !problem.objective().hessian(problem.optimum()).isDiagonal(0) &&
      flow.definition().noise.allows_rotation())
    return std::nullopt;
  if (oscillations(flow, t0, saves) * static_cast<double>(problem.dimension() + 30) > 3e6)
    return std::nullopt;
  const FixedBlocking blocking;
  const MomentEquations equations(flow, t0);
  const auto solver = error_controlled(1e-7);
  Vector state = equations.initial_state();
  Vector gaps(saves.size());
  IntegratorMemory memory;
  double t = t0;
  for (std::size_t k = 0; k < saves.size(); ++k) {
    const double end = saves[k].time;
    if (end > t) solver->step(equations, {t, end, 1, {end - t, {nullptr, 1, 0}}}, into(state), memory);
    t = end;
    gaps[static_cast<Index>(k)] = equations.gap(state);
  }
  return gaps.allFinite() ? std::optional(gaps) : std::nullopt;
}

}  // namespace mirrorflow
