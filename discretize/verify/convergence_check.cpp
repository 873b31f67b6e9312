#include <mirrorflow/discretize/observers/window_means.hpp>
#include <mirrorflow/discretize/verify/late_means.hpp>
#include <mirrorflow/discretize/verify/rate_checks.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

constexpr double flat_slope = -0.05;
/// Noise that nothing holds back makes a gap grow like t^3, and a little more with q. This is far beyond.
constexpr double exploding_slope = 6;
constexpr double least_weight_growth = 100;
/// With less curvature than L over this, a thousand accelerated steps gain little.
constexpr double bad_condition = 1e4;

class Convergence {
 public:
  Convergence(const Evidence& evidence, const MirrorFlow& flow, const Resolution& resolution,
              const Verdict& ledger)
      : evidence_(evidence),
        flow_(flow),
        resolution_(resolution),
        ledger_(ledger),
        grid_(evidence.plan.grid),
        start_(evidence.means().at(0, Role::gap).mean),
        end_(evidence.means().last(Role::gap).mean),
        floor_(rounding_level(evidence, resolution)),
        predicted_(predicted_exponent(flow.definition(), grid_.end)) {}

  Check judge() const {
    if (const auto check = evidence_.numerical_doubt(name, name_of(Role::scaled_energy))) return *check;
    if (has_converged(evidence_, name_of(Role::gap), resolution_))
      return {name, Status::holds, fmt::format("the gap has reached rounding level ({:.3g})", end_)};
    if (const auto check = evidence_.doubt(name, name_of(Role::scaled_energy))) return *check;
    if (end_ < -floor_)
      return {
          name, Status::inconclusive,
          fmt::format(
              "the mean gap ended at {:.3g}: the point is outside the set, or the optimum is not the minimum",
              end_)};
    if (const auto check = too_little_growth()) return *check;
    const Curve curve = curve_of(Role::scaled_energy, 10);
    if (!curve.exists()) return without_slope(evidence_, name, "E/A");
    const Check check = curve.high() < flat_slope ? falling(curve) : not_falling(curve);
    return check.status == Status::inconclusive ? by_the_bound().value_or(check) : check;
  }

 private:
  static constexpr const char* name = "convergence";

  Curve curve_of(Role role, double span) const {
    return fitted_curve(trend_of(evidence_, window_mean_of(name_of(role))), {.span = span, .floor = floor_});
  }
  Check longer(const std::string& detail, double factor = 10) const {
    return wanting_length(evidence_, name, detail, factor);
  }
  bool is_stiff() const { return remaining_condition(evidence_) > bad_condition; }

  std::optional<Check> too_little_growth() const {
    const auto growth = [&](double t) {
      return std::exp(flow_.weights(t).log_weight() - flow_.weights(grid_.start).log_weight());
    };
    if (!(growth(grid_.end) < least_weight_growth * (1 - 1e-9))) return std::nullopt;
    const std::string found =
        fmt::format("A grew only {:.3g}-fold, and a rate needs {:g}", growth(grid_.end), least_weight_growth);
    for (int doublings = 1; doublings < 60; ++doublings) {
      const double factor = std::ldexp(1.0, doublings);
      if (growth(grid_.end > 0 ? factor * grid_.end : std::lerp(grid_.start, grid_.end, factor)) >=
          least_weight_growth)
        return longer(found, factor);
    }
    return Check{name, Status::inconclusive, found + "; use an A that grows without bound"};
  }

  Check falling(const Curve& curve) const {
    const std::string measured = "the mean of E/A goes like " + curve.text();
    if (end_ > start_ && start_ > floor_ && !is_coming_back()) {
      const double gap_slope = std::min(curve_of(Role::gap, 10).slope.fitted, -0.5);
      return longer(
          fmt::format("{}, but the mean gap ended at {:.3g}, above its start {:.3g}", measured, end_, start_),
          std::max(10.0, std::pow(2 * end_ / start_, -1 / gap_slope)));
    }
    if (const auto stalled = stall(measured)) return *stalled;
    Check holds{name, Status::holds, measured, evidence_.is_noisy() ? curve.reach : not_a_number};
    if (!(predicted_ >= 0)) return holds;
    // The theory promises nothing here, so the fall may be a transient.
    if (noise_slope(evidence_, name_of(Role::gap)).low > flat_slope)
      return longer(measured + ", but the part of the gap that noise causes does not fall", 100);
    holds.wish = {Wish::For::length};
    return holds;
  }

  /// Noise may throw a run that began near the optimum further off. This gap has since fallen for two decades
  /// of time, as the theory says it will.
  bool is_coming_back() const {
    const Trend gap = trend_of(evidence_, window_mean_of(name_of(Role::gap)));
    const auto falls = [&](double before) { return fitted_curve(gap, {.before = before}).high() < -0.25; };
    return predicted_ < 0 && ledger_.holds("decay") && end_ < 10 * start_ && falls(1) && falls(10);
  }

  /// E/A also falls where the point stands still, as long as S F/A is most of it. This says why the gap does
  /// not fall with it, if so.
  std::optional<Check> stall(const std::string& measured) const {
    // There the steep directions may still be dying out early in the decade, so its end is fitted too.
    for (const double span : {10.0, is_stiff() ? 3.0 : 10.0}) {
      const Curve gap = curve_of(Role::gap, span);
      if (!((is_stiff() && span == 10 ? gap.slope.high : gap.slope.fitted) >= flat_slope)) continue;
      const std::string found =
          fmt::format("{}, but from t = {:.6g} on the mean gap, at {:.3g}, goes like {}", measured,
                      grid_.end / span, end_, gap.text());
      if (!is_stiff()) return longer(found);
      const double condition = remaining_condition(evidence_);
      const double steps = 10 * (flow_.definition().accelerated ? std::sqrt(condition) : condition);
      return longer(
          fmt::format(
              "{}. The problem is badly conditioned: toward the optimum the curvature is only about "
              "L/{:.2g}, and the step follows L. {}",
              found, condition,
              flow_.problem().objective().finite_sum() != nullptr
                  ? "If the columns differ in scale or offset, set problem.standardize = true. If they do "
                    "not, the rate comes late"
                  : "If the variables differ in scale, rescale them. If they do not, the rate comes late"),
          std::max(10.0, steps / static_cast<double>(grid_.steps)));
    }
    return std::nullopt;
  }

  Check not_falling(const Curve& curve) const {
    const std::string measured = "the mean of E/A goes like " + curve.text();
    if (curve.low() > flat_slope && predicted_ >= 0)
      return {name, Status::violated,
              fmt::format("from t = {:.6g} on, {}, and the schedules predict t^{:g}. {}", grid_.end / 10,
                          measured, predicted_, schedule_fault())};
    if (curve.slope.low > exploding_slope + 2 * std::max(flow_.definition().noise.q, 0.0) && end_ > start_) {
      const std::string found =
          fmt::format("{}, and the mean gap went from {:.3g} to {:.3g}", measured, start_, end_);
      if (evidence_.entry.method->is_continuous())
        return {name, Status::inconclusive, found + ": the integrator may be unstable at this step"};
      return {name, Status::violated, found + ": the method diverges over the times run"};
    }
    const std::string found = fmt::format("{}, while the schedules predict t^{:g}", measured, predicted_);
    // A flat mean is as near to the limit as it will get, so only a smaller error can tell.
    if (predicted_ >= 0 && evidence_.is_noisy() && curve.bend == 0)
      return wanting_paths(evidence_, name, found, std::pow(2 * curve.reach / flat_slope, 2));
    return longer(found);
  }

  /// Under small noise a gap soon falls far below its bound, and then rests until that comes down to it.
  std::optional<Check> by_the_bound() const {
    constexpr double least_fall = 10;
    if (!(predicted_ < 0) || !ledger_.holds("decay") || !ledger_.holds("bound") || is_stiff())
      return std::nullopt;
    const Curve curve = fitted_curve(trend_of(evidence_, "_worst_bound"), {.span = 3});
    const double bound = evidence_.means().last("_worst_bound").mean;
    if (!(curve.high() < flat_slope && bound < start_ / least_fall && end_ <= bound)) return std::nullopt;
    return Check{
        name, Status::holds,
        fmt::format(
            "the mean gap is under the theorem's bound, which has fallen to {:.3g} and goes like t^{:.2f}",
            bound, curve.slope.fitted),
        evidence_.is_noisy() ? curve.reach : not_a_number};
  }

  std::string schedule_fault() const {
    FlowDefinition quiet = flow_.definition();
    quiet.noise = {};
    if (predicted_exponent(quiet, grid_.end) >= 0)
      return "The shrinkage s grows as fast as A, so the steps die out; let it grow more slowly";
    return fmt::format(
        "S = s + mu A grows too slowly to hold down the noise; let the shrinkage s grow, like the default "
        "t^{:g}",
        flow_.definition().noise.q + (flow_.definition().accelerated ? 1.5 : 0.5));
  }

  const Evidence& evidence_;
  const MirrorFlow& flow_;
  const Resolution& resolution_;
  const Verdict& ledger_;
  const TimeGrid& grid_;
  double start_;  // of the mean gap
  double end_;
  double floor_;
  double predicted_;
};

}  // namespace

std::string predicted_quantity(const MirrorFlow& flow) {
  // Without shrinkage the flow's own point does not converge, and the prediction is about that point.
  return name_of(flow.definition().accelerated || flow.definition().anchored ? Role::gap : Role::last_gap);
}

void judge_convergence(const Evidence& evidence, const MirrorFlow& flow, const Resolution& resolution,
                       Verdict& verdict) {
  verdict.checks.push_back(Convergence(evidence, flow, resolution, verdict).judge());
  const std::string quantity = predicted_quantity(flow);
  verdict.exponent = Exponent{{}, predicted_exponent(flow.definition(), evidence.plan.grid.end), quantity};
  if (!has_converged(evidence, quantity, resolution))
    verdict.exponent->measured = fitted_curve(trend_of(evidence, window_mean_of(quantity))).slope;
}

}  // namespace mirrorflow
