// From a method in the user's words to one that runs.
#pragma once

#include <mirrorflow/discretize/method_kind.hpp>

#include <deque>

namespace mirrorflow {

std::deque<MethodKind> integrator_kinds();

/// The kind that `name` stands for, as "hybrid" for "asmd"; empty if there is none.
std::string canonical_kind(const std::string& name);
bool is_integrator(const std::string& kind);
std::vector<std::string> setting_names(const std::string& kind);

/// The model that the method follows: another flow on the same problem, noise and steps, if it names one.
Model model_for(const MethodSpec& spec, const Model& model);

/// A value of the setting, as a file would have it.
std::string setting_text(const Setting& setting, const PowerLaw& law);

/// These two take the model that model_for() gives. The first gives the settings that have defaults their
/// values.
void fill_defaults(MethodSpec& spec, const Model& model);
double setting_number(const MethodSpec& spec, const Model& model, const std::string& name);

/// Refuses a method that does not exist for this equation.
std::shared_ptr<const Method> make_method(const MethodSpec& spec, const Model& model);

}  // namespace mirrorflow
