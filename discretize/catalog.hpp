#pragma once

// Methods by name and settings, as experiment files give them.

#include <mirrorflow/discretize/formula_scheme.hpp>
#include <mirrorflow/discretize/tuning.hpp>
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

/// Gives the settings that have defaults their values.
void fill_defaults(MethodSpec& spec, const Model& model);

/// Refuses a method that does not exist for this equation.
std::shared_ptr<const Method> make_method(const MethodSpec& spec, const Model& model);

/// A method's free constants, and how they turn into settings.
struct FreeConstants {
  std::vector<std::string> names;
  std::vector<double> start;
  std::optional<Index> dispensable;  ///< the factor of a growing term, which is added to the first constant
  std::function<void(const std::vector<double>&, MethodSpec&)> apply;
};

/// None for an integrator. `spec` is as the user gave it: a setting there is scaled, not replaced.
FreeConstants free_constants(const MethodSpec& spec, const Model& model,
                             const std::optional<std::string>& flow_shrinkage);

}  // namespace mirrorflow
