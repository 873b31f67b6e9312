#pragma once

#include <mirrorflow/sde/results.hpp>

namespace mirrorflow {

/// From the best to the worst.
enum class Status : std::uint8_t { not_applicable, holds, inconclusive, violated };

const char* to_string(Status status);

struct Check {
  std::string name;
  Status status = Status::not_applicable;
  std::string detail;
};

struct Exponent {
  Estimate measured;
  double predicted = not_a_number;
  std::string quantity = name_of(Role::gap);
};

/// What `verify` says of one method.
struct Verdict {
  std::vector<Check> checks;
  std::optional<Exponent> exponent;
  /// The factor by which subtracting the martingale cut the standard error of the mean balance.
  double control_variate_gain = not_a_number;

  Status status() const;
  const Check& operator[](std::string_view check_name) const;
};

}  // namespace mirrorflow
