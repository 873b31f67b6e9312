#pragma once

// Methods by name and settings, as experiment files give them.

#include <mirrorflow/discretize/schemes/formula_scheme.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

namespace mirrorflow {

/// The equation of an experiment, and its steps.
struct Model {
  std::shared_ptr<const Sde> sde;
  TimeGrid grid;
  std::optional<ResolvedFlow> flow{};
  Scope parameters{};  ///< the user's constants
};

struct MethodSpec {
  std::string name;
  std::string kind;
  std::map<std::string, std::string> settings{};  ///< formulas, as text
  std::string flow{};                      ///< the name of another flow to follow, with its default schedules
  SchemeFormulas formulas{};               ///< of the kind "formula"
  std::shared_ptr<const Scheme> scheme{};  ///< of the kind "formula", if a program supplies it instead
};

std::vector<std::string> method_kinds();
/// The kind that `name` stands for, as "hybrid" for "asmd"; empty if there is none.
std::string canonical_kind(const std::string& name);
bool is_integrator(const std::string& kind);
std::vector<std::string> setting_names(const std::string& kind);

/// The model that the method follows: another flow on the same problem, noise and steps, if it names one.
Model model_for(const MethodSpec& spec, const Model& model);

/// smd's default step is 1/(constant + factor k^power).
PowerLaw inverse_smd_step(const ResolvedFlow& resolved);
std::string smd_step_text(const PowerLaw& inverse);

/// These two take the model that model_for() gives. The first gives the settings that have defaults their
/// values.
void fill_defaults(MethodSpec& spec, const Model& model);
double setting_number(const MethodSpec& spec, const Model& model, const std::string& name);

/// Refuses a method that does not exist for this equation.
std::shared_ptr<const Method> make_method(const MethodSpec& spec, const Model& model);

}  // namespace mirrorflow
