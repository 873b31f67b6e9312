#include <mirrorflow/discretize/scheme.hpp>
#include <mirrorflow/discretize/search/scene.hpp>
#include <mirrorflow/lib/system/excursion.hpp>
#include <mirrorflow/sde/integrator.hpp>
#include <mirrorflow/sde/noise/noise_source.hpp>

namespace mirrorflow {
namespace {

/// For one lane's way along the drift.
constexpr double most_solver_work = 3e5;

Tile in_all_lanes(TileIn one, Index width) { return one.replicate(width, 1); }

/// Whether a step of the flow may be taken there. Schedules were checked only on the run.
bool has_schedule(const Subject& subject, double step) {
  const MirrorFlow* flow = subject.sde().as_flow();
  if (flow == nullptr || step < static_cast<double>(subject.grid.steps)) return true;
  const Weights next = flow->weights(subject.time(step + 1));
  const Weights now = flow->weights(subject.time(step)).on_scale_of(next);
  return next.weight > now.weight && next.shrinkage >= now.shrinkage &&
         now.stiffness(flow->definition().mu) > 1e-290 * next.weight;
}

}  // namespace

Scene::Scene(const Subject& subject, const Chart& chart, Kind own_kind, Index last_step)
    : kind(own_kind),
      terrain(kind == Kind::anywhere  ? chart.of_states()
              : kind == Kind::started ? chart.of_starts()
                                      : chart.empty()),
      subject_(subject),
      chart_(chart),
      drivers_(subject.sde().noise().drivers),
      picks_noise_(subject.claim == nullptr && subject.is_noisy() &&
                   subject.sde().noise().kind != NoiseKind::sampled) {
  terrain.last_step = static_cast<double>(last_step);
  terrain.whole_steps = subject.is_discrete() || kind != Kind::anywhere;
  if (kind == Kind::kicked) {
    terrain.parts = {drivers_, drivers_};
    terrain.first_step = 1;
  }
  // A number that all paths share has its value only on a run.
  const auto is_shared = [](const Rule::State& state) { return state.variable->uniform; };
  if (kind == Kind::anywhere && subject.is_discrete() && subject.method.rule() != nullptr &&
      std::ranges::any_of(subject.method.rule()->states, is_shared))
    terrain.last_step = 0;
  if (!picks_noise_) return;
  terrain.parts.push_back(drivers_);
  for (Vector& anchor : terrain.anchors)
    anchor.conservativeResizeLike(Vector::Zero(anchor.size() + drivers_));
}

bool Scene::exists(const Subject& subject, const Chart& chart, Kind kind) {
  const NoiseKind noise = subject.sde().noise().kind;
  if (kind != Kind::kicked) return kind == Kind::anywhere || chart.knows_starts();
  // A long kick along a diffusion that changes with the state may land where no path can.
  return chart.knows_starts() && subject.last_step > 0 && subject.is_noisy() &&
         (subject.is_discrete() ? noise != NoiseKind::sampled : noise == NoiseKind::additive);
}

Index Scene::broods_for(double work, double steps) const {
  const Index size = std::accumulate(terrain.parts.begin(), terrain.parts.end(), Index{0});
  const double a_step = subject_.sde().work(terrain.brood) * (subject_.premises.are_any() ? 10 : 4);
  const double walked = kind == Kind::started ? terrain.last_step / 8 : kind == Kind::kicked ? 1 : 0;
  const double making = static_cast<double>(terrain.brood * (600 + 10 * size));
  return static_cast<Index>(std::clamp(work / (making + (steps + walked) * a_step), 24.0, 1200.0));
}

Lanes Scene::measured(double step, const Tile& points,
                      const std::function<Lanes(Situation&)>& measure) const {
  Lanes none = Lanes::Constant(points.rows(), not_a_number);
  const auto attempt = [&]() -> Lanes {
    if (!has_schedule(subject_, step)) return none;
    Situation situation = situation_at(step, points);
    const OtherStarts scope(situation.starts.size() > 0 ? &situation.starts : nullptr);
    const Lanes values = measure(situation);
    return (situation.outside > 0).select(none, values);
  };
  return excursion(attempt, none);
}

Lanes Scene::stretch(double step, const Tile& points) const {
  return measured(step, points, [&](Situation& situation) -> Lanes {
    const auto distances = [&] {
      const Tile x = subject_.method.position(situation.state);
      return Lanes((x.rowwise() - x.row(0)).matrix().rowwise().norm());
    };
    const Lanes before = distances();
    take_step(situation, std::llround(step), situation.noise);
    return distances() / before;
  });
}

Situation Scene::situation_at(double step, const Tile& points) const {
  const Index width = points.rows();
  Situation situation{{}, Lanes::Zero(width)};
  if (kind == Kind::kicked) {
    situation = kicked_at(std::llround(step), points);
  } else if (kind == Kind::started) {
    situation.starts = chart_.starts(points);
    situation.state = placed(subject_.method, subject_.grid.start, width, chart_.begun_at(situation.starts));
    walk(situation, 0, std::llround(step), true);
  } else {
    situation.state = placed(subject_.method, subject_.grid.start, width, chart_.states(points));
  }
  situation.step = step;
  situation.state.incidents.clear();
  situation.state.affected.clear();
  if (picks_noise_) {
    situation.noise = std::sqrt(subject_.grid.step_size) * points.rightCols(drivers_);
  } else if (subject_.claim == nullptr) {
    // The rows that a run's first path draws first, so that a run from here shows the same.
    const NoiseRequest request{subject_.seed, subject_.sde().noise()};
    situation.noise = in_all_lanes(NoiseSource(request, 0, 1).next(request, 1).values, width);
  } else {
    situation.noise = Tile::Zero(width, drivers_);
  }
  return situation;
}

Situation Scene::kicked_at(Index step, const Tile& points) const {
  const Index width = points.rows();
  const Index first = std::max<Index>(step - 2, 0);
  Situation situation = at_rest(first);
  for (Tile& tile : situation.state.tiles) tile = in_all_lanes(tile, width);
  situation.state.live = width;
  situation.outside = Lanes::Constant(width, situation.outside[0]);
  for (Index k = first; k < step; ++k) {
    const Tile kick =
        std::sqrt(subject_.grid.step_size) * points.middleCols((k - first) * drivers_, drivers_);
    const OtherStarts scope(&situation.starts);
    if (subject_.is_discrete()) {
      take_step(situation, k, kick);
      continue;
    }
    follow_drift(situation, k, k + 1);
    Tile& x = situation.state.tiles[0];
    Tile move = x;
    subject_.sde().diffuse(subject_.time(static_cast<double>(k + 1)), x, {subject_.grid.step_size, kick},
                           move);
    x += move;
  }
  return situation;
}

Situation Scene::at_rest(Index step) const {
  if (rests_.empty()) {
    const Tile starts = chart_.starts(Tile::Zero(1, subject_.problem()->dimension()).eval());
    rests_[0] = {placed(subject_.method, subject_.grid.start, 1, chart_.begun_at(starts)), Lanes::Zero(1),
                 starts};
  }
  const auto [earlier, known] = *std::prev(rests_.upper_bound(step));
  Situation situation = known;
  walk(situation, earlier, step, false);
  return rests_[step] = situation;
}

/// All lanes get the same noise, so that their heights can be compared.
void Scene::walk(Situation& situation, Index from, Index to, bool with_noise) const {
  if (from == to) return;
  if (!subject_.is_discrete()) return follow_drift(situation, from, to);
  const OtherStarts scope(&situation.starts);
  const NoiseRequest request{subject_.seed, subject_.sde().noise()};
  NoiseSource source(request, 0, 1);
  Tile noise = Tile::Zero(situation.state.live, drivers_);
  for (Index step = from; step < to; ++step) {
    if (step % 256 == 0) stop_if_interrupted();
    if (with_noise && drivers_ > 0)
      noise = in_all_lanes(source.next(request, subject_.grid.step_size).values, noise.rows());
    take_step(situation, step, noise);
  }
}

void Scene::take_step(Situation& situation, Index step, TileIn noise) const {
  const Method& method = subject_.method;
  const Tile before = subject_.premises.are_any() ? method.position(situation.state) : Tile();
  method.advance(subject_.step_from(static_cast<double>(step), noise), situation.state);
  if (subject_.premises.are_any())
    situation.outside += subject_.premises.fail(points_of_step(method, before, situation.state));
}

/// Not by the method itself, whose steps were chosen for another start.
void Scene::follow_drift(Situation& situation, Index from, Index to) const {
  const auto solver =
      error_controlled(1e-9, most_solver_work + 50 * subject_.sde().work(1) * static_cast<double>(to - from));
  const double start = subject_.time(static_cast<double>(from));
  const double end = subject_.time(static_cast<double>(to));
  Tile& states = situation.state.tiles[0];
  for (Index lane = 0; lane < states.rows(); ++lane) {
    const Tile own_start = situation.starts.row(std::min(lane, situation.starts.rows() - 1));
    const OtherStarts scope(&own_start);
    Tile state = states.row(lane);
    IntegratorMemory memory;
    solver->step(subject_.sde(), {start, end, 1, {end - start, {nullptr, 1, 0}}}, state, memory);
    states.row(lane) = state;
  }
}

std::vector<Tile> points_of_step(const Method& method, const Tile& before, const MethodState& after) {
  if (method.integrator() != nullptr) return {before};
  std::vector<Tile> points{before, method.position(after)};
  if (const Scheme* scheme = scheme_of(method)) {
    if (Tile query = scheme->query(after); (query != before).any()) points.push_back(std::move(query));
  }
  return points;
}

}  // namespace mirrorflow
