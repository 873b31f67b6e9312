#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <algorithm>
#include <map>
#include <set>

namespace mirrorflow {

namespace {

constexpr int state_tile = 0;
constexpr int increment_tile = 1;
constexpr int direction_tile = 2;

bool reads_state(const Expression& formula) {
  return reads(formula, [](Variable v) { return v.tile == state_tile; });
}

std::vector<Expression> shaped(std::vector<Expression> formulas, const std::vector<Expression>& like) {
  for (std::size_t i = 0; i < formulas.size(); ++i) formulas[i] = formulas[i].spread_to(like[i]->components);
  return formulas;
}

/// Nothing if some function has no known derivative.
std::optional<Program> slope_program(const std::vector<Expression>& formulas, const SdeFormulas& sde) {
  const std::vector<Expression> direction = sde.variables_in(direction_tile);
  std::vector<Expression> slopes;
  for (const Expression& formula : formulas) {
    if (!is_differentiable(formula)) return std::nullopt;
    slopes.push_back(derivative(formula, sde.variables, direction));
  }
  return Program(shaped(slopes, sde.variables));
}

/// x1, x2, ...; or x_1, x_2, ... if one of those is the name of another column.
std::vector<std::string> component_names(std::string stem, Index count, std::set<std::string>& taken) {
  const auto is_taken = [&](const std::string& name) { return taken.contains(name); };
  while (std::ranges::any_of(numbered(stem, count), is_taken)) stem += '_';
  std::vector<std::string> names = numbered(stem, count);
  taken.insert(names.begin(), names.end());
  return names;
}

}  // namespace

Expression SdeFormulas::add_state(const std::string& name, Index components, bool nonnegative) {
  variables.push_back(Expression::input({state_tile, dimension()}, components));
  visible.push_back({name, nonnegative ? Expression::apply(Op::max, variables.back(), 0) : variables.back()});
  return visible.back().formula;
}

void SdeFormulas::set_diagonal_diffusion(const std::vector<Expression>& entries) {
  // Among vectors, a state without noise draws none: that keeps a flow typed as formulas on the built-in
  // one's path.
  const bool skip_silent = has_vectors();
  noise.clear();
  drivers = 0;
  for (std::size_t i = 0; i < entries.size(); ++i) {
    noise.push_back(entries[i] * Expression::input({increment_tile, drivers}, variables[i]->components));
    if (!(skip_silent && entries[i].is(0))) drivers += variables[i]->columns();
  }
}

void SdeFormulas::set_matrix_diffusion(const std::vector<std::vector<Expression>>& rows) {
  // A column is a vector of Brownian motions if it drives a vector.
  noise.assign(rows.size(), 0);
  drivers = 0;
  for (std::size_t k = 0; k < rows[0].size(); ++k) {
    std::optional<Index> components;
    for (std::size_t i = 0; i < rows.size(); ++i) {
      if (rows[i][k].is(0)) continue;
      if (components.value_or(variables[i]->components) != variables[i]->components)
        refuse("column {} drives both a scalar and a vector; give each its own column", k + 1);
      components = variables[i]->components;
      noise[i] = noise[i] + rows[i][k] * Expression::input({increment_tile, drivers}, *components);
    }
    drivers += std::max<Index>(components.value_or(0), 1);
  }
}

Index SdeFormulas::dimension() const {
  return variables.empty() ? 0 : variables.back()->variable.index + variables.back()->columns();
}

std::vector<Expression> SdeFormulas::variables_in(int tile) const {
  std::vector<Expression> moved;
  moved.reserve(variables.size());
  for (const Expression& variable : variables)
    moved.push_back(Expression::input({tile, variable->variable.index}, variable->components));
  return moved;
}

FormulaSde::FormulaSde(SdeFormulas formulas) : formulas_(std::move(formulas)) {
  const SdeFormulas& sde = formulas_;
  if (sde.initial.size() != sde.dimension() || sde.drift.size() != sde.variables.size() ||
      sde.noise.size() != sde.variables.size()) {
    refuse("an SDE needs a start, a drift and a diffusion for each of its {} states", sde.variables.size());
  }
  if (sde.stratonovich && has_condition_on_state(sde.noise))
    refuse(
        "a diffusion with a condition on the state may jump, and then has no Stratonovich correction; write "
        "it with abs, min and max, or in Itô's sense");
  drift_ = Program(shaped(sde.drift, sde.variables));
  noise_ = Program(shaped(sde.noise, sde.variables));
  work_.add(sde.drift);
  work_.add(sde.noise);
  noise_slope_ = slope_program(sde.noise, sde);
  kind_ = classify_noise();
  if (kind_ == NoiseKind::none) formulas_.drivers = 0;
  if (kind_ <= NoiseKind::additive) formulas_.stratonovich = false;
  if (!sde.stratonovich) drift_slope_ = slope_program(sde.drift, sde);

  std::vector<Expression> states;
  std::vector<Expression> quantities;
  const auto add_quantity = [&](const SdeFormulas::Named& named) {
    outputs_.quantities.push_back(named.name);
    quantities.push_back(named.formula);
    if (!sde.problem || (named.name != name_of(Role::gap) && named.name != name_of(Role::objective)))
      outputs_.users_names.push_back(named.name);
  };
  if (sde.has_vectors()) std::ranges::for_each(sde.observables, add_quantity);
  for (const SdeFormulas::Named& state : sde.visible) {
    if (state.formula->components == 0) add_quantity(state);
  }
  if (!sde.has_vectors()) std::ranges::for_each(sde.observables, add_quantity);
  if (!sde.has_vectors()) outputs_.observables = std::ssize(sde.observables);
  std::set<std::string> taken(outputs_.quantities.begin(), outputs_.quantities.end());
  for (const SdeFormulas::Named& state : sde.visible) {
    if (state.formula->components == 0) continue;
    states.push_back(state.formula);
    std::ranges::move(component_names(state.name, state.formula->components, taken),
                      std::back_inserter(outputs_.state));
  }
  visible_ = Program(states);
  quantities_ = Program(quantities);
}

void FormulaSde::drift(double t, TileIn x, TileOut out) const {
  drift_.run({t}, {x}, out);
  if (!formulas_.stratonovich) return;
  Scratch correction(x);
  ito_correction(t, x, correction);
  out += correction;
}

void FormulaSde::diffuse(double t, TileIn x, const Increment& increment, TileOut out) const {
  noise_.run({t}, {x, increment.values}, out);
}

void FormulaSde::drift_slope(double t, TileIn x, TileIn direction, TileOut out) const {
  drift_slope_ ? drift_slope_->run({t}, {x, x, direction}, out) : Sde::drift_slope(t, x, direction, out);
}

void FormulaSde::diffusion_slope(double t, TileIn x, TileIn direction, const Increment& increment,
                                 TileOut out) const {
  noise_slope_ ? noise_slope_->run({t}, {x, increment.values, direction}, out)
               : Sde::diffusion_slope(t, x, direction, increment, out);
}

void FormulaSde::write_state(TileIn x, TileOut out) const {
  if (!formulas_.problem) return visible_.run({0}, {x}, out);
  Scratch working(out);
  visible_.run({0}, {x}, working);
  const Index d = formulas_.problem->dimension();
  for (Index first = 0; first < out.cols(); first += d)
    formulas_.problem->to_user_basis(working.columns(first, d), out.columns(first, d));
}

Tile FormulaSde::position(TileIn x) const {
  if (formulas_.has_vectors()) return x.columns(0, formulas_.variables[0]->columns());
  Tile seen = x;
  for (Index j = 0; j < x.cols(); ++j) {
    if (formulas_.visible[j].formula->op == Op::max) seen.col(j) = (x.col(j) < 0).select(0.0, x.col(j));
  }
  return seen;
}

StateLayout FormulaSde::layout() const {
  StateLayout blocks;
  for (std::size_t i = 0; i < formulas_.variables.size(); ++i)
    blocks.push_back({formulas_.visible[i].name, formulas_.variables[i], formulas_.visible[i].formula});
  return blocks;
}

double FormulaSde::work(Index lanes) const {
  const double a_call = formulas_.problem ? formulas_.problem->objective().gradient_work(lanes) : 0;
  return Sde::work(lanes) + work_.on(lanes) + static_cast<double>(work_.calls) * a_call;
}

NoiseKind FormulaSde::classify_noise() const {
  const SdeFormulas& sde = formulas_;
  if (std::ranges::all_of(sde.noise, [](const Expression& row) { return row.is(0); })) return NoiseKind::none;
  if (std::ranges::none_of(sde.noise, reads_state)) return NoiseKind::additive;
  // The rules for the other kinds take slopes or differences of the noise, which a jump would spoil.
  if (has_condition_on_state(sde.noise)) return NoiseKind::general;
  bool diagonal = true;
  std::map<Index, std::size_t> driven;  // the state that each Brownian motion drives
  for (std::size_t i = 0; i < sde.noise.size(); ++i) {
    Index own_driver = -1;
    const auto is_foreign = [&](const Node& part) {
      if (part.op == Op::call || part.op == Op::sum) return std::ranges::any_of(part.arguments, reads_state);
      if (part.op != Op::variable || part.variable.tile == Variable::uniform) return false;
      if (part.variable.tile == state_tile) return part.variable != sde.variables[i]->variable;
      if (own_driver < 0) own_driver = part.variable.index;
      return own_driver != part.variable.index || driven.emplace(own_driver, i).first->second != i;
    };
    diagonal = diagonal && !has_part(sde.noise[i], is_foreign);
  }
  if (diagonal || sde.drivers == 1) return NoiseKind::diagonal;
  return noise_commutes() ? NoiseKind::commutative : NoiseKind::general;
}

/// Tests at random states and times whether the slope of g u along g v is that of g v along g u. Two
/// different formulas almost never agree at a random point.
bool FormulaSde::noise_commutes() const {
  constexpr Index width = 64;
  RandomStreams stream(0, 0, width, Purpose::probing);
  Tile x(width, formulas_.dimension());
  std::array<Tile, 2> mixes{Tile(width, formulas_.drivers), Tile(width, formulas_.drivers)};
  std::array<Tile, 2> slopes{x, x};
  Tile column = x;
  Index tested = 0;
  for (const double t : {0.013, 0.37, 2.9, 41.0, 1700.0}) {
    for (const double reach : {0.01, 0.3, 3.0, 100.0}) {
      stream.normals(x, reach);
      x += repeated(formulas_.initial, width);
      for (Tile& mix : mixes) stream.normals(mix);
      for (int k = 0; k < 2; ++k) {
        diffuse(t, x, {1, mixes[k]}, column);
        diffusion_slope(t, x, column, {1, mixes[1 - k]}, slopes[k]);
      }
      const Lanes mismatch = squared_distance(slopes[0], slopes[1]);
      if ((mismatch > 1e-14 * (squared_norm(slopes[0]) + squared_norm(slopes[1]))).any()) return false;
      tested += mismatch.isFinite().count();
    }
  }
  return tested > 0;
}

}  // namespace mirrorflow
