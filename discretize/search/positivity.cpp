#include <mirrorflow/discretize/observers/generator.hpp>
#include <mirrorflow/discretize/search/positivity.hpp>
#include <mirrorflow/discretize/search/scene.hpp>
#include <mirrorflow/discretize/search/search.hpp>
#include <mirrorflow/lib/formula/oracles.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

constexpr double descent_work = 6e6;

/// A formula of the state as a height, in the claim's domain.
class Relief {
 public:
  Relief(const Subject& subject, const Scene& scene, const Expression& formula)
      : subject_(subject), scene_(scene), program_({formula, subject.claim->inside()}) {}

  Lanes operator()(double step, const Tile& points) const {
    return scene_.measured(step, points, [&](Situation& situation) -> Lanes {
      const Tile values = evaluated(program_, subject_.time(step), std::llround(step), situation.state);
      if (!subject_.is_discrete())
        situation.outside += 1 - has_equation(subject_.sde(), subject_.time(step), situation.state.tiles[0]);
      if (subject_.premises.are_any())
        situation.outside += subject_.premises.fail({subject_.method.position(situation.state)});
      return (values.col(1) > 0).select(values.col(0), not_a_number);
    });
  }

  std::vector<Summit> summits(const Terrain& terrain) const {
    const auto finite = [this](double step, const Tile& points) -> Lanes {
      return (*this)(step, points).min(1e300);
    };
    return climb(terrain, finite, scene_.broods_for(descent_work, 1));
  }

 private:
  const Subject& subject_;
  const Scene& scene_;
  Program program_;
};

/// The point with all its entries, or only one, times powers of `factor`.
Tile ray(const Vector& point, std::optional<Index> entry, double factor, Index count) {
  Tile points = repeated(point, count);
  for (Index k = 1; k < count; ++k) {
    if (!entry) points.row(k) = factor * points.row(k - 1);
    if (entry) points(k, *entry) = factor * points(k - 1, *entry);
  }
  return points;
}

/// Whether heights grow by steps that do not shrink, as even a logarithm's do, for as long as they have
/// values.
bool grows_without_end(const Lanes& heights) {
  Index count = 0;
  while (count < heights.size() && std::isfinite(heights[count])) ++count;
  if (count < heights.size() && heights[count] == infinity) return true;
  if (count < heights.size()) return false;
  const Lanes gains = heights.tail(count - 1) - heights.head(count - 1);
  return gains.minCoeff() > 0 && gains[count - 2] > 0.3 * gains[0] && heights[count - 1] > 0;
}

struct Depth {
  Summit deepest;  ///< of minus V, less its rounding
  bool is_unbounded = false;
  std::string place{};
};

/// Follows a valley that no ray from the origin stays in, with ever longer strides. It returns whether that
/// goes on falling far beyond the search's range.
bool falls_along_valley(const Relief& relief, const Terrain& terrain, Summit& summit) {
  constexpr int most_strides = 40;
  Terrain around = terrain;
  around.anchors.clear();
  around.first_step = around.last_step = summit.step;
  const double first_height = summit.height;
  const double far = 1e4 * std::max(summit.point.norm(), 1e3);
  Vector stride = Vector::Zero(summit.point.size());
  for (int count = 0, failures = 0; count < most_strides && failures < 3 && summit.point.norm() < far;
       ++count) {
    const Vector guess = summit.point + stride;
    around.farthest = 0.1 * (guess.norm() + 1);
    around.nearest = 1e-9 * around.farthest;
    const auto shifted = [&](double step, const Tile& points) {
      return relief(step, points.rowwise() + guess.array().transpose());
    };
    const std::vector<Summit> found = climb(around, shifted, 48);
    if (found.empty() || !(found[0].height > summit.height + 1e-3 * std::abs(summit.height))) {
      ++failures;
      stride /= 4;
      continue;
    }
    failures = 0;
    stride = 3 * (guess + found[0].point - summit.point);
    summit.point = guess + found[0].point;
    summit.height = found[0].height;
  }
  return summit.point.norm() >= far && summit.height > 100 * first_height;
}

std::optional<Depth> depth_in(const Subject& subject, const Scene& scene) {
  constexpr Index most_entries = 16;
  constexpr std::size_t most_summits = 4;
  const Expression& energy = subject.claim->energy;
  const Relief relief(subject, scene,
                      -energy - choice(is_below(subject.resolution.error_of(energy), infinity),
                                       subject.resolution.error_of(energy), 0));
  const Relief plain(subject, scene, -energy);
  std::vector<Summit> summits = plain.summits(scene.terrain);
  if (summits.empty()) return std::nullopt;
  summits.resize(std::min(summits.size(), most_summits));
  Depth depth{summits[0]};
  depth.deepest.height = relief(summits[0].step, as_tile(summits[0].point))[0];
  const auto unbounded_at = [&](double step, const Vector& point) {
    depth.is_unbounded = true;
    depth.deepest.step = step;
    const double value = -plain(step, as_tile(point))[0];
    scene.measured(step, as_tile(point), [&](Situation& situation) {
      depth.place = fmt::format("{:.3g} at {}", value, described_place(subject, step, situation.state));
      return situation.outside;
    });
    return depth;
  };
  // A place within the times run is named first.
  Summit early = summits[0];
  early.step = std::min(early.step, static_cast<double>(subject.grid.steps - 1));
  summits.insert(summits.begin(), early);
  for (const Summit& summit : summits) {
    for (Index entry = -1; entry < std::min(summit.point.size(), most_entries); ++entry) {
      for (const double factor : {100.0, 0.01}) {
        const Tile points = ray(summit.point, entry < 0 ? std::nullopt : std::optional(entry), factor, 6);
        const Lanes heights = plain(summit.step, points);
        if (grows_without_end(heights) && (relief(summit.step, points) > 0).any())
          return unbounded_at(summit.step, points.row(std::isfinite(heights[1]) ? 1 : 0));
      }
    }
  }
  if (depth.deepest.height > 0 && falls_along_valley(relief, scene.terrain, depth.deepest))
    return unbounded_at(relief(early.step, as_tile(depth.deepest.point))[0] > depth.deepest.height / 1e3
                            ? early.step
                            : depth.deepest.step,
                        depth.deepest.point);
  return depth;
}

/// The least ratio of two formulas at the end of the run; NaN if it may tend to zero.
double least_ratio(const Subject& subject, const Scene& scene, const Expression& over,
                   const Expression& under, bool only_far) {
  Terrain terrain = scene.terrain;
  const bool reaches_end = terrain.last_step + 1 >= static_cast<double>(subject.grid.steps);
  terrain.first_step = terrain.last_step = static_cast<double>(subject.grid.steps);
  terrain.anchors.clear();
  terrain.nearest = 0.01;
  const Relief relief(subject, scene, choice(is_below(0, under), -over / under, not_a_number));
  const std::vector<Summit> summits = relief.summits(terrain);
  if (summits.empty() || !reaches_end) return not_a_number;
  const double least = -summits[0].height;
  for (const double factor : {1000.0, only_far ? 1.0 : 0.01}) {
    if (-relief(summits[0].step, ray(summits[0].point, std::nullopt, factor, 2))[1] < 0.9 * least)
      return not_a_number;
  }
  // The climb has stalled in a curved valley, along which the ratio may fall on.
  if (-relief(summits[0].step, ray(summits[0].point, std::nullopt, 1.05, 2))[1] > 1.5 * least)
    return not_a_number;
  const double typical = -relief(summits[0].step, Tile::Ones(1, summits[0].point.size()))[0];
  return least > 0 && !(least < 1e-8 * typical) ? least : not_a_number;
}

std::string consequence(const Subject& subject, const Scene& scene, double floor, double bound) {
  const LyapunovClaim& claim = *subject.claim;
  if (!claim.inside().is(1) && (!claim.needs_reach() || !std::isfinite(bound)))
    return "The claim bounds V only for as long as a run stays in the domain";
  if (!std::isfinite(bound))
    return "The claim gives no bound by itself, since its rate or offset depends on the state, or outweighs "
           "a step";
  const char* mean = subject.is_noisy() ? "the mean of " : "";
  const std::string gives =
      fmt::format("The claim gives {}V <= {:.3g} at t = {:.6g}", mean, bound, subject.grid.end);
  const Expression above = claim.energy - floor;
  const StateLayout layout = subject.method.layout();
  if (const Problem* problem = subject.problem(); problem != nullptr && problem->is_solved()) {
    const Oracles oracles(std::shared_ptr<const Problem>(problem, [](auto) {}));
    const Expression& x = layout[0].value;
    for (const auto& [name, measure] : {std::pair{"gap(x)", oracles.gap(x)},
                                        {"|x - x*|^2", dot(x - oracles.optimum(), x - oracles.optimum())}}) {
      if (const double ratio = least_ratio(subject, scene, above, measure, false); ratio > 0)
        return fmt::format("{} and, as {} >= {:.3g} {} there at all states tried, {}{} <= {:.3g}", gives,
                           floor < 0 ? fmt::format("V + {:.3g}", -floor) : "V", ratio, name, mean, name,
                           (bound - floor) / ratio);
    }
    return gives + ", but no bound on the gap was found to follow";
  }
  Expression squared_length = 0;
  for (const Block& block : layout)
    squared_length = squared_length + (block.value->components > 0 ? dot(block.value, block.value)
                                                                   : block.value * block.value);
  for (const auto& [name, measure] : {std::pair{"second", squared_length}, {"first", sqrt(squared_length)}}) {
    if (least_ratio(subject, scene, above + std::abs(bound - floor), measure, true) > 0)
      return fmt::format("{} and, by the growth of V, a bound on the state's {} moment", gives, name);
  }
  return gives + ", but no moment of the state was found to follow";
}

}  // namespace

std::optional<Vector> check_positivity(const Subject& subject, const Chart& chart, double bound,
                                       Verdict& verdict) {
  const Scene anywhere(subject, chart, Scene::Kind::anywhere, subject.last_step);
  const std::optional<Depth> overall = depth_in(subject, anywhere);
  if (!overall) {
    verdict.checks.push_back(
        {"positivity", Status::not_applicable, "V has a value at no state that was tried"});
    return std::nullopt;
  }
  std::optional<Depth> depth = overall;
  for (const Scene::Kind kind : {Scene::Kind::started, Scene::Kind::kicked}) {
    if (!overall->is_unbounded || !subject.needs_reach() || !Scene::exists(subject, chart, kind)) continue;
    depth = depth_in(subject, Scene(subject, chart, kind, std::min<Index>(subject.last_step, 16)));
    if (depth && depth->is_unbounded) break;
  }
  if (depth && depth->is_unbounded) {
    verdict.follows = "Nothing follows from the claim, since V can fall for ever";
    verdict.checks.push_back({"positivity", Status::violated,
                              fmt::format("V is not bounded below: it is {}, and falls on from there. {}",
                                          depth->place, verdict.follows)});
    verdict.checks.back().detail += domain_advice(subject, depth->deepest.step);
    return std::nullopt;
  }
  std::string found = "V is not negative at any state tried";
  if (overall->is_unbounded) {
    found = "V is bounded below on the runs tried";
    verdict.follows = "What the claim gives depends on an invariant that keeps V bounded below";
    verdict.notes.push_back(
        fmt::format("V is {}, and falls on from there. No run was seen to get there, but a proof will need "
                    "an invariant that rules it out",
                    overall->place));
  } else {
    const double floor = std::fmin(-overall->deepest.height, 0);
    if (floor < 0)
      found = fmt::format("V is bounded below at each time, and the least value found is {:.3g}", floor);
    verdict.follows = consequence(subject, anywhere, floor, bound);
  }
  verdict.checks.push_back({"positivity", Status::holds, found + ". " + verdict.follows});
  return overall->deepest.point;
}

}  // namespace mirrorflow
