// The families of states in which a search looks.
#pragma once

#include <mirrorflow/discretize/search/chart.hpp>

#include <map>

namespace mirrorflow {

/// Some states at one time.
struct Situation {
  MethodState state;
  Lanes outside;  ///< 1 where the premises failed on the way there
  Tile starts{};  ///< the x0 of each, if that is not the problem's
  Tile noise{};   ///< of the next step, if the claim is made for any
  double step = 0;
};

class Scene {
 public:
  enum class Kind : std::uint8_t {
    anywhere,  ///< any state
    started,   ///< where a run from any x0 gets to
    kicked,    ///< where any noise on the last two steps takes a run from the optimum
  };

  /// The subject and the chart must outlive it.
  Scene(const Subject& subject, const Chart& chart, Kind kind, Index last_step);

  /// Whether that kind has any states for this subject.
  static bool exists(const Subject& subject, const Chart& chart, Kind kind);

  const Kind kind;
  Terrain terrain;

  /// What `measure` makes of the states that the points stand for. It is NaN outside the domain, and where a
  /// function of the user's refuses them.
  Lanes measured(double step, const Tile& points, const std::function<Lanes(Situation&)>& measure) const;

  /// The factor by which a step without noise changes each point's distance from the first.
  Lanes stretch(double step, const Tile& points) const;

  /// How many broods this much counted work allows, if each costs `steps` steps beside its walk.
  Index broods_for(double work, double steps) const;

 private:
  Situation situation_at(double step, const Tile& points) const;
  Situation kicked_at(Index step, const Tile& points) const;
  Situation at_rest(Index step) const;
  void walk(Situation& situation, Index from, Index to, bool with_noise) const;
  void take_step(Situation& situation, Index step, TileIn noise) const;
  void follow_drift(Situation& situation, Index from, Index to) const;

  const Subject& subject_;
  const Chart& chart_;
  Index drivers_;
  bool picks_noise_;
  mutable std::map<Index, Situation> rests_;
};

/// The points at which a step from `before` to `after` may have looked at f.
std::vector<Tile> points_of_step(const Method& method, const Tile& before, const MethodState& after);

}  // namespace mirrorflow
