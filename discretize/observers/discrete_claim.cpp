#include <mirrorflow/discretize/observers/discrete_claim.hpp>
#include <mirrorflow/discretize/observers/ledger.hpp>
#include <mirrorflow/discretize/verify/rises.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>

#include <fmt/format.h>

#include <algorithm>
#include <utility>

namespace mirrorflow {

namespace {

class WatchedMethod final : public Method {
 public:
  WatchedMethod(std::shared_ptr<const Method> inner, const LyapunovClaim& claim, const Resolution& resolution)
      : inner_(std::move(inner)),
        quantities_(std::ssize(inner_->outputs().quantities)),
        terms_({claim.energy, claim.offset - claim.rate * claim.energy}),
        rounding_({resolution.error_of(claim.energy)}),
        reads_own_(std::ranges::any_of(claim.variables,
                                       [](const Expression& v) { return v->variable.tile == 1; })) {}

  const Sde& sde() const override { return inner_->sde(); }
  bool follows_sde() const override { return inner_->follows_sde(); }
  Tile position(const MethodState& state) const override { return inner_->position(state); }
  void write_state(const MethodState& state, TileOut out) const override { inner_->write_state(state, out); }

  Outputs outputs() const override {
    Outputs names = inner_->outputs();
    names.quantities.insert(names.quantities.end(), {"V", "_compensated", "_rounding"});
    return names;
  }

  void start(double t0, Index width, MethodState& state) const override {
    inner_->start(t0, width, state);
    state.tiles.emplace_back(Tile::Zero(width, columns));
    terms_.run({t0, 0}, {state.tiles[0], own_states(state)}, TileOut(state.tiles.back()).columns(energy, 2));
  }

  void advance(const Step& step, MethodState& state) const override {
    inner_->advance(step, state);
    TileOut sums = state.tiles.back();
    const Lanes allowed = sums.col(energy) + step.size() * sums.col(allowed_rate);
    const Lanes size = sums.col(energy).abs() + allowed.abs();
    terms_.run({step.end, static_cast<double>(step.number)}, {state.tiles[0], own_states(state)},
               sums.columns(energy, 2));
    const Lanes rise = sums.col(energy) - allowed;
    Lanes tolerance = 1e-13 * size;
    // Under noise single steps rise all the time; only the first on each path is of interest.
    const auto seen = state.affected.find(incident::rise);
    const bool all_seen = seen != state.affected.end() && std::cmp_equal(seen->second.count(), state.live);
    if (!all_seen && !(rise <= tolerance).all()) {
      Lanes error(rise.size());
      rounding_.run({step.end, static_cast<double>(step.number)}, {state.tiles[0], own_states(state)}, error);
      tolerance += finite_or_zero(error);
      Tile visible(sums.rows(), state.tiles[0].cols() + own_states(state).cols());
      visible << state.tiles[0], own_states(state);
      state.note(incident::rise, step.number, step.end, rise, tolerance, visible);
      const Lanes undefined = (rise.isNaN() && visible.abs().rowwise().sum() < 1e30).cast<double>();
      state.note(incident::claim_undefined, step.number, step.end, undefined, Lanes::Zero(rise.size()),
                 visible);
    }
    sums.col(compensated) += rise;
    sums.col(rounding) += tolerance;
  }

  void observe(double t, const MethodState& state, TileOut quantities) const override {
    inner_->observe(t, state, quantities.columns(0, quantities_));
    Index next = quantities_;
    for (const Column column : {energy, compensated, rounding})
      quantities.col(next++) = state.tiles.back().col(column);
  }

 private:
  enum Column : std::uint8_t { energy, allowed_rate, compensated, rounding, columns };

  TileIn own_states(const MethodState& state) const {
    return reads_own_ ? TileIn(state.tiles[scheme_tiles]) : TileIn(nullptr, state.tiles[0].rows(), 0);
  }

  std::shared_ptr<const Method> inner_;
  Index quantities_;
  Program terms_;
  Program rounding_;
  bool reads_own_;
};

}  // namespace

std::shared_ptr<const Method> with_discrete_claim(std::shared_ptr<const Method> method,
                                                  const LyapunovClaim& claim, const Resolution& resolution) {
  return std::make_shared<WatchedMethod>(std::move(method), claim, resolution);
}

void prepare_discrete_claim(Plan& plan, std::size_t entry) { watch_rises(plan, entry, "_compensated"); }

Verdict check_discrete_claim(const Evidence& evidence, const LyapunovClaim& claim) {
  const auto verdict = [](Status status, std::string detail) {
    return Verdict{{{"decay", status, std::move(detail)}}, std::nullopt};
  };
  const Incident* rise = evidence.results.incident(incident::rise);
  const std::string example = rise == nullptr
                                  ? ""
                                  : fmt::format("{}: V rose by {:.3g} more than the claim allows, at {}",
                                                located(*rise), rise->size, claim.describe(rise->state));
  if (!evidence.is_noisy() && rise != nullptr) return verdict(Status::violated, example);
  if (const Incident* undefined = evidence.results.incident(incident::claim_undefined)) {
    return verdict(Status::inconclusive, fmt::format("{}: V has no value at {}", located(*undefined),
                                                     claim.describe(undefined->state)));
  }
  if (!evidence.is_noisy()) return verdict(Status::holds, "V+ - V <= (-rate V + offset) dt on every step");
  if (const auto check = evidence.doubt("decay", "_rise")) return {{*check}, std::nullopt};
  if (const auto excess = first_mean_rise(evidence)) {
    return verdict(
        Status::violated,
        fmt::format("between t = {:.6g} and {:.6g} the mean of V rose by {:.3g} more than "
                    "the claim allows ({:.3g} could be sampling error). The first such step is on {}",
                    excess->from, excess->to, excess->mean, excess->allowed, example));
  }
  return verdict(Status::holds, "V+ - V <= (-rate V + offset) dt in the mean between the times inspected");
}

}  // namespace mirrorflow
