#include <mirrorflow/sde/results.hpp>

#include <algorithm>
#include <stdexcept>

namespace mirrorflow {

Index Statistics::quantity(std::string_view quantity_name) const {
  const auto found = std::ranges::find(quantity_names, quantity_name);
  return found == quantity_names.end() ? -1 : found - quantity_names.begin();
}

bool Statistics::has(Role role) const {
  return has(name_of(role)) && std::ranges::count(users_names, name_of(role)) == 0;
}

const Moments& Statistics::at(std::size_t save, std::string_view quantity_name) const {
  if (!has(quantity_name)) throw std::out_of_range("no quantity is called " + std::string(quantity_name));
  return moments.at(save * quantity_names.size() + quantity(quantity_name));
}

void Statistics::merge(const Statistics& other) {
  for (std::size_t k = 0; k < other.moments.size(); ++k) moments[k].merge(other.moments[k]);
  for (const auto& [name, group] : other.groups) {
    for (int k = 0; k < 2; ++k) groups[name][k] += group[k];
  }
}

const Incident* MethodResults::incident(std::string_view kind) const {
  const auto found = incidents.find(kind);
  return found == incidents.end() ? nullptr : &found->second;
}

Index MethodResults::failed_paths() const {
  const Incident* failures = incident(incident::failed);
  return failures == nullptr ? 0 : failures->paths;
}

const MethodResults& Results::operator[](std::string_view method_name) const {
  const auto found = std::ranges::find(methods, method_name, &MethodResults::name);
  if (found == methods.end()) throw std::out_of_range("no method is called " + std::string(method_name));
  return *found;
}

}  // namespace mirrorflow
