#include <mirrorflow/sde/model/outputs.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <array>

namespace mirrorflow {

const std::string& name_of(Role role) {
  static const std::array<std::string, 6> names{"objective", "gap",           "gap_last",
                                                "energy",    "scaled_energy", "V"};
  return names.at(static_cast<std::size_t>(role));
}

Index Outputs::column(Role role) const {
  const auto found = std::ranges::find(quantities, name_of(role));
  return found == quantities.end() || std::ranges::count(users_names, *found) > 0
             ? -1
             : found - quantities.begin();
}

std::vector<std::string> Outputs::observables_first() const {
  std::vector<std::string> names = quantities;
  std::ranges::rotate(names, names.end() - observables);
  return names;
}

std::vector<std::string> numbered(const std::string& stem, Index count) {
  std::vector<std::string> names(count, stem);
  for (Index j = 0; j < count; ++j) {
    const fmt::format_int digits(j + 1);
    names[j].append(digits.data(), digits.size());
  }
  return names;
}

}  // namespace mirrorflow
