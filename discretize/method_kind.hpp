// The registry of methods. A kind that is registered can be named, set, saved and tuned like any other.
#pragma once

#include <mirrorflow/discretize/rules/formula_scheme.hpp>
#include <mirrorflow/sde/flow_defaults.hpp>

namespace mirrorflow {

/// The equation of an experiment, and its steps.
struct Model {
  std::shared_ptr<const Sde> sde;
  TimeGrid grid;
  std::optional<ResolvedFlow> flow{};
  Scope parameters{};  ///< the user's constants
};

/// One method of an experiment, in the user's words.
struct MethodSpec {
  std::string name;
  std::string kind;
  std::map<std::string, std::string> settings{};  ///< formulas, as text
  std::string flow{};                      ///< the name of another flow to follow, with its default schedules
  SchemeFormulas formulas{};               ///< of the kind "formula"
  std::shared_ptr<const Scheme> scheme{};  ///< of the kind "formula", if a program supplies it instead
};

/// A value that a kind of method takes. A method should grow more cautious as its law's terms grow.
struct Setting {
  enum class Shape : std::uint8_t {
    number,
    schedule,  ///< a formula in t and k
    step,      ///< the same, whose default is 1 over its law
  };

  std::string name;
  Shape shape = Shape::number;
  /// Its default, as a law in k. Without one the setting may be absent.
  std::function<PowerLaw(const Model&)> usual{};
  /// Where tuning starts if it is absent.
  std::function<double(const Model&)> tuning_start{};
  /// Whether it weighs a growing term that the method can do without.
  bool is_dispensable = false;
};

/// What a kind's factory gets.
struct MethodInputs {
  std::shared_ptr<const Sde> sde;
  std::shared_ptr<const MirrorFlow> flow;  ///< the same object; null if it is no flow
  std::map<std::string, Expression> settings;
  const MethodSpec& spec;
  const Scope& parameters;

  /// The setting must have a default.
  const Expression& operator[](const std::string& name) const;
  /// Its shape must be a number, too.
  double number(const std::string& name) const;
  std::optional<Expression> find(const std::string& name) const {
    return settings.contains(name) ? std::optional(settings.at(name)) : std::nullopt;
  }
};

struct MethodKind {
  /// An integrator has substeps, and is not tuned. The others need a flow. All but a baseline take `s`.
  enum class Family : std::uint8_t { integrator, scheme, baseline };

  std::string name;
  std::vector<std::string> aliases{};
  Family family = Family::baseline;
  std::vector<Setting> settings{};
  /// It may refuse the problem or the settings.
  std::function<std::shared_ptr<const Method>(const MethodInputs&)> make{};
};

/// Refuses a name that is taken.
void register_method(MethodKind kind);
/// By its name or an alias; null if there is none.
const MethodKind* find_kind(std::string_view name);
std::vector<std::string> method_kinds();

}  // namespace mirrorflow
