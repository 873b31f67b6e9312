#include <mirrorflow/discretize/kinds/free_constants.hpp>

#include <fmt/format.h>

namespace mirrorflow {

namespace {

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
  const std::size_t first = free.start.size();
  free.names.push_back("the constant term of " + setting);
  free.start.push_back(law.constant);
  if (law.factor > 0) {
    free.names.push_back("the growing term of " + setting);
    free.start.push_back(law.factor);
    free.dispensable = first + 1;
  }
  free.apply = [=, before = free.apply](const std::vector<double>& values, MethodSpec& spec) {
    if (before) before(values, spec);
    spec.settings[setting] = text({values[first], law.factor > 0 ? values[first + 1] : 0, law.power});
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

void add_shrinkage(FreeConstants& free, const std::optional<std::string>& given, const Model& model) {
  if (given && *given != "0") return add_scaling(free, "s", *given, false);
  const MirrorFlow& flow = *model.flow->flow;
  // The strong flow has no shrinkage by default; a constant one holds back its first steps.
  PowerLaw law = model.flow->default_shrinkage;
  if (law.constant == 0) law = {flow.definition().mu * flow.weights(model.grid.start).weight};
  add_law(free, "s", law, [](const PowerLaw& tuned) { return tuned.text(); });
}

void add_setting(FreeConstants& free, const Setting& setting, const MethodSpec& spec, const Model& model) {
  const auto given = spec.settings.find(setting.name);
  const bool is_number = setting.shape == Setting::Shape::number;
  const Index place = std::ssize(free.start);
  if (given != spec.settings.end()) {
    is_number ? add_number(free, setting.name, setting_number(spec, model, setting.name))
              : add_scaling(free, setting.name, given->second, setting.shape == Setting::Shape::step);
  } else if (setting.usual && !is_number) {
    add_law(free, setting.name, setting.usual(model),
            [&setting](const PowerLaw& law) { return setting_text(setting, law); });
  } else if (setting.usual || setting.tuning_start) {
    add_number(free, setting.name,
               setting.usual ? setting.usual(model).constant : setting.tuning_start(model));
  }
  if (setting.is_dispensable && place > 0 && std::ssize(free.start) > place) free.dispensable = place;
}

}  // namespace

FreeConstants free_constants(const MethodSpec& spec, const Model& shared,
                             const std::optional<std::string>& flow_shrinkage) {
  const Model model = model_for(spec, shared);
  const MethodKind* kind = find_kind(spec.kind);
  FreeConstants free;
  if (!model.flow || kind == nullptr || kind->family == MethodKind::Family::integrator) return free;
  if (kind->family == MethodKind::Family::scheme) {
    const auto own = spec.settings.find("s");
    add_shrinkage(free,
                  own != spec.settings.end() ? own->second
                  : spec.flow.empty()        ? flow_shrinkage
                                             : std::nullopt,
                  model);
  }
  for (const Setting& setting : kind->settings) add_setting(free, setting, spec, model);
  return free;
}

}  // namespace mirrorflow
