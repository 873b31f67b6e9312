#include <mirrorflow/discretize/study/resolving.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace mirrorflow {

namespace {

constexpr Index max_states = 1000;

/// Refuses the name of a column that results may have beside the user's.
void check_column_name(const KeyPath& field, const std::string& name) {
  static const std::set<std::string> columns{"method",     "path",           "step", "t",      "distance",
                                             "weak_error", "gap_difference", "LV",   "V_bound"};
  if (name.starts_with('_') || columns.contains(name))
    field.fail(fmt::format("the results use the name \"{}\" themselves; choose another", name));
}

TimeGrid sde_grid(RunTable& run) {
  const double t0 = or_default(run.t0, 0);
  if (run.dt && run.steps && run.t1) KeyPath("run.steps").fail("give at most two of dt, t1 and steps");
  if (run.dt && run.steps)
    return KeyPath("run.dt").blame([&] { return TimeGrid::of_steps(t0, *run.dt, *run.steps); });
  if (!run.t1) KeyPath("run.t1").fail("an [sde] needs the time at which it ends");
  if (!(*run.t1 > t0)) KeyPath("run.t1").fail(fmt::format("it must be after t0 = {}", t0));
  const double dt = or_default(run.dt, (*run.t1 - t0) / static_cast<double>(run.steps.value_or(1000)));
  if (!(dt > 0 && std::isfinite(dt))) KeyPath("run.dt").fail("it must be a positive number, and finite");
  run.steps.reset();
  return KeyPath("run.dt").blame([&] { return TimeGrid::until(t0, dt, *run.t1); });
}

class SdeReader {
 public:
  explicit SdeReader(Resolving& work)
      : experiment_(work.experiment),
        table_(work.study.sde),
        scope_(KeyPath("sde").blame([&] { return sde_constants(experiment_); })) {}

  Rotatable read() {
    read_states();
    for (const Field& drift : for_each_state(table_.drift, "sde.drift"))
      formulas_.drift.push_back(fitted(drift, drift.formula(scope_), std::ssize(formulas_.drift)));
    read_diffusion();
    formulas_.stratonovich = or_default(table_.calculus, "ito") == "stratonovich";
    read_observables();
    read_exact();
    formulas_.problem = formulas_.has_vectors() ? experiment_.problem : nullptr;
    for (Index i = 0; i < count(); ++i) {
      const Expression& state = formulas_.variables[i];
      const bool noise_turns = state->components > 0
                                   ? commutes_with_rotation(formulas_.noise[i].spread_to(state->components))
                                   : formulas_.noise[i].is(0);
      rotates_ = rotates_ && noise_turns && commutes_with_rotation(formulas_.drift[i]) &&
                 commutes_with_rotation(formulas_.visible[i].formula);
    }
    rotates_ = rotates_ && formulas_.problem && formulas_.drivers % formulas_.problem->dimension() == 0;
    if (const auto& axes = experiment_.noise_axes; axes && axes != experiment_.problem) {
      for (Expression& noise : formulas_.noise) noise = turned_to_user_basis(noise, axes);
    }
    const bool observables_rotate =
        std::ranges::all_of(formulas_.observables, commutes_with_rotation, &SdeFormulas::Named::formula);
    experiment_.order.weak_quantity =
        formulas_.observables.empty() ? formulas_.visible[0].name : formulas_.observables[0].name;
    experiment_.model.sde =
        KeyPath("sde").blame([&] { return std::make_shared<FormulaSde>(std::move(formulas_)); });
    return {rotates_, observables_rotate};
  }

 private:
  Index count() const { return std::ssize(formulas_.variables); }

  std::vector<Field> for_each_state(const std::vector<Formula>& formulas, const KeyPath& key) const {
    key.need_entries(formulas.size(), count(), "state");
    std::vector<Field> fields;
    for (const Formula& formula : formulas) fields.emplace_back(formula, key / fields.size());
    return fields;
  }

  void define(const KeyPath& field, const std::string& name, const Expression& value, Scope& scope) const {
    check_column_name(field, name);
    if (experiment_.problem && name == "objective" && value->components == 0)
      field.fail("the results use the name \"objective\" themselves; choose another");
    field.blame([&] { scope.define(name, value); });
  }

  Expression fitted(const Field& field, const Expression& value, Index state) const {
    const Index components = formulas_.variables[state]->components;
    if (value->components > components)
      field.fail(
          fmt::format("this is a vector, and the state {} is a scalar", formulas_.visible[state].name));
    return value.spread_to(components);
  }

  void read_states() {
    const KeyPath key = "sde.state";
    const std::vector<std::string>& names = table_.state;
    key.need_entries(names.size());
    if (std::ssize(names) > max_states)
      key.fail(fmt::format("an [sde] may name {} states at most", max_states));
    const std::vector<Field> starts = Field(table_.x0, "sde.x0").list(std::ssize(names), "state");
    const std::set<std::string> nonnegative(table_.nonnegative.begin(), table_.nonnegative.end());
    for (std::size_t k = 0; k < table_.nonnegative.size(); ++k) {
      if (std::ranges::count(names, table_.nonnegative[k]) == 0)
        (KeyPath("sde.nonnegative") / k).fail(suggestion(table_.nonnegative[k], names));
    }

    const Scope constants = scope_;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool typed = starts[i].is_list() && experiment_.problem;
      const Expression start = typed ? constant_vector(starts[i].numbers(experiment_.problem->dimension(),
                                                                         "variable of the problem"))
                                     : starts[i].formula(constants);
      const Vector value = value_of(start, experiment_.model.grid.start);
      if (!value.allFinite() || (nonnegative.contains(names[i]) && value.minCoeff() < 0))
        starts[i].fail("a start must be finite, and not negative if the state is nonnegative");
      rotates_ = rotates_ && commutes_with_rotation(start);
      formulas_.starts.push_back(start);
      formulas_.initial.conservativeResize(formulas_.initial.size() + value.size());
      formulas_.initial.tail(value.size()) = value;
      define(key / i, names[i],
             formulas_.add_state(names[i], start->components, nonnegative.contains(names[i])), scope_);
    }
    if (experiment_.problem && formulas_.variables[0]->components == 0) {
      starts[0].fail(
          "with a [problem], the first state is the point whose gap is reported, so it starts at a vector, "
          "such as \"x0\"");
    }
  }

  void read_diffusion() {
    if (!table_.diffusion) table_.diffusion = KeyValue::of(KeyValue::List(count(), 0));
    const Field diffusion(table_.diffusion, "sde.diffusion");
    const std::vector<Field> entries = diffusion.list(count(), "state");
    std::vector<std::vector<Expression>> rows;
    if (entries[0].is_list()) rows = diffusion.formula_rows(count(), "state", scope_);
    std::vector<Expression> diagonal;
    for (Index i = 0; i < count(); ++i) {
      if (rows.empty()) diagonal.push_back(entries[i].formula(scope_));
      for (const Expression& entry : rows.empty() ? std::vector{diagonal.back()} : rows[i])
        fitted(entries[i], entry, i);
    }
    diffusion.blame([&] {
      rows.empty() ? formulas_.set_diagonal_diffusion(diagonal) : formulas_.set_matrix_diffusion(rows);
    });
  }

  void read_observables() {
    if (experiment_.problem) {
      for (const Role role : {Role::gap, Role::objective}) {
        if (role == Role::gap && !experiment_.problem->is_solved()) continue;
        formulas_.observables.push_back(
            {name_of(role), scope_.functions.at(name_of(role)).build({&formulas_.visible[0].formula, 1})});
      }
    }
    Scope taken = scope_;
    for (const auto& [name, formula] : table_.observe) {
      const Field field(formula, KeyPath("sde.observe") / name);
      formulas_.observables.push_back({name, field.scalar_formula(scope_)});
      define(field, name, 0, taken);
    }
  }

  void read_exact() {
    if (table_.exact.empty()) return;
    if (formulas_.has_vectors()) KeyPath("sde.exact").fail("an exact solution is for scalar states");
    Scope scope = sde_constants(experiment_);
    const bool noisy = !std::ranges::all_of(formulas_.noise, [](const Expression& row) { return row.is(0); });
    const std::vector<Expression> motions = column_inputs(0, formulas_.drivers);
    for (std::size_t k = 0; k < motions.size(); ++k)
      scope.define_if_read(fmt::format("W{}", k + 1), noisy ? motions[k] : 0);
    if (motions.size() == 1) scope.fallbacks.emplace("W", noisy ? motions[0] : 0);
    std::vector<Expression>& solution = experiment_.order.exact.emplace();
    for (const Field& entry : for_each_state(table_.exact, "sde.exact"))
      solution.push_back(entry.formula(scope));
  }

  Experiment& experiment_;
  SdeTable& table_;
  Scope scope_;
  SdeFormulas formulas_;
  bool rotates_ = true;
};

}  // namespace

Scope sde_constants(const Experiment& experiment) {
  Scope scope = experiment.model.parameters;
  scope.define("t", time_input());
  if (experiment.problem) add_problem_names(scope, experiment.problem, experiment.problem->convexity());
  return scope;
}

Rotatable resolve_sde_model(Resolving& work, const std::shared_ptr<const Problem>& problem) {
  Experiment& experiment = work.experiment;
  const SdeTable& table = work.study.sde;
  experiment.problem = problem;
  // A proof goes on to a million in any case.
  if (RunTable& run = work.study.run;
      experiment.command == Command::prove && !run.t1 && !(run.dt && run.steps))
    run.t1 = run.t0.value_or(0) + 10;
  experiment.model = {table.own_sde, sde_grid(work.study.run)};
  if (table.own_sde) {
    work.given("sde").allow({"state", "x0"});
    const std::vector<std::string> quantities = table.own_sde->outputs().quantities;
    for (const std::string& name : quantities) check_column_name("sde.state", name);
    experiment.order.weak_quantity = quantities.at(0);
    return {};
  }
  experiment.model.parameters = work.parameters(table.parameters, "sde.parameters");
  return SdeReader(work).read();
}

}  // namespace mirrorflow
