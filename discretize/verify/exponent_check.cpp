#include <mirrorflow/discretize/observers/window_means.hpp>
#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/verify/last_turn.hpp>
#include <mirrorflow/discretize/verify/late_means.hpp>
#include <mirrorflow/discretize/verify/rate_checks.hpp>
#include <mirrorflow/lib/error.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

/// A claimed exponent is judged to this much: a finite run has not shed its lower-order terms.
constexpr double exponent_margin = 0.1;

/// Why a slope that is under the limit may not stay there.
std::optional<std::string> flattening(const Trend& trend, const Curve& curve, double limit) {
  constexpr double slight_bend = 0.003;
  // A bend that dies out adds less than this to the slope in all. One that grows is a slower term coming up.
  if (curve.bend > 0 &&
      (curve.slope.fitted + 3 * curve.bend > limit ||
       (curve.bend > slight_bend && !(curve.bend < fitted_curve(trend, {.before = 3}).bend))))
    return fmt::format("that slope rises by {:.2g} in half a decade", curve.bend);
  for (const double span : {1.8, 1.15}) {
    // On the shorter stretch a rise may be a ripple, but a level mean is a floor.
    const Curve tail = fitted_curve(trend, {.span = span});
    if (tail.low() > limit + tail.reach && (span > 1.5 || tail.high() < 0.5))
      return fmt::format("at the end it goes like t^{:.2f}", tail.slope.fitted);
  }
  return std::nullopt;
}

/// Whether a slope above the limit may yet come down. A slow mode starts with one that is tiny, and grows in
/// proportion to t.
bool is_moving(const Trend& trend, const Curve& curve, double limit) {
  const double least = std::min(0.02, curve.slope.fitted < 0 ? -curve.slope.fitted / 2 : infinity);
  if (curve.bend < -least) return true;
  if (!(curve.high() < 0)) return false;
  // Half a decade may be too short to show it, or have the end of one mode and the start of the next.
  const Curve earlier = fitted_curve(trend, {.before = 10});
  const Curve first = fitted_curve(trend, {.span = 3, .before = 3});
  const Curve second = fitted_curve(trend, {.span = 3});
  return earlier.low() - curve.high() > least ||
         std::abs(second.slope.fitted - first.slope.fitted) - first.reach - second.reach >
             (curve.slope.fitted - limit) / 2;
}

/// Whether a method's step is the same at all times, with no number of its own that might drift.
bool is_stationary(const Method& method) {
  const Rule* rule = method.integrator() == nullptr ? method.rule() : nullptr;
  if (rule == nullptr) return false;
  const auto drifts = [](const Node& part) {
    const auto is_number = [](const Expression& in) { return in->op == Op::variable && in->components == 0; };
    return !part.is(Oracle::noisy_gradient) && std::ranges::any_of(part.arguments, is_number);
  };
  return !has_part(rule->nexts(), drifts);
}

class ExponentTest {
 public:
  ExponentTest(const Evidence& evidence, const ExponentClaim& claim, const Resolution& resolution,
               const Runner& runner, const Verdict& verdict)
      : evidence_(evidence),
        claim_(claim),
        resolution_(resolution),
        runner_(runner),
        verdict_(verdict),
        limit_(claim.exponent + exponent_margin),
        is_gap_(claim.quantity == name_of(Role::gap) &&
                evidence.entry.method->sde().problem_if_any() != nullptr) {}

  Check judge() const {
    const Check check = from_means();
    return check.wish.more != Wish::For::nothing && check.status == Status::inconclusive
               ? by_the_bound().value_or(check)
               : check;
  }

 private:
  static constexpr const char* name = "exponent";

  Check from_means() const {
    const std::optional<Check> exact = claim_.exact != nullptr ? from_exact_means() : std::nullopt;
    const bool goes_further =
        exact && claim_.exact->whole.end() > evidence_.plan.grid.end - 2 * evidence_.plan.grid.step_size;
    if (exact && exact->status != Status::inconclusive && (goes_further || claim_.exact->is_complete))
      return *exact;
    if (const auto check = evidence_.numerical_doubt(name, claim_.quantity)) return *check;
    const double floor = is_gap_ ? rounding_level(evidence_, resolution_) : underflow_level;
    if (const auto spread = spread_of_rare_paths(evidence_, claim_.quantity, floor))
      return exact.value_or(carried_by_few(*spread));
    if (is_gap_ && has_converged(evidence_, claim_.quantity, resolution_))
      return before_rounding(floor).value_or(
          Check{name, Status::holds, "the gap has reached rounding level"});
    if (std::abs(evidence_.means().last(window_mean_of(claim_.quantity)).mean) <= underflow_level)
      return {name, Status::holds, fmt::format("the mean of {} has reached zero", claim_.quantity)};
    return goes_further ? *exact : from_sampled_means();
  }

  /// A power law reaches rounding level too, in the end. This is its violation, if it was too slow all the
  /// way down.
  std::optional<Check> before_rounding(double floor) const {
    Trend trend = trend_of(evidence_, window_mean_of(claim_.quantity));
    const Vector means = trend.means();
    Index count = 0;
    while (count < means.size() && means[count] > 100 * floor) ++count;
    if (count == 0 || means[count - 1] > 1e4 * floor) return std::nullopt;
    trend = {{trend.windows.begin(), trend.windows.begin() + count},
             trend.sums.topRows(count),
             trend.counts.topRows(count)};
    const Curve curve = fitted_curve(trend);
    if (!(curve.low() > limit_) || is_moving(trend, curve, limit_) || trend.end() < 30 * trend.windows[0].end)
      return std::nullopt;
    return Check{name, Status::violated,
                 described("mean", trend, curve) + "; after that it is lost in rounding"};
  }

  /// Whether the flow's theorem gives the claimed rate in the limit. A scheme of the user's has the rate that
  /// its own allowance gives, whatever the schedules predict.
  bool is_predicted() const {
    const Scheme* scheme = scheme_of(*evidence_.entry.method);
    return verdict_.exponent && verdict_.exponent->predicted <= claim_.exponent &&
           (scheme == nullptr || scheme->is_proved());
  }

  /// The slope of the ledger's bound on the gap, if the ledger bears that out.
  double slope_of_bound() const {
    if (!verdict_.exponent || !verdict_.holds("decay") || !verdict_.holds("bound")) return not_a_number;
    return fitted_curve(trend_of(evidence_, "_worst_bound")).slope.fitted;
  }

  /// A gap may rest far below its bound for longer than any run.
  std::optional<Check> by_the_bound() const {
    if (!is_predicted() || !(slope_of_bound() <= limit_)) return std::nullopt;
    return Check{name, Status::holds,
                 fmt::format("the gap's own slope has not settled, but it stays under its bound, which goes "
                             "like t^{:.2f} and in the limit like t^{:g}",
                             slope_of_bound(), verdict_.exponent->predicted),
                 exponent_margin};
  }

  Check longer(const std::string& detail, const Trend& trend, double factor) const {
    return wanting_length(evidence_, name, detail,
                          factor * std::max(1.0, trend.end() / evidence_.plan.grid.end));
  }

  Check carried_by_few(double spread) const {
    const std::string found = fmt::format(
        "a few paths carry the mean of {}, so paths too rare to be seen may undo its slope", claim_.quantity);
    // With the tail of a log-normal law, so many would be needed for a fair share of them to count.
    const double factor =
        4 * std::exp(2 * std::min(spread, 100.0)) / static_cast<double>(evidence_.plan.paths);
    if (spread < 16) return wanting_paths(evidence_, name, found, factor);
    return {
        name, Status::inconclusive,
        found + ". No number of paths will do: claim an energy with a rate, which is tested state by state"};
  }

  std::string described(const char* mean, const Trend& trend, const Curve& curve, double span = 10) const {
    return fmt::format("from t = {:.6g} to {:.6g} the {} {} goes like {}, against the claimed t^{:g}",
                       trend.end() / span, trend.end(), mean, claim_.quantity, curve.text(), claim_.exponent);
  }

  std::optional<Check> from_exact_means() const {
    const Trend& trend = claim_.exact->whole;
    const Curve curve = fitted_curve(trend);
    if (!curve.exists() || trend.end() < 10 * evidence_.plan.grid.start) return std::nullopt;
    Check check = from_curve(trend, curve, fitted_curve(claim_.exact->noise).low(),
                             described("exact mean", trend, curve));
    const bool looked_far = claim_.exact->is_complete || trend.end() > 64 * evidence_.plan.grid.end;
    if (check.status != Status::inconclusive && looked_far &&
        (check.wish.factor == 1 || !evidence_.entry.method->sde().as_flow()))
      check.wish = {};
    return check;
  }

  Check from_sampled_means() const {
    if (const auto check = evidence_.doubt(name, claim_.quantity)) return *check;
    if (claim_.ends != nullptr && claim_.ends->windows.size() >= 5) {
      const double span = std::min(64.0, claim_.ends->end() / claim_.ends->windows[0].end);
      const Curve curve = fitted_curve(*claim_.ends, {.span = 1.1 * span});
      if (curve.exists())
        return from_curve(*claim_.ends, curve, not_a_number,
                          "over runs of many lengths, " + described("late mean", *claim_.ends, curve, span));
    }
    const Trend trend = trend_of(evidence_, window_mean_of(claim_.quantity));
    const TimeGrid& grid = evidence_.plan.grid;
    if (grid.end < 10 * grid.start)
      return longer("a slope needs t1 >= 10 t0", trend, 100 * grid.start / grid.end);
    const Curve curve = fitted_curve(trend);
    if (!curve.exists()) return without_slope(evidence_, name, claim_.quantity);
    const Estimate noise = noise_slope(evidence_, claim_.quantity);
    Check check = from_curve(trend, curve, 2 * noise.low - noise.fitted, described("mean", trend, curve));
    if (claim_.ends != nullptr && check.status != Status::holds)
      return {name,
              Status::inconclusive,
              described("mean", trend, curve) +
                  "; but the method's constants follow the length, so its rate shows only over runs of many "
                  "lengths. Leave out run.steps and run.t1, or raise run.budget",
              not_a_number,
              {Wish::For::length, 64}};
    if (const auto doubt = check.status == Status::violated ? step_dependence(curve) : std::nullopt)
      return {name, Status::inconclusive, described("mean", trend, curve) + *doubt};
    return check;
  }

  /// `noise` is the least slope of the part of the mean that noise causes.
  Check from_curve(const Trend& trend, const Curve& curve, double noise, const std::string& measured) const {
    const bool is_sampled = trend.sums.cols() > 1;
    const double turn = claim_.ends != nullptr
                            ? -infinity
                            : last_turn(evidence_.entry.method->unwatched(), evidence_.plan.grid);
    if (turn > trend.end() / 10)
      return longer(
          fmt::format("{}; but a formula of the method changes at about t = {:.2g}", measured, turn), trend,
          std::max(30 * turn / trend.end(), 4.0));
    if (curve.high() <= limit_) {
      std::optional<std::string> doubt = flattening(trend, curve, limit_);
      if (!doubt && noise > limit_) doubt = "the part of it that noise causes falls more slowly, if at all";
      if (doubt)
        return longer(fmt::format("{}; but {}, so the slope has not settled", measured, *doubt), trend, 100);
      return {name,
              Status::holds,
              measured,
              exponent_margin + (is_sampled ? 2 * curve.reach : 0),
              {Wish::For::length}};
    }
    if (curve.low() <= limit_) {
      if (!is_sampled || curve.bend != 0 || curve.reach > 1.5 * (curve.slope.high - curve.slope.fitted))
        return longer(measured + "; but the slope has not settled", trend, 10);
      return wanting_paths(
          evidence_, name, measured,
          2 * std::pow(curve.reach / std::max(std::abs(curve.slope.fitted - limit_), exponent_margin / 2),
                       2));
    }
    if (const auto check = transient(trend, curve, measured)) return *check;
    // A level mean may be waiting for a step that shrinks slowly, so all the budget is spent on it.
    const bool may_wait =
        std::abs(curve.slope.fitted) < 0.2 && !is_stationary(evidence_.entry.method->unwatched());
    return {name,
            Status::violated,
            measured + "; this is about the times run, not the limit",
            not_a_number,
            {Wish::For::length, may_wait ? infinity : 1}};
  }

  /// A slope that is too flat refutes nothing where there is a sign that the rate is still to come.
  std::optional<Check> transient(const Trend& trend, const Curve& curve, const std::string& measured) const {
    const auto not_yet = [&](const std::string& reason, double factor) {
      return longer(fmt::format("{}; but {}. The rate may not have set in yet", measured, reason), trend,
                    std::max(factor, 10.0));
    };
    if (const auto promise = promise_of_theory()) return not_yet(*promise, 100);
    // Rates are proved as gap <= C L R^2 k^p. Where the curvature is slight, a gap can fall slowly for long
    // and yet lie under that, even with R the distance that is left.
    constexpr double generous_constant = 10;
    const double condition = is_gap_ ? remaining_condition(evidence_) : not_a_number;
    const double steps = (trend.end() - evidence_.plan.grid.start) / evidence_.plan.grid.step_size;
    // Plain gradient steps would have crossed anything better conditioned.
    if (curve.slope.low < 0 && condition > std::max(steps / 10, 10.0) &&
        2 * generous_constant * condition >= std::pow(steps, -claim_.exponent))
      return not_yet(fmt::format("toward the optimum the curvature is only about L/{:.2g}, so the gap is "
                                 "still under {:g} L |x - x*|^2 k^{:g}",
                                 condition, generous_constant, claim_.exponent),
                     30 * condition / steps);
    if (!is_moving(trend, curve, limit_)) return std::nullopt;
    return not_yet(curve.bend > 0 ? "that slope is still changing" : "that slope is still getting steeper",
                   curve.slope.fitted < 0 ? 10 * claim_.exponent / curve.slope.fitted : 100);
  }

  /// Why the flow's theory, as far as its checks bore it out, still promises the claimed rate.
  std::optional<std::string> promise_of_theory() const {
    if (verdict_.status() == Status::violated) return std::nullopt;
    if (is_predicted())
      return fmt::format("the schedules predict t^{:g} in the limit, and no check of that theory fails",
                         verdict_.exponent->predicted);
    if (!(slope_of_bound() <= limit_)) return std::nullopt;
    return fmt::format("the gap is still under its bound, which goes like t^{:.2f}", slope_of_bound());
  }

  /// An unstable or coarse integrator has slopes of its own, which more substeps change.
  std::optional<std::string> step_dependence(const Curve& curve) const {
    if (!evidence_.has_fixed_steps() || evidence_.entry.level == max_level) return std::nullopt;
    const Plan finer = evidence_.rerun(evidence_.entry.level + 1, evidence_.plan.inspections.size() - 1);
    const Results rerun =
        runner_(finer, evidence_.entry.name + ": checking the exponent with twice the substeps");
    const double other =
        fitted_curve(trend_of({finer, finer.entries[0], rerun.methods[0]}, window_mean_of(claim_.quantity)))
            .slope.fitted;
    if (rerun.methods[0].failed_paths() == 0 &&
        std::abs(other - curve.slope.fitted) <= (curve.slope.fitted - limit_) / 4 + 2 * curve.reach)
      return std::nullopt;
    return fmt::format("; but twice the substeps give t^{:.2f}, so the integrator's error decides this slope",
                       other);
  }

  const Evidence& evidence_;
  const ExponentClaim& claim_;
  const Resolution& resolution_;
  const Runner& runner_;
  const Verdict& verdict_;
  double limit_;
  bool is_gap_;
};

}  // namespace

std::string claimed_quantity(const std::string& name, const Method& method, bool has_energy) {
  if (method.outputs().has(Role::gap)) return name_of(Role::gap);
  if (!has_energy) refuse("a claimed exponent is about the gap or an energy, and {} has neither", name);
  return name_of(Role::claimed_energy);
}

void judge_exponent(const Evidence& evidence, const ExponentClaim& claim, const Resolution& resolution,
                    const Runner& runner, Verdict& verdict) {
  verdict.checks.push_back(ExponentTest(evidence, claim, resolution, runner, verdict).judge());
  const bool has_vanished = evidence.entry.method->sde().problem_if_any() != nullptr &&
                            has_converged(evidence, claim.quantity, resolution);
  if (!verdict.exponent && !has_vanished)
    verdict.exponent = Exponent{fitted_curve(trend_of(evidence, window_mean_of(claim.quantity))).slope,
                                not_a_number, claim.quantity};
}

}  // namespace mirrorflow
