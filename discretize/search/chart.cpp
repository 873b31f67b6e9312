#include <mirrorflow/discretize/search/chart.hpp>
#include <mirrorflow/discretize/search/signs.hpp>
#include <mirrorflow/lib/formula/oracles.hpp>
#include <mirrorflow/lib/linalg/linear_algebra.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/system/excursion.hpp>

namespace mirrorflow {
namespace {

/// The Hessian's eigenvectors by increasing curvature; of a large one, what some steps of Lanczos's method
/// make of them.
Matrix hessian_directions(const Objective& objective, const Vector& x) {
  constexpr Index most = 40;
  const Index count = std::min(x.size(), most);
  Matrix basis(x.size(), count);
  Matrix images(x.size(), count);
  RandomStreams stream(0, 0, 1, Purpose::probing);
  Vector next = Vector::Zero(x.size());
  Vector spare(x.size());
  for (Index k = 0; k < count; ++k) {
    // It takes over where the images span no more.
    stream.normals(into(spare));
    next += (next.isZero(0) ? 1 : 1e-10 * next.norm()) * spare.normalized();
    for (Index pass = 0; pass < 2 * k; ++pass) next -= basis.col(pass % k).dot(next) * basis.col(pass % k);
    basis.col(k) = spare = next.normalized();
    objective.curvature(as_tile(x), as_tile(spare), into(next));
    if (!next.allFinite()) return {};
    images.col(k) = next;
  }
  const Matrix projected = basis.transpose().lazyProduct(images);
  return basis.lazyProduct(spectrum((projected + projected.transpose()) / 2).vectors);
}

/// Some of the run's, and some later ones, for a claim whose domain reads only the time.
std::vector<double> claimed_times(const Subject& subject) {
  const Program inside({subject.claim->inside()});
  std::vector<double> times;
  Tile value(1, 1);
  for (int k = 0; k < 12; ++k) {
    const auto steps = static_cast<double>(subject.grid.steps);
    const double step = k < 8
                            ? steps * std::fmod(0.618 * k, 1)
                            : steps * std::pow(static_cast<double>(subject.last_step) / steps, (k - 7) / 4.0);
    inside.run({subject.time(step), 0}, {}, value);
    if (k < 8 || value(0, 0) > 0) times.push_back(subject.time(step));
  }
  return times;
}

/// The steps at and before each number that a condition compares with t or k.
std::vector<double> named_steps(const Subject& subject) {
  std::vector<double> steps;
  has_part(subject.formulas(), [&](const Node& part) {
    for (std::size_t side = 0; part.op == Op::below && part.uniform && side < 2; ++side) {
      const Expression& number = part.arguments[side];
      const Expression& clock = part.arguments[1 - side];
      if ((number->op != Op::constant && number->op != Op::parameter) ||
          (clock != time_input() && clock != step_input()))
        continue;
      const double step = clock == step_input()
                              ? number->value
                              : (number->value - subject.grid.start) / subject.grid.step_size;
      steps.insert(steps.end(), {step - 1, step});
    }
    return false;
  });
  return steps;
}

/// A start that is typed as numbers is an x0 like any other, and so is each state that starts at the same
/// ones.
std::vector<Expression> starts_in_x0(const Subject& subject, const Expression& x0) {
  std::vector<Expression> starts = start_formulas(subject.method);
  if (starts.empty() || !starts[0].is(Oracle::typed_vector)) return starts;
  const Vector numbers = subject.sde().initial_state();
  const StateLayout layout = subject.method.layout();
  for (std::size_t b = 0; b < starts.size(); ++b) {
    if (starts[b].is(Oracle::typed_vector) &&
        numbers.segment(layout[b].variable->variable.index, x0->components) == numbers.head(x0->components))
      starts[b] = x0;
  }
  return starts;
}

}  // namespace

Chart::Chart(const Subject& subject) : subject_(subject), layout_(subject.method.layout()) {
  terrain_.whole_steps = subject.is_discrete();
  terrain_.marked_steps = named_steps(subject);
  if (subject.problem() != nullptr) {
    chart_problem();
  } else if (subject.claim->needs_reach()) {
    signs_ = excursion([&] { return held_signs(subject.sde(), claimed_times(subject)); },
                       Vector(subject.sde().initial_state().array().sign()));
  }
  chart_blocks();
  for (const Part& part : parts_) {
    // The range is about 1 as well, in case the start is no guide.
    terrain_.nearest = std::clamp(1e-6 / part.scale, 1e-12, terrain_.nearest);
    terrain_.farthest = std::clamp(1e6 / part.scale, terrain_.farthest, 1e12);
  }
}

void Chart::chart_problem() {
  const Problem& problem = *subject_.problem();
  const Geometry& geometry = problem.geometry();
  const std::optional<Problem> local = problem.about_local_minimum();
  Vector centre = problem.is_solved() ? problem.optimum() : local ? local->optimum() : problem.start();
  // An optimum on the boundary may have no dual.
  if (!geometry.is_projection()) centre += 1e-9 * (problem.start() - centre);
  const double distance = (problem.start() - centre).norm();
  const bool has_scale = geometry.is_projection() && distance > 1e-9 * centre.norm();
  start_ = {0, geometry.dual_of(centre), has_scale ? distance : 1, true};
  terrain_.directions = hessian_directions(problem.objective(), centre);
  start_formulas_ =
      starts_in_x0(subject_, Oracles(std::shared_ptr<const Problem>(&problem, [](auto) {})).start());
  if (!start_formulas_.empty()) start_program_ = Program(start_formulas_);
}

void Chart::chart_blocks() {
  const MethodState start = placed(subject_.method, subject_.grid.start, 1, {});
  const Problem* problem = subject_.problem();
  const Blocks at_rest =
      knows_starts() ? begun_at(starts(Tile::Zero(1, problem->dimension()).eval())) : Blocks();
  const std::vector<bool> matters = blocks_that_matter(subject_.method, subject_.claim);
  for (std::size_t b = 0; b < layout_.size(); ++b) {
    if (!matters[b]) continue;
    const Vector value = start[layout_[b].variable].row(0);
    Part part{b, Vector::Zero(value.size()), value.isZero(0) ? 1 : value.norm(), false};
    if (problem != nullptr && layout_[b].variable->components == problem->dimension()) {
      const bool starts_in_set =
          knows_starts() && start_formulas_[b].is(Oracle::start) && !problem->geometry().is_projection();
      part = start_;
      part.block = b;
      part.is_point = b == 0 || starts_in_set;
      if (!part.is_point)
        part.centre = knows_starts() && at_rest[b].allFinite() ? Vector(at_rest[b].row(0)) : value;
    }
    parts_.push_back(part);
    run_start_.conservativeResize(run_start_.size() + value.size());
    run_start_.tail(value.size()) = anchor_of(part, value);
  }
}

Vector Chart::anchor_of(const Part& part, const Vector& value) const {
  return ((part.is_point ? subject_.problem()->geometry().dual_of(value) : value) - part.centre) / part.scale;
}

Tile Chart::values_of(const Part& part, TileIn points) const {
  Tile values = (part.scale * points).rowwise() + part.centre.array().transpose();
  if (!part.is_point || subject_.problem()->geometry().is_whole_space()) return values;
  const Problem& problem = *subject_.problem();
  Tile in_set = values;
  problem.geometry().to_primal(values, in_set);
  // No run starts where an entry has underflowed.
  if (problem.geometry().keeps_duals()) in_set += 1e-30 * repeated(problem.start(), points.rows());
  return in_set;
}

Terrain Chart::of_states() const {
  Terrain terrain = terrain_;
  for (const Part& part : parts_) terrain.parts.push_back(part.centre.size());
  if (run_start_.allFinite()) terrain.anchors = {run_start_};
  return terrain;
}

Terrain Chart::of_starts() const {
  Terrain terrain = terrain_;
  terrain.parts = {start_.centre.size()};
  terrain.anchors = {anchor_of(start_, subject_.problem()->start())};
  return terrain;
}

Blocks Chart::states(TileIn points) const {
  Blocks blocks(layout_.size());
  Index first = 0;
  for (const Part& part : parts_) {
    Tile& values = blocks[part.block] = values_of(part, points.columns(first, part.centre.size()));
    const Block& block = layout_[part.block];
    for (Index j = 0; j < values.cols(); ++j) {
      double sign = signs_.size() > 0 ? signs_[block.variable->variable.index + j] : not_a_number;
      if (std::isnan(sign) && block.value != block.variable) sign = 1;
      if (!std::isnan(sign)) values.col(j) = sign * values.col(j).abs();
    }
    first += values.cols();
  }
  return blocks;
}

Tile Chart::starts(TileIn points) const { return values_of(start_, points.columns(0, start_.centre.size())); }

Blocks Chart::begun_at(const Tile& starts) const {
  const OtherStarts scope(&starts);
  Tile values(starts.rows(), start_program_->output_columns());
  start_program_->run({subject_.grid.start, 0}, {}, values);
  Blocks blocks;
  Index first = 0;
  for (const Block& block : layout_) {
    blocks.emplace_back(values.middleCols(first, block.variable->columns()));
    first += block.variable->columns();
  }
  return blocks;
}

}  // namespace mirrorflow
