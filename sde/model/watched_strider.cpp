#include <mirrorflow/sde/model/watched_strider.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

/// The method records a block of steps, and the follower then takes that record as a method takes its noise.
class FollowedStride final : public Stride {
 public:
  FollowedStride(std::unique_ptr<Stride> leading, const Follower& follower, MethodState& state,
                 Observer::Tiles& own)
      : leading_(std::move(leading)), follower_(follower), state_(state), own_(own) {
    own_state_.live = state.live;
    own_state_.tiles = own;
    following_ = follower.strider().begin(own_state_);
  }

  bool is_ready() const { return following_ != nullptr; }
  Index block_steps() const override { return leading_->block_steps(); }

  void take(const StepBlock& block) override {
    leading_->take(block);
    const TileIn record = leading_->record();
    const Index columns = record.cols() / block.count;
    for (Index done = 0; done < block.count; done += following_->block_steps()) {
      const Index count = std::min(block.count - done, following_->block_steps());
      const Increment seen{block.noise.duration, record.columns(done * columns, count * columns)};
      following_->take({block.grid, block.level, block.first + done, count, seen});
    }
  }

  bool finish() override {
    if (!leading_->finish() || !following_->finish()) return false;
    own_ = std::move(own_state_.tiles);
    return follower_.catch_up(state_, own_);
  }

 private:
  std::unique_ptr<Stride> leading_;
  const Follower& follower_;
  MethodState& state_;
  Observer::Tiles& own_;
  MethodState own_state_;
  std::unique_ptr<Stride> following_;
};

class WatchedStrider final : public Strider {
 public:
  /// `following` is the number of the observer that follows, if there is one.
  WatchedStrider(const Strider& plain, Observers observers, std::optional<std::size_t> following)
      : plain_(plain), observers_(std::move(observers)), following_(following.value_or(0)) {
    if (!following) return;
    follower_ = observers_[following_]->follower();
    recording_ = plain.recording(follower_->watched());
  }

  bool can_stride() const { return follower_ == nullptr || recording_ != nullptr; }

  void announce(Index width, double seconds) const override {
    if (follower_ == nullptr) return plain_.announce(width, seconds);
    recording_->announce(width, seconds);
    follower_->strider().announce(width, seconds);
  }

  double shortest_slice() const override { return plain_.shortest_slice(); }

  Index next_single_step(Index done) const override {
    Index first = Strider::next_single_step(done);
    for (const auto& observer : observers_) {
      if (observer->follower() == nullptr) first = std::min(first, observer->next_look(done).value());
    }
    return first;
  }

  std::unique_ptr<Stride> begin(MethodState& state) const override {
    std::unique_ptr<Stride> leading = (follower_ == nullptr ? plain_ : *recording_).begin(state);
    if (follower_ == nullptr || !leading) return leading;
    auto both =
        std::make_unique<FollowedStride>(std::move(leading), *follower_, state, state.watched[following_]);
    return both->is_ready() ? std::move(both) : nullptr;
  }

 private:
  const Strider& plain_;
  Observers observers_;
  std::size_t following_;
  const Follower* follower_ = nullptr;
  std::shared_ptr<const Strider> recording_;
};

}  // namespace

std::shared_ptr<const Strider> watched_strider(const Method& method, const Observers& observers) {
  if (method.strider() == nullptr) return nullptr;
  std::optional<std::size_t> following;
  for (std::size_t k = 0; k < observers.size(); ++k) {
    // A stride keeps one record.
    if (observers[k]->follower() != nullptr ? following.has_value() : !observers[k]->next_look(0))
      return nullptr;
    if (observers[k]->follower() != nullptr) following = k;
  }
  const auto strider = std::make_shared<WatchedStrider>(*method.strider(), observers, following);
  return strider->can_stride() ? strider : nullptr;
}

}  // namespace mirrorflow
