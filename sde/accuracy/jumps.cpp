#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/passes/derivative.hpp>
#include <mirrorflow/lib/formula/passes/switches.hpp>
#include <mirrorflow/sde/accuracy/jumps.hpp>
#include <mirrorflow/sde/model/formula_sde.hpp>

#include <fmt/format.h>

namespace mirrorflow {
namespace {

/// Bands are looked for within this many moves of zero and of the start: some times the state's size.
constexpr double searched_moves = 1000;

auto is_state(const SdeFormulas& sde, std::size_t state) {
  return [own = sde.variables[state]->variable](Variable variable) { return variable == own; };
}

bool operands_read(const Node& part, const std::function<bool(Variable)>& wanted) {
  return reads(part.arguments.front(), wanted) || reads(part.arguments.back(), wanted);
}

/// Whether paths may gather at a point of this state: it is clipped, or its noise has a root or a kink in it.
bool has_sticky_point(const SdeFormulas& sde, std::size_t state) {
  return sde.visible[state].formula != sde.variables[state] ||
         has_part(sde.noise[state], [&](const Node& part) {
           return (part.op == Op::sqrt || part.op == Op::power || is_kink(part)) &&
                  operands_read(part, is_state(sde, state));
         });
}

/// Without noise of its own a state keeps time with the steps, so they may miss the same place at every
/// level.
bool reads_noisy_state(const SdeFormulas& sde, const Node& comparison) {
  for (std::size_t i = 0; i < sde.noise.size(); ++i) {
    if (!sde.noise[i].is(0) && operands_read(comparison, is_state(sde, i))) return true;
  }
  return false;
}

/// Whether a comparison of states without noise reads at least this many numbers, t included.
bool has_quiet_condition(const SdeFormulas& sde, std::span<const Expression> formulas, Index fewest) {
  return has_part(formulas, [&](const Node& part) {
    if (part.op != Op::below || reads_noisy_state(sde, part)) return false;
    Index numbers = 0;
    bool on_state = false;
    has_part(part.arguments, [&](const Node& leaf) {
      if (leaf.op != Op::variable) return false;
      numbers += leaf.columns();
      on_state = on_state || leaf.variable.tile == 0;
      return false;
    });
    return on_state && numbers >= fewest;
  });
}

}  // namespace

bool has_condition_on_state(std::span<const Expression> formulas) {
  return has_condition_on(formulas, [](Variable variable) { return variable.tile == 0; });
}

bool has_jumps(const Sde& sde) {
  return has_condition_on_state(sde.drift_formulas()) || has_condition_on_state(sde.noise_formulas());
}

std::optional<std::string> why_error_is_unknown(const Sde& sde) {
  if (has_condition_on_state(sde.noise_formulas())) return "the noise has a condition on the state";
  const SdeFormulas* formulas = sde.as_formulas();
  if (formulas == nullptr) return std::nullopt;
  std::vector<Expression> readers;
  for (const SdeFormulas::Named& observable : formulas->observables) readers.push_back(observable.formula);
  if (has_condition_on_state(formulas->drift)) {
    if (has_quiet_condition(*formulas, formulas->drift, 2))
      return "the drift has a condition on several variables without noise, whose region steps may pass over";
    if (has_quiet_condition(*formulas, readers, 1))
      return "an observable has a condition on a state without noise, which may stop or slide at its edge";
  }
  readers.insert(readers.end(), formulas->drift.begin(), formulas->drift.end());
  if (sde.noise().kind == NoiseKind::none || !has_condition_on_state(readers)) return std::nullopt;
  for (std::size_t i = 0; i < formulas->variables.size(); ++i) {
    if (has_sticky_point(*formulas, i) && has_condition_on(readers, is_state(*formulas, i)))
      return fmt::format(
          "a condition reads {}, whose paths may gather where it is clipped or its noise has a root or a "
          "kink",
          formulas->visible[i].name);
  }
  return std::nullopt;
}

bool is_jumpy(const Sde& sde, const std::string& quantity) {
  const SdeFormulas* formulas = sde.as_formulas();
  if (formulas == nullptr || sde.noise().kind == NoiseKind::none) return false;
  const auto found = std::ranges::find(formulas->observables, quantity, &SdeFormulas::Named::name);
  return found != formulas->observables.end() && has_condition_on_state({&found->formula, 1});
}

int halvings_to_see_bands(const Sde& sde, const std::vector<double>& moves, bool counts_steps) {
  const SdeFormulas* formulas = sde.as_formulas();
  if (formulas == nullptr || !has_condition_on_state(formulas->drift)) return 0;
  const std::vector<std::string> names = sde.outputs().quantities;
  // Without noise, the count of the steps that land in a band is off by one in the same way on every path.
  const double steps_in_band = sde.noise().kind == NoiseKind::none && counts_steps ? 200 : 1;
  double parts = 1;
  for (const Block& state : sde.layout()) {
    const std::size_t q = std::ranges::find(names, state.name) - names.begin();
    if (q >= moves.size() || !(moves[q] > 0)) continue;
    const double reach =
        searched_moves * moves[q] + std::abs(formulas->initial[state.variable->variable.index]);
    std::vector<Switch> edges;
    try {
      edges = switches_of(formulas->drift, state.variable->variable, -reach, reach);
    } catch (const InputError&) {
      return std::numeric_limits<int>::max();
    }
    for (std::size_t k = 1; k < edges.size(); ++k) {
      // Two conditions may share an edge.
      const double width = edges[k].before - edges[k - 1].after;
      if (width > 64 * epsilon * reach) parts = std::max(parts, steps_in_band * moves[q] / width);
    }
  }
  return static_cast<int>(std::ceil(std::log2(parts)));
}

}  // namespace mirrorflow
