#include <mirrorflow/discretize/observers/claim.hpp>
#include <mirrorflow/lib/formula/backends/program.hpp>

#include <utility>

namespace mirrorflow {
namespace {

class DiscreteClaim final : public Observer {
 public:
  DiscreteClaim(const LyapunovClaim& claim, const Resolution& resolution)
      : terms_({claim.energy, claim.offset - claim.rate * claim.energy}),
        rounding_({resolution.error_of(claim.energy)}) {
    std::ranges::copy_if(claim.variables, std::back_inserter(further_states_),
                         [](const Expression& v) { return v->variable.tile > 0; });
  }

  std::vector<std::string> quantities() const override {
    return {name_of(Role::claimed_energy), "_V_compensated", "_V_rounding"};
  }

  void start(double t0, MethodState& state, Tiles& own) const override {
    own = {Tile::Zero(state.tiles[0].rows(), columns)};
    evaluate(terms_, t0, 0, state, TileOut(own[0]).columns(energy, 2));
  }

  void after_step(const Step& step, MethodState& state, Tiles& own) const override {
    TileOut sums = own[0];
    const Lanes allowed = sums.col(energy) + step.size() * sums.col(allowed_rate);
    const Lanes size = sums.col(energy).abs() + allowed.abs();
    evaluate(terms_, step.end, step.number, state, sums.columns(energy, 2));
    const Lanes rise = sums.col(energy) - allowed;
    Lanes tolerance = 1e-13 * size;
    // Under noise single steps rise all the time; only the first on each path is of interest.
    const auto seen = state.affected.find(incident::claim_fails);
    const bool all_seen = seen != state.affected.end() && std::cmp_equal(seen->second.count(), state.live);
    if (!all_seen && !(rise <= tolerance).all()) {
      Lanes error(rise.size());
      evaluate(rounding_, step.end, step.number, state, error);
      tolerance += finite_or_zero(error);
      const Tile visible = visible_state(state);
      state.note(incident::claim_fails, step.number, step.end, rise, tolerance, visible);
      const Lanes undefined = (rise.isNaN() && visible.abs().rowwise().sum() < 1e30).cast<double>();
      state.note(incident::claim_undefined, step.number, step.end, undefined, Lanes::Zero(rise.size()),
                 visible);
    }
    sums.col(compensated) += rise;
    sums.col(rounding) += tolerance;
  }

  void observe(double /*t*/, const MethodState& /*state*/, const Tiles& own, TileIn /*measured*/,
               TileOut out) const override {
    Index next = 0;
    for (const Column column : {energy, compensated, rounding}) out.col(next++) = own[0].col(column);
  }

 private:
  enum Column : std::uint8_t { energy, allowed_rate, compensated, rounding, columns };

  static void evaluate(const Program& program, double t, Index k, const MethodState& state, TileOut out) {
    Program::Frame frame(out.rows());
    for (int tile = 0; tile < std::min<Index>(std::ssize(state.tiles), Program::max_tiles); ++tile)
      frame.reading(tile, state.tiles[tile].data());
    program.run(std::array{t, static_cast<double>(k)}, frame, out);
  }

  Tile visible_state(const MethodState& state) const {
    Tile visible = state.tiles[0];
    for (const Expression& variable : further_states_) {
      visible.conservativeResize(Eigen::NoChange, visible.cols() + variable->columns());
      visible.rightCols(variable->columns()) = state[variable];
    }
    return visible;
  }

  Program terms_;
  Program rounding_;
  std::vector<Expression> further_states_;  // beyond the first tile
};

}  // namespace

std::shared_ptr<const Observer> discrete_claim(const LyapunovClaim& claim, const Resolution& resolution) {
  return std::make_shared<DiscreteClaim>(claim, resolution);
}

}  // namespace mirrorflow
