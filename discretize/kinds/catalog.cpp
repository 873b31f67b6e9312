#include <mirrorflow/discretize/kinds/catalog.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/problem_scope.hpp>
#include <mirrorflow/sde/integrator.hpp>

namespace mirrorflow {
namespace {

const MethodKind& kind_named(const std::string& name) {
  const MethodKind* kind = find_kind(name);
  if (kind == nullptr) refuse("there is no method \"{}\"; {}", name, suggestion(name, method_kinds()));
  return *kind;
}

/// `step` is what k means in it.
Expression read_setting(const MethodSpec& spec, const Model& model, const std::string& name,
                        const Expression& step) {
  Scope scope = model.parameters;
  scope.values.emplace("t", time_input());
  if (model.flow) {
    add_smoothness(scope, model.flow->flow->problem());
    scope.define_if_read("k", step);
  }
  return within(name, [&] { return parse_formula(spec.settings.at(name), scope); });
}

}  // namespace

const Expression& MethodInputs::operator[](const std::string& name) const {
  if (!settings.contains(name))
    refuse("{} reads the setting \"{}\", which it does not have, or has with no default", spec.kind, name);
  return settings.at(name);
}

double MethodInputs::number(const std::string& name) const {
  const Expression& setting = (*this)[name];
  if (reads(setting, [](Variable) { return true; }))
    refuse("{} reads the setting \"{}\" as a number, but it changes with the step", spec.kind, name);
  return value_of(setting, 0)[0];
}

std::string canonical_kind(const std::string& name) {
  const MethodKind* kind = find_kind(name);
  return kind == nullptr ? "" : kind->name;
}

bool is_integrator(const std::string& kind) {
  const MethodKind* found = find_kind(kind);
  return found != nullptr && found->family == MethodKind::Family::integrator;
}

std::vector<std::string> setting_names(const std::string& kind) {
  std::vector<std::string> names;
  if (kind_named(kind).family != MethodKind::Family::baseline) names.emplace_back("s");
  for (const Setting& setting : kind_named(kind).settings) names.push_back(setting.name);
  return names;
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

std::string setting_text(const Setting& setting, const PowerLaw& law) {
  if (setting.shape == Setting::Shape::number) return fmt::format("{}", law.constant);
  return setting.shape == Setting::Shape::step ? "1/(" + law.text("k") + ")" : law.text("k");
}

void fill_defaults(MethodSpec& spec, const Model& model) {
  for (const Setting& setting : kind_named(spec.kind).settings) {
    if (!setting.usual || spec.settings.contains(setting.name)) continue;
    const std::string key =
        fmt::format("method.{}.{} must be given, since it has no default here", spec.name, setting.name);
    const PowerLaw law = within(key, [&] { return setting.usual(model); });
    if (setting.shape == Setting::Shape::number && law.factor != 0)
      refuse("the default of {}'s {} grows with k, so its shape cannot be a number", spec.kind, setting.name);
    spec.settings[setting.name] = setting_text(setting, law);
  }
}

double setting_number(const MethodSpec& spec, const Model& model, const std::string& name) {
  const Expression value = read_setting(spec, model, name, step_input());
  if (value->op != Op::constant) refuse("{} must be a number", name);
  return value->value;
}

std::shared_ptr<const Method> make_method(const MethodSpec& given, const Model& shared) {
  const Model model = model_for(given, shared);
  const MethodKind& kind = kind_named(given.kind);
  if (kind.family != MethodKind::Family::integrator && !model.flow)
    refuse("{} is derived from a [flow]; an [sde] takes the integrators {}", given.kind,
           listed(integrator_names()));
  MethodSpec spec = given;
  fill_defaults(spec, model);
  MethodInputs inputs{model.sde, model.flow ? model.flow->flow : nullptr, {}, spec, model.parameters};
  if (spec.settings.contains("s")) {
    if (!model.flow) refuse("s is a flow's shrinkage, and an [sde] has none");
    // A schedule is a function of time, so there k is the step that begins at t.
    const Expression step = (time_input() - model.grid.start) / model.grid.step_size + 1;
    inputs.flow = inputs.flow->with_shrinkage(read_setting(spec, model, "s", step));
    check_schedule(*inputs.flow, model.grid);
  }
  if (inputs.flow) inputs.sde = inputs.flow;
  for (const Setting& setting : kind.settings) {
    const std::string& name = setting.name;
    if (!spec.settings.contains(name)) continue;
    inputs.settings[name] = setting.shape == Setting::Shape::number
                                ? Expression::parameter(name, setting_number(spec, model, name))
                                : read_setting(spec, model, name, step_input());
  }
  auto method = kind.make(inputs);
  if (!method) refuse("the function that makes {} returned no method", kind.name);
  return method;
}

}  // namespace mirrorflow
