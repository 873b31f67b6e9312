#include <mirrorflow/discretize/prove/iteration.hpp>
#include <mirrorflow/lib/formula/passes/rewriter.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace mirrorflow::proof {
namespace {

std::string unnumbered(Index /*steps*/) { return ""; }

/// Whether they read an input that is wanted. The time and the noise that G itself takes do not count.
bool reads_input(std::span<const Expression> formulas, const std::function<bool(Variable)>& wanted) {
  const auto is_wanted = [&](const Expression& part) {
    return part->op == Op::variable && wanted(part->variable);
  };
  std::vector<Expression> symbolic;
  std::ranges::transform(formulas, std::back_inserter(symbolic), &Expression::symbolic);
  return std::ranges::any_of(symbolic, is_wanted) || has_part(symbolic, [&](const Node& part) {
           return !part.is(Oracle::noisy_gradient) && std::ranges::any_of(part.arguments, is_wanted);
         });
}

}  // namespace

Iteration::Iteration(WrittenScheme written, std::shared_ptr<const MirrorFlow> flow,
                     const FunctionClass& functions, NoiseClass noise, const TimeGrid& grid,
                     std::vector<Expression> watched, const std::vector<double>& examined)
    : Dynamics(functions, std::move(noise), grid),
      written_(std::move(written)),
      flow_(std::move(flow)),
      variables_(written_.rule.variables()),
      nexts_(written_.rule.nexts()),
      is_implicit_(reads_input(nexts_, [](Variable v) { return v.tile == mirror_tile; })) {
  std::vector<Expression> moving{variables_[0]};
  if (is_implicit_) moving.push_back(variables_[1]);
  moves_x_ = needed_states(moving, variables_, nexts_);
  watched.append_range(moving);
  is_needed_ = needed_states(std::move(watched), variables_, nexts_);
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    if (is_needed_[i]) needed_nexts_.push_back(nexts_[i]);
    if (is_needed_[i] && variables_[i]->components == 0) scalars_.push_back(i);
  }
  reads_weights_ = reads_input(needed_nexts_, [](Variable v) {
    return v.tile == Variable::uniform && v.index >= MethodRule::number("theta")->variable.index &&
           v.index < std::ssize(step_number_names);
  });

  UnknownProblem problem(functions, true);
  Moment moment = start(problem);
  const Moment first = moment;
  for (int step = 0; step < 2; ++step) take(problem, moment, NoiseUse::none, unnumbered);
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    const Vec& value = (first.states[i].vector.is_zero() ? moment : first).states[i].vector;
    any_states_.push_back(AnyState::like(written_.rule.states[i].name, value, problem));
    any_states_[i].is_feasible = any_states_[i].is_feasible && !first.states[i].vector.is_zero();
  }
  follow_scalars(examined.empty() ? 0 : std::llround(examined.back()));
  find_feasible_states(examined);
}

void Iteration::follow_scalars(Index steps) {
  if (scalars_.empty()) return;
  constexpr std::size_t given = step_number_names.size();
  std::vector<Expression> targets;
  std::vector<double> numbers(given);
  UnknownProblem problem(functions, true);
  const Moment first = start(problem);
  for (const std::size_t i : scalars_) {
    targets.push_back(Expression::input({Variable::uniform, std::ssize(numbers)}));
    numbers.push_back(first.states[i].number);
  }
  Rewriter as_numbers([&](const Expression& part, const std::vector<Expression>& inner) {
    const auto found = std::ranges::find(scalars_, part, [&](std::size_t i) { return variables_[i]; });
    return found == scalars_.end() ? rebuilt(part, inner) : targets[found - scalars_.begin()];
  });
  std::vector<Expression> values;
  for (const std::size_t i : scalars_) {
    if (!values.emplace_back(as_numbers(nexts_[i]))->uniform)
      blame({"it keeps a number that depends on the problem", &*nexts_[i].symbolic()});
  }
  const Program update(targets, values);
  scalar_values_.resize(std::ssize(scalars_), steps + 1);
  for (Index k = 0; k <= steps; ++k) {
    scalar_values_.col(k) = Vector::Map(&numbers[given], scalar_values_.rows());
    std::ranges::copy(numbers_after(k), numbers.begin());
    Program::Frame frame(1);
    update.update(numbers, frame);
  }
}

/// By induction: a state is in the set if it starts there, and each step keeps it there.
void Iteration::find_feasible_states(const std::vector<double>& examined) {
  for (auto when = examined.begin();
       when != examined.end() && std::ranges::any_of(any_states_, &AnyState::is_feasible);) {
    UnknownProblem problem(functions, true);
    Moment moment = anywhere(problem, std::llround(*when++));
    take(problem, moment, noise.is_present ? NoiseUse::every_path : NoiseUse::none, unnumbered);
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const Vec& value = moment.states[i].vector;
      if (!any_states_[i].is_feasible || !square(value).is_finite() || problem.is_feasible(value)) continue;
      any_states_[i].is_feasible = false;
      when = examined.begin();
    }
  }
}

Step Iteration::step_after(Index steps) const {
  return {time(steps), time(steps + 1), steps + 1, {grid.step_size, {nullptr, 0, 0}}};
}

StepNumbers Iteration::numbers_after(Index steps) const {
  const Step step = step_after(steps);
  if (reads_weights_) return step_numbers(step, StepWeights(*flow_, step));
  return {step.time, static_cast<double>(step.number), step.size()};
}

Value Iteration::variable(const Node& node, const Moment& moment, std::span<const double> numbers) const {
  if (node.uniform && node.variable.index < std::ssize(numbers))
    return {.number = numbers[node.variable.index]};
  const auto found =
      std::ranges::find(variables_, node.variable, [](const Expression& v) { return v->variable; });
  if (found == variables_.end()) throw Unreadable("it reads something that is no state of the method");
  return moment.states[found - variables_.begin()];
}

void Iteration::blame(const UnreadablePart& error) const {
  const auto has_it = [&](const Expression& formula) {
    return has_part(formula.symbolic(), [&](const Node& part) { return &part == error.part; });
  };
  const std::vector<Rule::Statement>& statements = written_.rule.statements;
  const auto statement = std::ranges::find_if(statements, has_it, &Rule::Statement::value);
  const auto state = std::ranges::find_if(written_.rule.states, has_it, &Rule::State::start);
  std::string place = "the rule";
  if (statement != statements.end()) {
    place = fmt::format("update {}, \"{}\",", statement - statements.begin() + 1, statement->text);
  } else if (state != written_.rule.states.end()) {
    place = "the start of " + state->name;
  }
  throw Unreadable(fmt::format("{} is not linear in its oracles: {}", place, error.what()));
}

Iteration::Moment Iteration::start(UnknownProblem& problem) const {
  Moment moment{0, std::vector<Value>(variables_.size())};
  Reader read(problem, {[](const Node&) -> Value { throw Unreadable("it reads a state"); }});
  problem.symbols.label(problem.start(), "x0");
  try {
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      const Expression& value = written_.rule.states[i].start;
      if (is_needed_[i])
        moment.states[i] =
            value->components > 0 ? Value::of(read.vector(value)) : Value{.number = read.number(value)};
    }
  } catch (const UnreadablePart& error) {
    blame(error);
  }
  return moment;
}

Iteration::Moment Iteration::anywhere(UnknownProblem& problem, Index steps) const {
  Moment moment{steps, std::vector<Value>(variables_.size())};
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    if (is_needed_[i] && variables_[i]->components > 0)
      moment.states[i] = Value::of(any_states_[i].on(problem));
  }
  if (!scalars_.empty() && steps >= scalar_values_.cols())
    throw Unreadable("its scalar states were not followed so far");
  for (Index row = 0; const std::size_t i : scalars_) moment.states[i].number = scalar_values_(row++, steps);
  return moment;
}

void Iteration::label(UnknownProblem& problem, const Moment& moment, const Naming& suffix) const {
  for (std::size_t i = 0; i < variables_.size(); ++i)
    problem.symbols.label(moment.states[i].vector, written_.rule.states[i].name + suffix(moment.steps));
}

Iteration::Taken Iteration::read_step(UnknownProblem& problem, Moment& moment, NoiseUse use,
                                      const Naming& suffix, const Vec& solved) const {
  const StepNumbers numbers = numbers_after(moment.steps);
  const Index step = moment.steps + 1;
  Taken taken;
  const auto noise_at = [&](const Vec& point) {
    taken.query = point;
    if (use == NoiseUse::none || (!taken.noise.is_zero() && !noise.depends_on_point)) return taken.noise;
    if (use == NoiseUse::in_mean && noise.depends_on_point &&
        (is_implicit_ || problem.symbols.epoch_of(point) == step))
      throw Unreadable("G is asked at a point that depends on the step's own noise, which biases its error");
    return taken.noise = problem.noise("noise" + suffix(moment.steps), step, noise.variance(numbers[0]),
                                       use == NoiseUse::in_mean);
  };
  const auto input = [&](const Node& node) {
    return node.variable.tile == mirror_tile ? Value::of(solved) : variable(node, moment, numbers);
  };
  Reader read(problem, {input, noise_at});
  Moment next{step, moment.states};
  try {
    // Vectors first, since what divides by a scalar state is the clearer cause.
    for (std::size_t i = 0; i < variables_.size(); ++i) {
      if (!is_needed_[i] || variables_[i]->components == 0) continue;
      Vec value = read.vector(nexts_[i]);
      // Weights that sum to 1 but for rounding must not drift over a run.
      if (const double drift = value[Symbols::optimum_symbol] - 1; drift != 0 && std::abs(drift) < 1e-13)
        value = value - drift * UnknownProblem::optimum();
      next.states[i] = Value::of(problem.anchors ? value : value.settled());
    }
    for (const std::size_t i : scalars_) next.states[i].number = read.number(nexts_[i]);
  } catch (const UnreadablePart& error) {
    blame(error);
  }
  label(problem, next, suffix);
  for (const Rule::Statement& statement : written_.rule.statements) {
    if (const Value* value = read.known(statement.value))
      problem.symbols.label(value->vector, statement.name + suffix(moment.steps));
  }
  problem.symbols.label(taken.query, "p" + suffix(moment.steps));
  moment = std::move(next);
  return taken;
}

Iteration::Taken Iteration::take(UnknownProblem& problem, Moment& moment, NoiseUse use,
                                 const Naming& suffix) const {
  if (!is_implicit_) return read_step(problem, moment, use, suffix, {});
  const Symbols::Symbol unknown{.role = "w" + suffix(moment.steps + 1) + " - x*", .epoch = moment.steps + 1};
  if (functions.constraint != Constraint::none) {
    const Vec w = problem.feasible_point(unknown);
    const Taken taken = read_step(problem, moment, use, suffix, w);
    problem.tie(moment.states[1].vector, w);
    return taken;
  }
  // y+ = w is linear in w, once the slope there is a symbol. A trial gives the equation, and the same
  // symbols.
  const bool anchors = std::exchange(problem.anchors, false);
  const Vec w = problem.symbols.add(unknown);
  UnknownProblem trial = problem;
  Moment tried = moment;
  read_step(trial, tried, use, suffix, UnknownProblem::optimum() + w);
  const double share = tried.states[1].vector[w.entries[0].symbol];
  const Vec rest = tried.states[1].vector - share * (UnknownProblem::optimum() + w);
  const Taken taken = read_step(problem, moment, use, suffix, (1 / (1 - share)) * rest);
  if (problem.symbols.count() != trial.symbols.count()) throw Unreadable("its implicit step does not move");
  problem.anchors = anchors;
  return taken;
}

void Iteration::advance(UnknownProblem& problem, Moment& moment, NoiseUse use) const {
  take(problem, moment, use, [](Index steps) { return fmt::format("_{}", steps); });
}

Reader Iteration::reader(UnknownProblem& problem, Moment moment) const {
  const std::array numbers{time(moment.steps), static_cast<double>(moment.steps)};
  return {problem, {[this, numbers, moment = std::move(moment)](const Node& node) {
            return variable(node, moment, numbers);
          }}};
}

Transition Iteration::transition(double when, Index history, NoiseUse use) const {
  const Index steps = std::llround(when);
  const auto problem = std::make_shared<UnknownProblem>(functions, true);
  const Naming suffix = [steps](Index own) {
    return own == steps ? "" : own > steps ? "+" : fmt::format("[k-{}]", steps - own);
  };
  Moment moment = history > steps ? start(*problem) : anywhere(*problem, steps - history);
  label(*problem, moment, suffix);
  // A claim speaks of every state, so of whatever noise led there.
  while (moment.steps < steps)
    take(*problem, moment, use == NoiseUse::none ? use : NoiseUse::every_path, suffix);
  const Moment before = moment;
  const auto now = std::make_shared<Reader>(reader(*problem, before));
  const Taken taken = take(*problem, moment, use, suffix);
  // In any norm the premises are not complete, so f at the next point may tell more even if nothing asks for
  // it.
  if (const Vec& x = moment.states[0].vector; !problem->is_euclidean() && problem->is_feasible(x))
    problem->gap(x);
  const auto next = std::make_shared<Reader>(reader(*problem, moment));
  const auto change = [now, next](const Expression& energy) {
    const Form old = now->scalar(energy);
    return next->scalar(energy) - old;
  };
  return {problem,
          grid.step_size,
          now,
          change,
          [=, this] { return ledger_excess(*problem, before, moment, taken); },
          before.states[0].vector,
          taken.noise,
          std::ranges::all_of(moment.states,
                              [](const Value& state) { return square(state.vector).is_finite(); })};
}

Form Iteration::ledger_excess(UnknownProblem& problem, const Moment& before, const Moment& after,
                              const Taken& taken) const {
  const Step step = step_after(before.steps);
  const StepWeights weights(*flow_, step);
  const StepNumbers numbers = step_numbers(step, weights);
  const Vec optimum = UnknownProblem::optimum();
  const Vec& y = before.states[1].vector;
  const Vec& next_y = after.states[1].vector;
  const Vec w = problem.mirror(y);
  const Vec next_w = problem.mirror(next_y);
  const Vec gradient = problem.gradient(taken.query) + taken.noise;
  problem.symbols.label(w, "w");
  problem.symbols.label(next_w, "w+");
  problem.symbols.label(gradient, "G");
  const auto input = [&](const Node& node) {
    const int tile = node.variable.tile;
    if (tile == query_tile || tile == gradient_tile)
      return Value::of(tile == query_tile ? taken.query : gradient);
    return tile == noise_input ? Value::of(taken.noise) : variable(node, after, numbers);
  };
  // In the numbers that the rule reads, since others that should equal them differ by rounding.
  Form excess =
      (weights.theta - 1) * problem.gap(before.states[0].vector) - weights.stiffness * problem.coupling(y);
  excess += problem.gap(after.states[0].vector) +
            (weights.stiffness + flow_->definition().mu * weights.theta) * problem.coupling(next_y);
  if (flow_->definition().anchored) excess += weights.shrink * gram::dot(next_y, next_w - optimum);
  return excess - weights.theta * gram::dot(taken.noise, optimum - w) -
         Reader(problem, {input}).scalar(written_.allowance.value_or(0));
}

bool Iteration::is_pathwise(Index steps) const {
  UnknownProblem problem(functions, true);
  const StepNumbers numbers = numbers_after(steps);
  return Reader(problem, {[&](const Node& node) { return variable(node, {}, numbers); }})
             .number(written_.is_theorem) != 0;
}

bool Iteration::is_stationary(std::span<const Expression> formulas) const {
  const auto changes = [](Variable v) {
    return v.tile == Variable::uniform && v != MethodRule::number("dt")->variable;
  };
  return scalars_.empty() && !noise.changes && !reads_input(needed_nexts_, changes) &&
         !reads_input(formulas, changes);
}

StateLayout Iteration::moving_states() const {
  StateLayout states;
  for (std::size_t i = 0; i < variables_.size(); ++i) {
    if (moves_x_[i] && variables_[i]->components > 0)
      states.push_back({written_.rule.states[i].name, variables_[i]});
  }
  return states;
}

Expression Iteration::ahead(const Expression& formula) const {
  Rewriter without_noise([&](const Expression& part, const std::vector<Expression>& inner) {
    if (part == MethodRule::number("dt")) return Expression(grid.step_size);
    return part.is(Oracle::noisy_gradient) ? flow_->oracles().grad(inner[0]) : rebuilt(part, inner);
  });
  return without_noise(Rewriter([&](const Expression& part, const std::vector<Expression>& inner) {
    const auto found = std::ranges::find(variables_, part);
    return found == variables_.end() ? rebuilt(part, inner) : nexts_[found - variables_.begin()];
  })(formula));
}

std::vector<Expression> Iteration::queries() const {
  std::vector<Expression> nexts;
  for (const Block& state : moving_states()) nexts.push_back(ahead(state.variable));
  return gradient_points(nexts);
}

bool Iteration::is_point(const Expression& state) const {
  return any_states_[std::ranges::find(variables_, state) - variables_.begin()].origin == 1;
}

}  // namespace mirrorflow::proof
