#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/sde/method.hpp>

#include <tuple>

namespace mirrorflow {

void Incident::merge(const Incident& other) {
  const Index total = paths + other.paths;
  if (std::tie(other.time, other.first_path) < std::tie(time, first_path)) *this = other;
  paths = total;
}

std::vector<Expression> Method::formulas_in_time() const {
  std::vector<Expression> formulas = sde().drift_formulas();
  std::ranges::move(sde().noise_formulas(), std::back_inserter(formulas));
  return formulas;
}

void MethodState::note(const std::string& kind, Index step, double time, const Lanes& size,
                       const Lanes& threshold, TileIn state) {
  double count = 0;
  Pack counts{};
  detail::over_lanes(live, [&]<class Group>(Group lanes) {
    using Value = typename Group::Value;
    lanes.each([&](Index, Index lane) {
      const Value hit = load<Value>(&size[lane]) > load<Value>(&threshold[lane]) ? spread<Value>(1) : Value{};
      if constexpr (std::is_same_v<Value, Pack>) {
        counts += hit;
      } else {
        count += hit;
      }
    });
  });
  for (Index k = 0; k < pack_size; ++k) count += counts[k];
  if (count == 0) return;
  auto& seen = affected[kind];
  for (Index lane = 0; lane < live; ++lane) {
    if (!(size[lane] > threshold[lane]) || seen[lane]) continue;
    seen[lane] = true;
    incidents[kind].merge({1, first_path + lane, step, time, size[lane],
                           state.size() > 0 ? Vector(state.row(lane)) : Vector()});
  }
}

}  // namespace mirrorflow
