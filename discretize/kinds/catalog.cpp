#include <mirrorflow/discretize/baseline.hpp>
#include <mirrorflow/discretize/kinds/catalog.hpp>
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
    if (model_.flow) scope.define_if_read("L", model_.flow->flow->problem().smoothness());
    // A schedule is a function of time, so there k is the step that begins at t.
    if (model_.flow)
      scope.define_if_read(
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

PowerLaw inverse_smd_step(const ResolvedFlow& resolved) {
  const double mu = resolved.flow->definition().mu;
  if (mu > 0) return {resolved.scales.batch_smoothness, mu / 2, 1};
  return {resolved.flow->problem().smoothness(), resolved.scales.noise_size / resolved.scales.distance, 0.5};
}

std::string smd_step_text(const PowerLaw& inverse) { return "1/(" + inverse.text("k") + ")"; }

double setting_number(const MethodSpec& spec, const Model& model, const std::string& name) {
  return Settings(spec, model).number(name);
}

void fill_defaults(MethodSpec& spec, const Model& model) {
  const auto fill = [&](const char* name, double value) {
    spec.settings.emplace(name, fmt::format("{}", value));
  };
  if (spec.kind == "implicit-euler") fill("theta", 1);
  if (!model.flow) return;
  const FlowScales& scales = model.flow->scales;
  const double smoothness = model.flow->flow->problem().smoothness();
  const bool strong = model.flow->flow->definition().mu > 0;
  const auto n = static_cast<double>(model.grid.steps);
  if (spec.kind == "smd") spec.settings.emplace("step", smd_step_text(inverse_smd_step(*model.flow)));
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
  fill_defaults(spec, model);
  const Settings settings(spec, model);
  Flow flow = model.flow ? model.flow->flow : nullptr;
  if (const auto shrinkage = settings.formula("s")) {
    if (!flow) refuse("s is a flow's shrinkage, and an [sde] has none");
    flow = flow->with_shrinkage(*shrinkage);
    check_schedule(*flow, model.grid);
  }
  const std::shared_ptr<const Sde> sde = flow ? flow : model.sde;
  if (spec.kind == "implicit-euler") return integrate(sde, implicit_euler(settings.number("theta")));
  // A flow oscillates, and its noise moves only Y, so the drift's order counts for more than the noise's.
  if (spec.kind == "reference" && flow && flow->definition().noise.sigma) return integrate(sde, heun());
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

}  // namespace mirrorflow
