#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/catalog.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/sde/integrator.hpp>

#include <algorithm>
#include <cmath>

namespace mirrorflow {

namespace {

using Flow = std::shared_ptr<const MirrorFlow>;

/// Reads a method's settings as formulas, and names the setting in an error.
class Settings {
 public:
  Settings(const MethodSpec& spec, const Model& model) : spec_(spec), model_(model) {}

  const MethodSpec& spec() const { return spec_; }
  const Scope& parameters() const { return model_.parameters; }

  std::optional<Expression> formula(const std::string& name) const {
    const auto found = spec_.settings.find(name);
    if (found == spec_.settings.end()) return std::nullopt;
    Scope scope = model_.parameters;
    scope.values.emplace("t", time_input());
    if (model_.flow) scope.values.emplace("L", model_.flow->flow->problem().smoothness());
    // A schedule is a function of time, so there k is the step that begins at t.
    scope.values.emplace(
        "k", name == "s" ? (time_input() - model_.grid.start) / model_.grid.step_size + 1 : step_input());
    return within(name, [&] { return parse_formula(found->second, scope); });
  }

  double number(const std::string& name) const {
    const Expression value = formula(name).value_or(0);
    if (value->op != Op::constant) refuse("{} must be a number", name);
    return value->value;
  }

 private:
  const MethodSpec& spec_;
  const Model& model_;
};

struct Kind {
  std::string name;
  std::vector<std::string> settings;
  std::function<std::shared_ptr<const Method>(const Flow&, const Settings&)> make;
};

const std::vector<Kind>& flow_method_kinds() {
  static const std::vector<Kind> kinds{
      {"implicit",
       {"s"},
       [](const Flow& flow, const Settings&) { return discretize(flow, implicit_scheme()); }},
      {"hybrid", {"s"}, [](const Flow& flow, const Settings&) { return discretize(flow, hybrid_scheme()); }},
      {"three-sequence",
       {"s", "M"},
       [](const Flow& flow, const Settings& own) {
         return discretize(flow, three_sequence_scheme(own.formula("M")));
       }},
      {"averaged",
       {"s"},
       [](const Flow& flow, const Settings&) { return discretize(flow, averaged_scheme()); }},
      {"formula",
       {"s"},
       [](const Flow& flow, const Settings& own) {
         return discretize(flow, own.spec().scheme ? own.spec().scheme
                                                   : std::make_shared<FormulaScheme>(
                                                         flow, own.spec().formulas, own.parameters()));
       }},
      {"smd",
       {"step"},
       [](const Flow& flow, const Settings& own) {
         return stochastic_mirror_descent(flow, own.formula("step").value_or(0));
       }},
      {"ac-sa",
       {"gamma"},
       [](const Flow& flow, const Settings& own) { return ac_sa(flow, own.number("gamma")); }},
      {"sage", {"L", "b"}, [](const Flow& flow, const Settings& own) {
         return sage(flow, own.number("L"), own.number("b"));
       }}};
  return kinds;
}

const Kind* flow_method_kind(const std::string& name) {
  const auto found = std::ranges::find(flow_method_kinds(), name, &Kind::name);
  return found == flow_method_kinds().end() ? nullptr : &*found;
}

/// smd's default step is 1/(constant + factor k^power).
PowerLaw inverse_smd_step(const ResolvedFlow& resolved) {
  const double mu = resolved.flow->definition().mu;
  if (mu > 0) return {resolved.scales.batch_smoothness, mu / 2, 1};
  return {resolved.flow->problem().smoothness(), resolved.scales.noise_size / resolved.scales.distance, 0.5};
}

std::string step_text(const PowerLaw& inverse) { return "1/(" + inverse.text("k") + ")"; }

void add_constant(FreeConstants& free, std::string name, double start,
                  std::function<void(double, MethodSpec&)> apply) {
  const std::size_t index = free.start.size();
  free.names.push_back(std::move(name));
  free.start.push_back(start);
  free.apply = [index, before = free.apply, apply = std::move(apply)](const std::vector<double>& values,
                                                                      MethodSpec& spec) {
    if (before) before(values, spec);
    apply(values[index], spec);
  };
}

/// Both terms of a default law, or its constant if it has no other.
void add_law(FreeConstants& free, const std::string& setting, PowerLaw law,
             const std::function<std::string(const PowerLaw&)>& text) {
  free.names.push_back("the constant term of " + setting);
  free.start.push_back(law.constant);
  if (law.factor > 0) {
    free.names.push_back("the growing term of " + setting);
    free.start.push_back(law.factor);
    free.dispensable = 1;
  }
  free.apply = [=](const std::vector<double>& values, MethodSpec& spec) {
    spec.settings[setting] = text({values[0], law.factor > 0 ? values[1] : 0, law.power});
  };
}

void add_scaling(FreeConstants& free, const std::string& setting, const std::string& text, bool divides) {
  add_constant(free, "the scale of " + setting, 1, [=](double value, MethodSpec& spec) {
    spec.settings[setting] = fmt::format("{}*({})", divides ? 1 / value : value, text);
  });
}

void add_number(FreeConstants& free, const std::string& setting, double start) {
  if (start > 0)
    add_constant(free, setting, start,
                 [=](double value, MethodSpec& spec) { spec.settings[setting] = fmt::format("{}", value); });
}

}  // namespace

std::vector<std::string> method_kinds() {
  std::vector<std::string> names = integrator_names();
  for (const Kind& kind : flow_method_kinds()) names.push_back(kind.name);
  return names;
}

std::string canonical_kind(const std::string& name) {
  static const std::map<std::string, std::string> aliases{
      {"asmd", "hybrid"}, {"asmd3", "three-sequence"}, {"sgd", "smd"}};
  if (const auto alias = aliases.find(name); alias != aliases.end()) return alias->second;
  return is_integrator(name) || flow_method_kind(name) != nullptr ? name : "";
}

bool is_integrator(const std::string& kind) {
  const std::vector<std::string> names = integrator_names();
  return std::ranges::find(names, kind) != names.end();
}

std::vector<std::string> setting_names(const std::string& kind) {
  if (const Kind* found = flow_method_kind(kind)) return found->settings;
  return kind == "implicit-euler" ? std::vector<std::string>{"s", "theta"} : std::vector<std::string>{"s"};
}

Model model_for(const MethodSpec& spec, const Model& model) {
  if (spec.flow.empty()) return model;
  if (!model.flow) refuse("an [sde] is not a flow, so its methods cannot follow another");
  const MirrorFlow& base = *model.flow->flow;
  Model own = model;
  own.flow = resolve_flow(base.problem(), {.name = spec.flow,
                                           .noise = base.definition().noise,
                                           .delta = base.definition().delta,
                                           .t0 = model.grid.start,
                                           .dt = model.grid.step_size,
                                           .t1 = model.grid.end});
  own.sde = own.flow->flow;
  return own;
}

void fill_defaults(MethodSpec& spec, const Model& shared) {
  const Model model = model_for(spec, shared);
  const auto fill = [&](const char* name, double value) {
    spec.settings.emplace(name, fmt::format("{}", value));
  };
  if (spec.kind == "implicit-euler") fill("theta", 1);
  if (!model.flow) return;
  const FlowScales& scales = model.flow->scales;
  const double smoothness = model.flow->flow->problem().smoothness();
  const bool strong = model.flow->flow->definition().mu > 0;
  const auto n = static_cast<double>(model.grid.steps);
  if (spec.kind == "smd") spec.settings.emplace("step", step_text(inverse_smd_step(*model.flow)));
  if (spec.kind == "ac-sa")
    fill("gamma", strong ? scales.batch_smoothness
                         : std::max(2 * smoothness, scales.noise_size * std::sqrt(n * (n + 1) * (n + 2) / 3) /
                                                        scales.distance));
  if (spec.kind == "sage") {
    fill("L", strong ? scales.batch_smoothness : smoothness);
    fill("b", strong ? 0 : std::sqrt(5.0 / 18) * scales.noise_size / scales.distance);
  }
}

std::shared_ptr<const Method> make_method(const MethodSpec& given, const Model& shared) {
  const Model model = model_for(given, shared);
  MethodSpec spec = given;
  fill_defaults(spec, shared);
  const Settings settings(spec, model);
  Flow flow = model.flow ? model.flow->flow : nullptr;
  if (const auto shrinkage = settings.formula("s")) {
    if (!flow) refuse("s is a flow's shrinkage, and an [sde] has none");
    flow = flow->with_shrinkage(*shrinkage);
    check_schedule(*flow, model.grid);
  }
  const std::shared_ptr<const Sde> sde = flow ? flow : model.sde;
  if (spec.kind == "implicit-euler") return integrate(sde, implicit_euler(settings.number("theta")));
  if (auto integrator = integrator_named(spec.kind, sde->noise().kind))
    return integrate(sde, std::move(integrator));
  const Kind* kind = flow_method_kind(spec.kind);
  if (kind == nullptr)
    refuse("there is no method \"{}\"; {}", spec.kind, suggestion(spec.kind, method_kinds()));
  if (!flow)
    refuse("{} is derived from a [flow]; an [sde] takes the integrators {}", spec.kind,
           listed(integrator_names()));
  return kind->make(flow, settings);
}

FreeConstants free_constants(const MethodSpec& spec, const Model& shared,
                             const std::optional<std::string>& flow_shrinkage) {
  const Model model = model_for(spec, shared);
  FreeConstants free;
  if (!model.flow || is_integrator(spec.kind)) return free;
  const ResolvedFlow& resolved = *model.flow;
  MethodSpec filled = spec;
  fill_defaults(filled, model);
  const Settings settings(filled, model);
  const auto own = [&](const char* name) {
    return spec.settings.contains(name) ? std::optional(spec.settings.at(name)) : std::nullopt;
  };
  if (spec.kind == "smd") {
    const auto step = own("step");
    step ? add_scaling(free, "step", *step, true)
         : add_law(free, "step", inverse_smd_step(resolved), step_text);
  } else if (spec.kind == "ac-sa" || spec.kind == "sage") {
    for (const std::string& name : setting_names(spec.kind)) add_number(free, name, settings.number(name));
    if (free.start.size() > 1) free.dispensable = 1;
  } else if (const auto shrinkage = own("s") || !spec.flow.empty() ? own("s") : flow_shrinkage;
             shrinkage && *shrinkage != "0") {
    add_scaling(free, "s", *shrinkage, false);
  } else {
    // The strong flow has no shrinkage by default; a constant one holds back its first steps.
    PowerLaw law = resolved.default_shrinkage;
    if (law.constant == 0)
      law = {resolved.flow->definition().mu * resolved.flow->weights(model.grid.start).weight};
    add_law(free, "s", law, [](const PowerLaw& tuned) { return tuned.text(); });
  }
  if (spec.kind == "three-sequence") {
    const auto inverse_step = own("M");
    inverse_step ? add_scaling(free, "M", *inverse_step, false)
                 : add_number(free, "M", 2 * resolved.scales.batch_smoothness);
  }
  return free;
}

}  // namespace mirrorflow
