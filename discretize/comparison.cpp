#include <mirrorflow/discretize/comparison.hpp>
#include <mirrorflow/lib/lanewise.hpp>

#include <algorithm>

namespace mirrorflow {

namespace {

Index column_of(const Entry& entry, const std::string& quantity) {
  const std::vector<std::string> names = entry.method->outputs().quantities;
  const auto found = std::ranges::find(names, quantity);
  return found == names.end() ? -1 : found - names.begin();
}

}  // namespace

DerivedQuantity distance_between(std::size_t method, std::size_t reference) {
  return {"distance", [=](const Snapshot& snapshot) -> Lanes {
            return squared_distance(snapshot.position(method), snapshot.position(reference)).sqrt();
          }};
}

DerivedQuantity difference_between(const Plan& plan, std::size_t method, std::size_t other,
                                   const std::string& quantity, std::string name) {
  const Index own_column = column_of(plan.entries[method], quantity);
  const Index other_column = column_of(plan.entries[other], quantity);
  return {std::move(name), [=](const Snapshot& snapshot) -> Lanes {
            return snapshot.quantities[method].col(own_column) - snapshot.quantities[other].col(other_column);
          }};
}

void add_comparisons(Plan& plan) {
  const auto reference = std::ranges::find(plan.entries, "reference", &Entry::name);
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    Entry& entry = plan.entries[m];
    const Sde& sde = entry.method->sde();
    if (reference != plan.entries.end() && entry.method->follows_sde() && &sde == &reference->method->sde() &&
        sde.noise().kind != NoiseKind::sampled) {
      entry.derived.push_back(distance_between(m, reference - plan.entries.begin()));
    }
    if (column_of(entry, "gap") >= 0 && column_of(plan.entries[0], "gap") >= 0)
      entry.derived.push_back(difference_between(plan, m, 0, "gap", "gap_difference"));
  }
}

}  // namespace mirrorflow
