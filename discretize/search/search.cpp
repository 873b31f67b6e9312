#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/search/kinks.hpp>
#include <mirrorflow/discretize/search/search.hpp>
#include <mirrorflow/discretize/search/trial.hpp>
#include <mirrorflow/discretize/verify/claim_checks.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

/// The counted work of one climb. A scheme that is proved gets a share of it, since only a fault of ours
/// could break it.
constexpr double climb_work = 4e7;
constexpr double proved_share = 0.15;
constexpr Index short_walk = 6;
constexpr Index examined_lanes = 32;

/// The point in the first lane, and in the others the same but for its last digits.
Tile jiggled(const Vector& point, double nearest) {
  Tile relative(examined_lanes, point.size());
  Tile absolute = relative;
  RandomStreams streams(0, 0, examined_lanes, Purpose::probing);
  streams.normals(relative, 1e-12);
  streams.normals(absolute, 1e-12 * nearest);
  Tile points = repeated(point, examined_lanes) * (1 + relative) + absolute;
  points.row(0) = point;
  return points;
}

std::string excess_text(const Subject& subject, const Finding& finding) {
  if (subject.claim == nullptr)
    return fmt::format("the compensated energy rises by {:.3g} A", finding.excess);
  if (finding.excess == infinity)
    return "the mean of V rises faster than any rate, since the noise crosses a convex kink of V";
  if (!subject.is_discrete()) return fmt::format("LV + rate V - offset = {:.3g} > 0", finding.excess);
  if (!subject.is_noisy()) return fmt::format("V rises by {:.3g} more than the claim allows", finding.excess);
  return fmt::format(
      "the mean of V over the step's noise rises by {:.3g} {} more than the claim allows", finding.excess,
      finding.standard_error > 0 ? fmt::format("± {:.2g}", finding.standard_error) : "(exactly)");
}

bool reads_start(const Subject& subject) {
  return has_part(subject.formulas(), [](const Node& part) { return part.is(Oracle::start); });
}

struct Catch {
  Finding finding;
  Situation situation;
  Scene::Kind kind;
  Vector point;
};

class Hunt {
 public:
  Hunt(const Subject& subject, const Chart& chart) : subject_(subject), chart_(chart), trial_(subject) {
    const Scheme* scheme = scheme_of(subject.method);
    if (subject.claim == nullptr && scheme->is_proved()) work_ *= proved_share;
  }

  std::optional<Catch> in(Scene::Kind kind, Index last_step, const std::optional<Vector>& anchor = {}) {
    if (!Scene::exists(subject_, chart_, kind)) return std::nullopt;
    Scene scene(subject_, chart_, kind, std::min(last_step, subject_.last_step));
    if (anchor) scene.terrain.anchors.push_back(*anchor);
    const auto height = [&](double step, const Tile& points) {
      const Lanes heights =
          scene.measured(step, points, [&](Situation& situation) { return trial_.heights(situation); });
      tried_ += heights.isFinite().count();
      return heights;
    };
    std::vector<Summit> summits = climb(scene.terrain, height, scene.broods_for(work_, trial_.steps()), 0.02);
    if (summits.empty()) return std::nullopt;
    const Summit closest = summits[0];
    std::erase_if(summits, [](const Summit& summit) { return !(summit.height > 0); });
    if (summits.empty()) summits = {closest};
    // A counter-example is best read early in the run, and at the scale of the start.
    std::ranges::stable_sort(summits, {}, [&](const Summit& summit) {
      return std::log10(1 + summit.step) + std::abs(std::log10(summit.point.norm() + 1e-3)) +
             2 * std::log10(closest.height / summit.height);
    });
    if (kind == Scene::Kind::anywhere && summits[0].step > 0)
      summits.insert(summits.begin(), {0, Vector(summits[0].point)});
    for (const Summit& summit : summits) {
      if (auto found = examined(scene, summit.step, summit.point)) return found;
    }
    return std::nullopt;
  }

  /// Looks on runs, for a claim that is known to fail at this step of some state.
  std::optional<Catch> on_longer_runs(double step) {
    const double a_step = subject_.sde().work(1) * (subject_.premises.are_any() ? 20 : 2);
    const auto affordable = [&](double steps) { return static_cast<Index>(std::max(steps, 64.0)); };
    if (auto found = in(Scene::Kind::kicked, affordable(work_ / a_step))) return found;
    const double wide_step = a_step * subject_.sde().work(examined_lanes) / subject_.sde().work(1);
    const Index longest = affordable(work_ / wide_step);
    if (auto found = in(Scene::Kind::started, std::min(longest, affordable(4 * step)))) return found;
    return longest > affordable(16 * step) ? in(Scene::Kind::started, longest / 4) : std::nullopt;
  }

  /// Where x is all of the state, steps that never flatten a direction of the Hessian can be undone along it.
  /// So every state on that line is on some run, if only from further away than runs are tried.
  std::optional<Catch> on_a_reversible_line(const Catch& off_the_runs) {
    if (!subject_.is_discrete() || subject_.claim == nullptr || reads_start(subject_) || !chart_.is_plain() ||
        chart_.empty().directions.size() == 0)
      return std::nullopt;
    const Scene scene(subject_, chart_, Scene::Kind::anywhere, subject_.last_step);
    const Matrix& directions = scene.terrain.directions;
    const Vector shares = directions.transpose().lazyProduct(off_the_runs.point);
    Index most = 0;
    shares.cwiseAbs().maxCoeff(&most);
    const Vector point = std::copysign(off_the_runs.point.norm(), shares[most]) * directions.col(most);
    Tile line = Tile::Zero(5, point.size());
    for (Index lane = 1; lane < line.rows(); ++lane)
      line.row(lane) = std::pow(-1e3, lane) * directions.col(most);
    const double last = off_the_runs.situation.step;
    for (double step = 0; step < last; step += step < 256 ? 1 : std::floor(step / 8)) {
      if (!scene.stretch(step, line).tail(4).unaryExpr([](double factor) { return factor > 1e-8; }).all())
        return std::nullopt;
    }
    return examined(scene, last, point);
  }

  Index tried() const { return tried_; }
  bool is_sampled() const { return is_sampled_; }

 private:
  std::optional<Catch> examined(const Scene& scene, double step, const Vector& point) {
    const Tile near = jiggled(point, scene.terrain.nearest);
    const Finding finding =
        trial_.examine([&](const Trial::Measure& measure) { return scene.measured(step, near, measure); });
    is_sampled_ = is_sampled_ || finding.standard_error > 0;
    if (!finding.fails) return std::nullopt;
    Catch found{finding, {}, scene.kind, point};
    scene.measured(step, Tile(near.topRows(1)),
                   [&](Situation& situation) { return (found.situation = situation).outside; });
    return found;
  }

  const Subject& subject_;
  const Chart& chart_;
  Trial trial_;
  double work_ = climb_work;
  Index tried_ = 0;
  bool is_sampled_ = false;
};

std::pair<Finding, Situation> examined_start(const Subject& subject, const Beginning& beginning) {
  Blocks blocks;
  for (const Vector& block : beginning.blocks) blocks.push_back(repeated(block, examined_lanes));
  const Situation start{placed(subject.method, subject.grid.start, examined_lanes, blocks),
                        Lanes::Zero(examined_lanes),
                        {},
                        {},
                        beginning.step};
  const auto near = [&](const Trial::Measure& measure) {
    Situation situation = start;
    return measure(situation);
  };
  if (is_on_convex_kink(subject, start)) return {{true, infinity}, start};
  return {subject.is_in_the_mean() ? Trial(subject).examine(near) : Finding{}, start};
}

CounterExample example_of(const Subject& subject, const Catch& found) {
  const Situation& situation = found.situation;
  CounterExample example{.step = situation.step};
  // A start that is almost the optimum would not do for x0, which sets the problem's scale.
  example.follows_from_x0 = found.kind == Scene::Kind::started && subject.is_discrete() &&
                            !subject.is_noisy() && found.point.norm() > 1e-3;
  if (situation.starts.size() > 0 && (example.follows_from_x0 || reads_start(subject)))
    example.x0 = situation.starts.row(0);
  const std::vector<bool> matters = blocks_that_matter(subject.method, subject.claim);
  for (const Block& block : subject.method.layout())
    example.blocks.push_back(matters[example.blocks.size()] ? Vector(situation.state[block.variable].row(0))
                                                            : Vector());
  if (subject.claim == nullptr && subject.sde().noise().kind != NoiseKind::sampled)
    example.noise = situation.noise.row(0);
  return example;
}

std::string failure_text(const Subject& subject, const Catch& found) {
  return fmt::format("{} at {}", excess_text(subject, found.finding),
                     described_place(subject, found.situation.step, found.situation.state));
}

std::string violation_text(const Subject& subject, const Catch& found) {
  std::string text = failure_text(subject, found);
  if (found.kind == Scene::Kind::kicked) text += ", where the noise can take a run";
  if (found.kind == Scene::Kind::started) {
    const Vector x0 = subject.problem()->in_user_basis(found.situation.starts.row(0));
    text += found.situation.step == 0 ? ", which is a start like any other"
                                      : ", on the run from " + described_state(numbered("x", x0.size()), x0);
  }
  return subject.claim == nullptr ? text : text + domain_advice(subject, found.situation.step);
}

std::string coverage_text(const Subject& subject, const Hunt& hunt) {
  std::string text =
      fmt::format("no failure at {} states of this problem, over 12 decades or more and up to t = {:.3g}",
                  hunt.tried(), subject.time(static_cast<double>(subject.last_step)));
  if (subject.premises.are_any())
    text += fmt::format(", as far as {} in use holds", subject.premises.smoothness ? "the L" : "the mu");
  if (subject.is_in_the_mean())
    text += hunt.is_sampled() ? "; the means over noise were sampled" : "; the means over noise were exact";
  return text;
}

}  // namespace

std::string domain_advice(const Subject& subject, double step) {
  if (!subject.claim->inside().is(1)) return "";
  if (step >= static_cast<double>(subject.grid.steps))
    return fmt::format(". If the claim is only about the times run, give it the domain \"t < {:.6g}\"",
                       subject.grid.end);
  return subject.claim->domain ? "" : ". If the claim is not meant there, give it a domain";
}

std::string described_place(const Subject& subject, double step, const MethodState& state) {
  Vector values;
  for (const Block& block : subject.method.layout()) {
    values.conservativeResize(values.size() + block.variable->columns());
    values.tail(block.variable->columns()) = state[block.variable].row(0);
  }
  const std::string when = fmt::format("t = {:.6g}", subject.time(step));
  return fmt::format(
      "{}, {}", subject.is_discrete() ? fmt::format("step {} ({})", std::llround(step), when) : when,
      subject.claim != nullptr
          ? subject.claim->describe(values)
          : state_describer(subject.method, nullptr, subject.sde().as_flow()->shared_problem())(values));
}

void search_claim(const Subject& subject, const Chart& chart, const std::optional<Vector>& lowest,
                  Verdict& verdict) {
  Hunt hunt(subject, chart);
  std::optional<Catch> found = subject.needs_reach()
                                   ? hunt.in(Scene::Kind::started, subject.is_discrete() ? short_walk : 0)
                                   : std::nullopt;
  std::optional<Catch> off_the_runs;
  if (!found) found = hunt.in(Scene::Kind::anywhere, subject.last_step, lowest);
  if (found && found->kind == Scene::Kind::anywhere && subject.needs_reach()) {
    off_the_runs = std::move(found);
    found = hunt.on_longer_runs(off_the_runs->situation.step);
    if (!found) found = hunt.on_a_reversible_line(*off_the_runs);
  }
  if (const auto kink = found || subject.claim == nullptr ? std::nullopt : convex_kink(subject, chart))
    found = {{true, infinity}, *kink, Scene::Kind::anywhere, {}};
  if (found) {
    verdict.checks.push_back({"search", Status::violated, violation_text(subject, *found)});
    verdict.counter_example = example_of(subject, *found);
  } else if (hunt.tried() > 0) {
    verdict.checks.push_back(
        {"search", Status::holds, coverage_text(subject, hunt),
         subject.is_in_the_mean() ? examined_start(subject, {}).first.resolution : not_a_number});
    if (off_the_runs) {
      verdict.checks.back().detail += ", but for states that no run was seen to reach";
      // A longer run may yet get there, and is tested on every step.
      if (!subject.is_noisy() && (subject.claim == nullptr || !subject.claim->domain))
        verdict.checks.back().wish = {Wish::For::length};
      verdict.notes.push_back(
          fmt::format("{}. No run was seen to get there, so this is no violation, but a proof by induction "
                      "will need an invariant that rules it out",
                      failure_text(subject, *off_the_runs)));
    }
  } else if (subject.claim != nullptr && subject.claim->domain) {
    verdict.checks.push_back({"search", Status::inconclusive,
                              "no state was found in the domain at which the claim has a value; an equation "
                              "is too thin to find, so write it as a band"});
  } else {
    verdict.checks.push_back(
        {"search", Status::not_applicable,
         subject.claim == nullptr
             ? "the allowance is claimed only in the mean over a run, or L and mu hold nowhere"
             : "no state was found at which the claim has a value and the L and mu in use hold"});
  }
}

std::optional<std::string> fails_at_start(const Subject& subject, const Beginning& beginning) {
  const auto [finding, start] = examined_start(subject, beginning);
  if (!finding.fails) return std::nullopt;
  return fmt::format("{} on the run's first step, from {}", excess_text(subject, finding),
                     described_place(subject, start.step, start.state));
}

}  // namespace mirrorflow
