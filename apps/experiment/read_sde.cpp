#include <mirrorflow/apps/experiment/readers.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <set>

namespace mirrorflow {

namespace {

constexpr Index max_states = 1000;

Scope constants_scope(const Experiment& experiment) {
  Scope scope = experiment.model.parameters;
  scope.define("t", time_input());
  if (experiment.problem) add_problem_names(scope, experiment.problem, experiment.problem->convexity());
  return scope;
}

/// Refuses the name of a column that results may have beside the user's.
void check_column_name(const Field& field, const std::string& name) {
  static const std::set<std::string> columns{"method",     "path",           "step", "t",      "distance",
                                             "weak_error", "gap_difference", "LV",   "V_bound"};
  if (name.starts_with('_') || columns.contains(name))
    field.fail(fmt::format("the results use the name \"{}\" themselves; choose another", name));
}

TimeGrid read_grid(const Section& run) {
  const double t0 = run.with_default("t0", 0.0).number();
  if (run["dt"] && run["steps"] && run["t1"]) run["steps"].fail("give at most two of dt, t1 and steps");
  if (run["dt"] && run["steps"]) {
    const double dt = run["dt"].positive();
    const Index steps = run["steps"].integer(1, max_steps);
    return run["dt"].blame([&] { return TimeGrid::of_steps(t0, dt, steps); });
  }
  if (!run["t1"]) run["t1"].fail("an [sde] needs the time at which it ends");
  const double t1 = run["t1"].number();
  if (!(t1 > t0)) run["t1"].fail(fmt::format("it must be after t0 = {}", t0));
  const double dt =
      run.with_default(
             "dt", (t1 - t0) / static_cast<double>(run["steps"] ? run["steps"].integer(1, max_steps) : 1000))
          .positive();
  run.erase("steps");
  return run["dt"].blame([&] { return TimeGrid::until(t0, dt, t1); });
}

class SdeReader {
 public:
  explicit SdeReader(const Reading& reading)
      : experiment_(reading.experiment),
        section_(reading.root["sde"]),
        scope_(section_.blame([&] { return constants_scope(experiment_); })) {}

  Rotatable read() {
    read_states();
    const auto drifts = section_["drift"].list(count(), "state");
    for (Index i = 0; i < count(); ++i)
      formulas_.drift.push_back(fitted(drifts[i], drifts[i].formula(scope_), i));
    read_diffusion();
    formulas_.stratonovich =
        section_.with_default("calculus", "ito").choice({"ito", "stratonovich"}) == "stratonovich";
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
        section_.blame([&] { return std::make_shared<FormulaSde>(std::move(formulas_)); });
    return {rotates_, observables_rotate};
  }

 private:
  Index count() const { return std::ssize(formulas_.variables); }

  void define(const Field& field, const std::string& name, const Expression& value, Scope& scope) const {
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
    const std::vector<Field> names = section_["state"].list();
    if (std::ssize(names) > max_states)
      section_["state"].fail(fmt::format("an [sde] may name {} states at most", max_states));
    const std::vector<Field> starts = section_["x0"].list(std::ssize(names), "state");
    std::vector<std::string> all;
    all.reserve(names.size());
    for (const Field& name : names) all.push_back(name.text());
    std::set<std::string> nonnegative;
    for (const Field& name : section_["nonnegative"] ? section_["nonnegative"].list() : std::vector<Field>{})
      nonnegative.insert(name.choice(all));

    const Scope constants = scope_;
    for (std::size_t i = 0; i < names.size(); ++i) {
      const bool typed = starts[i].is_list() && experiment_.problem;
      const Expression start = typed ? constant_vector(starts[i].numbers(experiment_.problem->dimension(),
                                                                         "variable of the problem"))
                                     : starts[i].formula(constants);
      const Vector value = value_of(start, experiment_.model.grid.start);
      if (!value.allFinite() || (nonnegative.contains(all[i]) && value.minCoeff() < 0))
        starts[i].fail("a start must be finite, and not negative if the state is nonnegative");
      rotates_ = rotates_ && commutes_with_rotation(start);
      formulas_.initial.conservativeResize(formulas_.initial.size() + value.size());
      formulas_.initial.tail(value.size()) = value;
      define(names[i], all[i], formulas_.add_state(all[i], start->components, nonnegative.contains(all[i])),
             scope_);
    }
    if (experiment_.problem && formulas_.variables[0]->components == 0) {
      starts[0].fail(
          "with a [problem], the first state is the point whose gap is reported, so it starts at a vector, "
          "such as \"x0\"");
    }
  }

  void read_diffusion() {
    const Field diffusion = section_.with_default("diffusion", to_array(std::vector<std::int64_t>(count())));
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
      const Expression gap = scope_.functions.at("gap").build({&formulas_.visible[0].formula, 1});
      formulas_.observables = {{"gap", gap}, {"objective", gap + experiment_.problem->optimal_value()}};
    }
    const Section observe = section_["observe"];
    Scope taken = scope_;
    for (const std::string& name : observe.keys()) {
      formulas_.observables.push_back({name, observe[name].scalar_formula(scope_)});
      define(observe[name], name, 0, taken);
    }
  }

  void read_exact() {
    const Field exact = section_["exact"];
    if (!exact) return;
    if (formulas_.has_vectors()) exact.fail("an exact solution is for scalar states");
    Scope scope = constants_scope(experiment_);
    const bool noisy = !std::ranges::all_of(formulas_.noise, [](const Expression& row) { return row.is(0); });
    const std::vector<Expression> motions = column_inputs(0, formulas_.drivers);
    for (std::size_t k = 0; k < motions.size(); ++k)
      scope.define_if_read(fmt::format("W{}", k + 1), noisy ? motions[k] : 0);
    if (motions.size() == 1) scope.fallbacks.emplace("W", noisy ? motions[0] : 0);
    std::vector<Expression>& solution = experiment_.order.exact.emplace();
    for (const Field& entry : exact.list(count(), "state")) solution.push_back(entry.formula(scope));
  }

  Experiment& experiment_;
  Section section_;
  Scope scope_;
  SdeFormulas formulas_;
  bool rotates_ = true;
};

}  // namespace

Rotatable read_sde(const Reading& reading, const std::shared_ptr<const Problem>& problem) {
  Experiment& experiment = reading.experiment;
  experiment.problem = problem;
  experiment.model = {experiment.supplied.sde, read_grid(reading.root["run"])};
  const Section section = reading.root["sde"];
  if (experiment.supplied.sde) {
    section.allow({"state", "x0"});
    for (const std::string& name : experiment.supplied.sde->outputs().quantities)
      check_column_name(section["state"], name);
    section.set("drift", "a function of the calling program");
    experiment.order.weak_quantity = experiment.supplied.sde->outputs().quantities.at(0);
    return {};
  }
  experiment.model.parameters = reading.parameters(section);
  return SdeReader(reading).read();
}

Scope sde_scope(const Experiment& experiment) {
  Scope scope = constants_scope(experiment);
  if (const auto* typed = dynamic_cast<const FormulaSde*>(experiment.model.sde.get())) {
    for (const SdeFormulas::Named& state : typed->formulas().visible) scope.define(state.name, state.formula);
  } else {
    const std::vector<std::string> names = experiment.model.sde->outputs().quantities;
    for (Index j = 0; j < std::ssize(names); ++j) scope.define(names[j], Expression::input({0, j}));
  }
  return scope;
}

}  // namespace mirrorflow
