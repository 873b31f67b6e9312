#include <mirrorflow/discretize/observers/generator.hpp>
#include <mirrorflow/discretize/search/kinks.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/random/random.hpp>

namespace mirrorflow {
namespace {

/// Formulas that change sign at the kinks of V. A root may have one at the origin, which is tried too.
std::optional<std::vector<Expression>> creases_of(const Subject& subject) {
  if (subject.is_discrete() || !subject.is_noisy()) return std::nullopt;
  std::vector<Expression> creases;
  bool has_root = false;
  has_part(subject.claim->energy, [&](const Node& part) {
    if (part.uniform) return false;
    if (part.op == Op::abs) creases.push_back(part.arguments[0]);
    if (part.op == Op::min || part.op == Op::max) creases.push_back(part.arguments[0] - part.arguments[1]);
    has_root = has_root || part.op == Op::sqrt || (part.op == Op::power && !part.arguments[1].is(2));
    return false;
  });
  return creases.empty() && !has_root ? std::nullopt : std::optional(creases);
}

/// Positive where the slope of V along the noise jumps upward.
Lanes slope_jumps(const Subject& subject, const Generator& generator, double t, const Tile& x) {
  Tile increments(x.rows(), subject.sde().noise().drivers);
  RandomStreams(0, 0, x.rows(), Purpose::probing).normals(increments);
  const auto kick_at = [&](const Tile& states) {
    Tile kick = states;
    subject.sde().diffuse(t, states, {1, increments}, kick);
    return kick;
  };
  const Tile kick = kick_at(x);
  const double scale = subject.sde().initial_state().norm();
  const Lanes reach = 1e-8 * (squared_norm(x).sqrt() + (scale > 0 ? scale : 1)) / squared_norm(kick).sqrt();
  const auto slope = [&](double share) {
    Lanes found(x.rows());
    generator.slope(t, Tile(x + kick.colwise() * (share * reach)), kick, found);
    return found;
  };
  // Noise that vanishes at the kink, as that of a price does at zero, does not cross it.
  const Lanes beside = squared_norm(kick_at(x + kick.colwise() * reach));
  // A smooth bend would shrink with the distance.
  const Lanes jump = slope(0.01) - slope(-0.01);
  Tile terms(x.rows(), Generator::terms);
  generator.work_out(t, x, terms);
  return (jump > 0.9 * (slope(1) - slope(-1)).abs() && jump > 1e-6 * slope(1).abs() &&
          squared_norm(kick) > 0.9 * beside && terms.col(Generator::inside) > 0)
      .cast<double>();
}

/// Moves each of `points` toward its partner, as far as a crease that lies between them.
void bisect(const Scene& scene, const Subject& subject, const Program& creases, double step, Tile& points,
            Tile partners) {
  const auto signs_at = [&](const Tile& at) {
    Tile signs = Tile::Zero(at.rows(), creases.output_columns());
    scene.measured(step, at, [&](Situation& situation) {
      signs = evaluated(creases, subject.time(step), 0, situation.state).sign();
      return situation.outside;
    });
    return signs;
  };
  const Tile first = signs_at(points);
  const Tile second = signs_at(partners);
  std::vector<Index> chosen(points.rows());
  for (Index lane = 0; lane < points.rows(); ++lane) {
    for (Index tried = 0;
         tried < first.cols() && (tried == 0 || first(lane, chosen[lane]) == second(lane, chosen[lane]));
         ++tried)
      chosen[lane] = (lane + tried) % first.cols();
  }
  for (int halving = 0; halving < 70; ++halving) {
    const Tile middle = (points + partners) / 2;
    const Tile signs = signs_at(middle);
    for (Index lane = 0; lane < points.rows(); ++lane)
      (signs(lane, chosen[lane]) == first(lane, chosen[lane]) ? points : partners).row(lane) =
          middle.row(lane);
  }
}

}  // namespace

std::optional<Situation> convex_kink(const Subject& subject, const Chart& chart) {
  constexpr Index lanes = 64;
  const auto creases = creases_of(subject);
  if (!creases) return std::nullopt;
  const Generator generator(subject.sde(), *subject.claim, subject.resolution);
  const Scene scene(subject, chart, Scene::Kind::anywhere, subject.last_step);
  RandomStreams streams(0, 0, lanes, Purpose::probing);
  for (const double step : {0.0, 0.618 * static_cast<double>(subject.grid.steps)}) {
    std::array<Tile, 2> ends;
    for (Tile& points : ends) {
      points.resize(lanes, std::ranges::fold_left(scene.terrain.parts, Index{0}, std::plus{}));
      streams.normals(points);
      for (Index lane = 0; lane < lanes; ++lane) points.row(lane) *= std::pow(10.0, (lane + 3) % 8 - 3);
    }
    if (!creases->empty()) bisect(scene, subject, Program(*creases), step, ends[0], ends[1]);
    ends[0].bottomRows(1).setZero();
    const Lanes jumps = scene.measured(step, ends[0], [&](Situation& situation) {
      return slope_jumps(subject, generator, subject.time(step), situation.state.tiles[0]);
    });
    for (Index lane = 0; lane < lanes; ++lane) {
      Situation found;
      if (jumps[lane] > 0)
        scene.measured(step, Tile(ends[0].row(lane)),
                       [&](Situation& situation) { return (found = situation).outside; });
      if (jumps[lane] > 0 && is_on_convex_kink(subject, found)) return found;
    }
  }
  return std::nullopt;
}

bool is_on_convex_kink(const Subject& subject, const Situation& situation) {
  return creases_of(subject) &&
         slope_jumps(subject, Generator(subject.sde(), *subject.claim, subject.resolution),
                     subject.time(situation.step), situation.state.tiles[0].topRows(1))[0] > 0;
}

}  // namespace mirrorflow
