#pragma once

#include <mirrorflow/sde/results.hpp>

namespace mirrorflow {

/// From the best to the worst.
enum class Status : std::uint8_t { not_applicable, holds, inconclusive, violated };

const char* to_string(Status status);

/// The larger run that would decide an inconclusive check, or that might still overturn a decided one.
struct Wish {
  enum class For : std::uint8_t { nothing, length, paths };

  For more = For::nothing;
  double factor = 1;  ///< of a decided check: 1 for a look further on, or infinite for the whole budget
};

struct Check {
  std::string name;
  Status status = Status::not_applicable;
  std::string detail;
  /// Of one that holds in the mean: the smallest violation that it would have caught.
  double resolution = not_a_number;
  Wish wish{};
};

struct Exponent {
  Estimate measured;
  double predicted = not_a_number;
  std::string quantity = name_of(Role::gap);
};

/// A state at which a claim fails. Its vectors are in the working basis.
struct CounterExample {
  double step = 0;               ///< the steps before it
  std::vector<Vector> blocks{};  ///< of the method's layout; empty where one does not matter
  Vector noise{};                ///< of the next step, for a claim about every value of that
  std::optional<Vector> x0{};    ///< the start that goes with it, if that matters and is not the problem's
  bool follows_from_x0 = false;  ///< a plain run from there gets to it
};

/// How far a method ran beyond its plan, and the means from which its rate was judged.
struct Extension {
  Index steps = 0;
  Index paths = 0;
  std::string quantity{};
  std::vector<double> times{};
  std::vector<double> means{};
};

/// What `verify` says of one method.
struct Verdict {
  std::vector<Check> checks{};
  std::optional<Exponent> exponent{};
  /// The factor by which subtracting the martingale cut the standard error of the mean balance.
  double control_variate_gain = not_a_number;
  std::string follows{};  ///< what a claimed energy gives, if its claim is true
  std::vector<std::string> notes{};
  std::optional<CounterExample> counter_example{};
  std::optional<Extension> extension{};

  Status status() const;
  const Check& operator[](std::string_view check_name) const;
  /// Null if there is none.
  const Check* find(std::string_view check_name) const;
  bool holds(std::string_view check_name) const;
};

}  // namespace mirrorflow
