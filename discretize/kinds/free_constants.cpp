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

FreeConstants free_constants(const MethodSpec& spec, const Model& shared,
                             const std::optional<std::string>& flow_shrinkage) {
  const Model model = model_for(spec, shared);
  FreeConstants free;
  if (!model.flow || is_integrator(spec.kind)) return free;
  const ResolvedFlow& resolved = *model.flow;
  MethodSpec filled = spec;
  fill_defaults(filled, model);
  const auto own = [&](const char* name) {
    return spec.settings.contains(name) ? std::optional(spec.settings.at(name)) : std::nullopt;
  };
  if (spec.kind == "smd") {
    const auto step = own("step");
    step ? add_scaling(free, "step", *step, true)
         : add_law(free, "step", inverse_smd_step(resolved), smd_step_text);
  } else if (spec.kind == "ac-sa" || spec.kind == "sage") {
    for (const std::string& name : setting_names(spec.kind)) {
      if (name != "b" || resolved.flow->definition().mu == 0)
        add_number(free, name, setting_number(filled, model, name));
    }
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
