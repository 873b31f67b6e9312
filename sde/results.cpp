#include <mirrorflow/sde/results.hpp>

#include <algorithm>
#include <stdexcept>

namespace mirrorflow {

Index MethodResults::quantity(std::string_view quantity_name) const {
  const auto found = std::ranges::find(quantity_names, quantity_name);
  return found == quantity_names.end() ? -1 : found - quantity_names.begin();
}

const Moments& MethodResults::at(std::size_t save, std::string_view quantity_name) const {
  if (!has(quantity_name)) throw std::out_of_range(name + " has no quantity " + std::string(quantity_name));
  return moments.at(save * quantity_names.size() + quantity(quantity_name));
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
