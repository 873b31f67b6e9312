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

DerivedQuantity difference_of(std::size_t method, Index own_column, std::size_t other, Index other_column,
                              std::string name) {
  return {std::move(name), [=](const Snapshot& snapshot) -> Lanes {
            return snapshot.quantities[method].col(own_column) - snapshot.quantities[other].col(other_column);
          }};
}

}  // namespace

DerivedQuantity distance_between(std::size_t method, std::size_t reference) {
  return {"distance", [=](const Snapshot& snapshot) -> Lanes {
            return squared_distance(snapshot.position(method), snapshot.position(reference)).sqrt();
          }};
}

DerivedQuantity position_size(std::size_t method) {
  return {"_size",
          [=](const Snapshot& snapshot) -> Lanes { return squared_norm(snapshot.position(method)).sqrt(); }};
}

bool has_distance(const Entry& entry, const Entry& reference) {
  const Sde& sde = entry.method->sde();
  return entry.method->follows_sde() && &sde == &reference.method->sde() &&
         sde.noise().kind != NoiseKind::sampled;
}

DerivedQuantity difference_between(const Plan& plan, std::size_t method, std::size_t other,
                                   const std::string& quantity, std::string name) {
  return difference_of(method, column_of(plan.entries[method], quantity), other,
                       column_of(plan.entries[other], quantity), std::move(name));
}

void add_comparisons(Plan& plan, std::optional<std::size_t> reference) {
  for (std::size_t m = 0; m < plan.entries.size(); ++m) {
    Entry& entry = plan.entries[m];
    const Outputs first = plan.entries[0].method->outputs();
    if (reference && has_distance(entry, plan.entries.at(*reference)))
      entry.derived.push_back(distance_between(m, *reference));
    const Outputs own = entry.method->outputs();
    if (!own.has(Role::gap) || !first.has(Role::gap)) continue;
    const auto like = [](const Outputs& one, const Outputs& other) {
      return one.column(one.has(Role::last_gap) && !other.has(Role::last_gap) ? Role::last_gap : Role::gap);
    };
    entry.derived.push_back(difference_of(m, like(own, first), 0, like(first, own), "gap_difference"));
  }
}

void add_comparisons(Plan& plan) {
  const std::size_t named = std::ranges::find(plan.entries, "reference", &Entry::name) - plan.entries.begin();
  add_comparisons(plan, named < plan.entries.size() ? std::optional(named) : std::nullopt);
}

}  // namespace mirrorflow
