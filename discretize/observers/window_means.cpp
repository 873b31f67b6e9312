#include <mirrorflow/discretize/observers/window_means.hpp>
#include <mirrorflow/lib/lanewise.hpp>
#include <mirrorflow/lib/random/random.hpp>
#include <mirrorflow/lib/tile/tile_math.hpp>

#include <algorithm>
#include <bit>

namespace mirrorflow {
namespace {

class WindowMeans final : public Observer {
 public:
  WindowMeans(const Method& method, const LyapunovClaim* claim, const Resolution& resolution,
              Averaging averaging)
      : method_(method),
        resolution_(resolution),
        names_(std::move(averaging.quantities)),
        bounds_(std::move(averaging.bounds)),
        first_end_(averaging.first_end),
        density_bits_(method.sde().noise().kind == NoiseKind::none ? 17
                      : averaging.is_fine                          ? 8
                                                                   : 5) {
    const std::vector<std::string> own = method.outputs().quantities;
    own_quantities_ = std::ssize(own);
    for (const std::string& name : names_) columns_.push_back(std::ranges::find(own, name) - own.begin());
    if (std::ranges::contains(columns_, own_quantities_)) energy_ = Program({claim->energy});
    if (const Problem* problem = method.sde().problem_if_any(); problem != nullptr && problem->is_solved())
      problem_ = problem;
  }

  std::vector<std::string> quantities() const override {
    std::vector<std::string> all;
    std::ranges::transform(names_, std::back_inserter(all), window_mean_of);
    all.insert(all.end(), {"_square", "_log"});
    if (problem_ != nullptr) all.insert(all.end(), {"_length", "_gap_error", "_squared_distance"});
    return all;
  }

  void start(double /*t0*/, MethodState& state, Tiles& own) const override {
    own = {Tile::Zero(state.tiles[0].rows(), std::ssize(names_)), Tile::Zero(1, marks)};
  }

  void after_step(const Step& step, MethodState& state, Tiles& own) const override {
    Tile& mark = own[marks_tile];
    mark(0, last_step) = static_cast<double>(step.number);
    if (step.number != sampled_in_block_of(step.number) || step.size() == 0) return;
    const double length = step.size() * static_cast<double>(block_length(step.number));
    if (mark(0, weight) == 0 || step.middle() > mark(0, window_end)) {
      const auto bound = std::ranges::lower_bound(bounds_, step.middle(), {}, &SavePoint::time);
      mark(0, window_end) = bound == bounds_.end() ? infinity : bound->time;
      mark(0, weight) = 0;
      own[sums_tile].setZero();
    }
    Scratch values(own[sums_tile].rows(), own_quantities_ + 1);
    method_.observe(step.end, state, values.columns(0, own_quantities_));
    if (energy_) evaluate_on(*energy_, step.end, step.number, state, values.columns(own_quantities_, 1));
    for (Index j = 0; j < std::ssize(columns_); ++j)
      own[sums_tile].col(j) += length * values.col(columns_[j]);
    mark(0, weight) += length;
  }

  std::optional<Index> next_look(Index done) const override {
    const Index near = sampled_in_block_of(done + 1);
    return near > done ? near : sampled_in_block_of(done + 1 + block_length(done + 1));
  }

  void observe(double t, const MethodState& state, const Tiles& own, TileIn measured,
               TileOut out) const override {
    const Tile& mark = own[marks_tile];
    const auto now = [&](Index column) -> Lanes {
      if (column < own_quantities_) return measured.col(column);
      return evaluated(*energy_, t, std::llround(mark(0, last_step)), state);
    };
    const bool has_samples = mark(0, weight) > 0 && t <= mark(0, window_end);
    Index next = 0;
    for (const Index column : columns_) {
      out.col(next) = has_samples ? Lanes(own[sums_tile].col(next) / mark(0, weight)) : now(column);
      ++next;
    }
    const Lanes first = now(columns_[0]);
    out.col(next++) = first.square();
    tile_math::log(first, out.columns(next++, 1));
    out.rightCols(out.cols() - next).setZero();
    if (problem_ == nullptr || t < first_end_) return;
    const Tile x = method_.position(state);
    out.col(next++) = squared_norm(x).sqrt();
    out.col(next++) = resolution_.distant_gap_error(x);
    out.col(next) = squared_distance(x, repeated(problem_->optimum(), x.rows()));
  }

 private:
  enum OwnTile : std::uint8_t { sums_tile, marks_tile };
  enum Mark : std::uint8_t { weight, window_end, last_step, marks };

  Index block_length(Index number) const {
    return Index{1} << std::bit_width(static_cast<std::uint64_t>(number) >> density_bits_);
  }
  /// Of late steps one in each block is taken, at random, so that no period fits them.
  Index sampled_in_block_of(Index number) const {
    const Index within = block_length(number) - 1;
    const Index first = number & ~within;
    return first + static_cast<Index>(scramble(golden_gamma * first) & within);
  }

  const Method& method_;
  Resolution resolution_;
  std::vector<std::string> names_;
  SavePoints bounds_;
  double first_end_;
  int density_bits_;  // each doubling of the steps has half of 2^this samples
  Index own_quantities_;
  std::vector<Index> columns_;
  std::optional<Program> energy_;
  const Problem* problem_ = nullptr;
};

}  // namespace

std::shared_ptr<const Observer> window_means(const Method& method, const LyapunovClaim* claim,
                                             const Resolution& resolution, Averaging averaging) {
  return std::make_shared<WindowMeans>(method, claim, resolution, std::move(averaging));
}

}  // namespace mirrorflow
