#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/verify/estimates.hpp>
#include <mirrorflow/discretize/verify/flow_checks.hpp>
#include <mirrorflow/discretize/verify/rises.hpp>

#include <fmt/format.h>

#include <cmath>

namespace mirrorflow {

namespace {

class FlowChecks {
 public:
  FlowChecks(const Evidence& evidence, const MirrorFlow& flow)
      : evidence_(evidence),
        results_(evidence.results),
        means_(evidence.means()),
        flow_(flow),
        scheme_(scheme_of(*evidence.entry.method)) {}

  bool is_scheme() const { return scheme_ != nullptr; }

  Check scheme_balance() const {
    const Incident* open = results_.incident(incident::unbalanced);
    if (open == nullptr) return {"balance", Status::holds, "closes to rounding on every path and step"};
    return {"balance", Status::violated,
            fmt::format("{}: E/A is off by {:.3g}, on {} paths in all. The step is not the flow's dual step "
                        "y+ = (S y + mu a grad h(p) - a G)/(S + mu a), or the gradient is not that of f",
                        located(*open), open->size, open->paths)};
  }

  Check decay() const {
    if (results_.incident(incident::no_allowance) != nullptr) return unclaimed("decay");
    if (const Incident* rise = results_.incident(incident::rise)) {
      return {"decay", blame(),
              fmt::format("{}: the compensated energy rose by {:.3g} A, on {} paths in all. {}",
                          located(*rise), rise->size, rise->paths, cause())};
    }
    const bool pathwise =
        is_scheme() ? results_.incident(incident::not_a_theorem) == nullptr : !evidence_.is_noisy();
    if (pathwise) return {"decay", Status::holds, "the compensated energy never rises, on any path or step"};
    if (const auto check = evidence_.doubt("decay", "_rise")) return *check;
    if (const auto excess = first_mean_rise(evidence_)) {
      return {"decay", blame(),
              fmt::format("between t = {:.6g} and {:.6g} the mean compensated energy rose by {:.3g} A, where "
                          "{:.3g} A is allowed{}. {}",
                          excess->from, excess->to, excess->mean, excess->allowed, first_path(), cause())};
    }
    return {"decay", Status::holds, "the mean compensated energy does not rise between the times inspected",
            least_rise_caught(evidence_)};
  }

  Check bound() const {
    if (results_.incident(incident::no_allowance) != nullptr) return unclaimed("bound");
    if (is_scheme() && scheme_->is_implicit() && flow_.definition().noise.batch > 0) {
      return {"bound", Status::not_applicable, "the implicit step's mini-batch error is biased"};
    }
    if (const auto check = evidence_.doubt("bound", "_slack")) return *check;
    const auto margin = [&](std::size_t k) {
      return rounding(k) + (is_scheme() ? 0 : std::abs(means_.at(k, "_remainder").mean));
    };
    if (const auto excess = first_excess(evidence_, "_slack", margin)) {
      // The SDE's bound is a theorem while the dissipation is not negative.
      if (!is_scheme() && first_path().empty()) {
        return {
            "bound", Status::inconclusive,
            fmt::format("at t = {:.6g} the mean gap is above its bound, though no assumption failed on any "
                        "path: that is integration error, or chance",
                        evidence_.time(excess->inspection))};
      }
      return {"bound", blame(),
              fmt::format("at t = {:.6g} the mean gap is {:.3g}, above its bound {:.3g}{}. {}",
                          evidence_.time(excess->inspection), means_.at(excess->inspection, Role::gap).mean,
                          means_.at(excess->inspection, "bound").mean, first_path(), cause())};
    }
    return {"bound", Status::holds,
            fmt::format("the mean gap stays under B/A; at the end {:.3g} against {:.3g}",
                        means_.last(Role::gap).mean, means_.last("bound").mean),
            last_resolution(evidence_, "_slack", margin)};
  }

 private:
  static Check unclaimed(const char* name) {
    return {name, Status::not_applicable,
            "the method claims no allowance, so the ledger books what each step needed; give one to test it"};
  }

  double rounding(std::size_t k) const { return means_.at(k, "_rounding").mean; }

  /// Whether the inequality is a theorem but for an L that came from sampled points.
  bool rests_on_estimate() const {
    const auto happened = [&](const std::string& kind) { return results_.incident(kind) != nullptr; };
    return is_scheme() && scheme_->needs_acceleration() && scheme_->is_proved() &&
           has_estimated_smoothness(flow_.problem()) && !happened(incident::not_a_theorem) &&
           !happened(incident::not_convex) && !happened(incident::mu_too_large);
  }

  Status blame() const { return rests_on_estimate() ? Status::inconclusive : Status::violated; }

  std::string first_path() const {
    for (const std::string& kind : {incident::not_convex, incident::mu_too_large, incident::first_rise}) {
      if (const Incident* first = results_.incident(kind)) return "; the first sign is on " + located(*first);
    }
    return "";
  }

  std::string cause() const {
    if (const Incident* dent = results_.incident(incident::not_convex)) {
      return fmt::format(
          "Negative dissipation on {}: f is not convex there, or the optimum is not the minimum",
          located(*dent));
    }
    if (const Incident* dent = results_.incident(incident::mu_too_large)) {
      return fmt::format(
          "Negative dissipation on {}: mu = {:.6g} is too large, since D_f(x*, p) < mu D_h(x*, p) there. {}",
          located(*dent), flow_.definition().mu,
          flow_.geometry().is_projection()
              ? fmt::format("The Hessian guarantees only mu = {:.6g}", flow_.problem().convexity())
              : "Curvature in the 2-norm, such as a ridge, does not make f strongly convex relative to the "
                "entropy; use the flow \"accelerated\"");
    }
    if (const Incident* step = results_.incident(incident::long_step)) {
      return fmt::format(
          "The step is too long: M = {:.3g} <= L = {:.3g} at t = {:.6g}. Use a smaller dt, a later t0, a "
          "larger s or the implicit scheme",
          step->size, flow_.problem().smoothness(), step->time);
    }
    if (rests_on_estimate()) {
      return fmt::format(
          "The allowance needs L to bound the curvature wherever the paths go, and L = {:.6g} is only an "
          "estimate; set a larger problem.L",
          flow_.problem().smoothness());
    }
    return "The ledger shows no failed assumption: L may be too small, or the method's own step or constants "
           "exceed its allowance";
  }

  const Evidence& evidence_;
  const MethodResults& results_;
  const Statistics& means_;
  const MirrorFlow& flow_;
  const Scheme* scheme_;
};

}  // namespace

Verdict check_flow(const Evidence& evidence, const MirrorFlow& flow, const Runner& runner) {
  const FlowChecks checks(evidence, flow);
  return {.checks = {checks.is_scheme() ? checks.scheme_balance() : integration_balance(evidence, runner),
                     checks.decay(), checks.bound()},
          .control_variate_gain = control_variate_gain(evidence)};
}

}  // namespace mirrorflow
