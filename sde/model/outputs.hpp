#pragma once

#include <mirrorflow/lib/tile.hpp>

#include <string>
#include <vector>

namespace mirrorflow {

/// What a quantity means to the checks, the comparisons and the report.
enum class Role : std::uint8_t {
  objective,
  gap,
  last_gap,  ///< of the last iterate, where `gap` is that of a running average
  energy,
  scaled_energy,
  claimed_energy,
};

/// The quantity of this name has the role, unless a user chose that name for one of their own.
const std::string& name_of(Role role);

/// Whether it only serves a check, and is not written.
inline bool is_hidden(std::string_view quantity) { return quantity.starts_with('_'); }

/// What a run writes and measures.
struct Outputs {
  std::vector<std::string> state;       ///< the columns of paths.csv before the quantities
  std::vector<std::string> quantities;  ///< these get statistics
  Index observables = 0;                ///< this many last quantities are the user's functions of the state
  Index vital = 0;                      ///< a path fails if one of this many first quantities is not finite
  std::vector<std::string> users_names{};  ///< the quantities that have no role, whatever they are called

  /// -1 if no quantity has the role.
  Index column(Role role) const;
  bool has(Role role) const { return column(role) >= 0; }
  /// The quantities as people want to see them.
  std::vector<std::string> observables_first() const;
};

/// "x1", "x2", ...
std::vector<std::string> numbered(const std::string& stem, Index count);

}  // namespace mirrorflow
