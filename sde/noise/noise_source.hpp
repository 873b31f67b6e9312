#pragma once

#include <mirrorflow/sde/noise/brownian_path.hpp>
#include <mirrorflow/sde/sde.hpp>

#include <variant>

namespace mirrorflow {

/// What one method needs of the noise. Nothing else decides what it gets.
struct NoiseRequest {
  std::uint64_t seed = 0;
  NoiseStructure structure{};
  int level = 0;  ///< the method takes 2^level substeps a step
  bool area = false;
  const Matrix* given = nullptr;

  double substep_length(double step_length) const {
    return step_length / static_cast<double>(Index{1} << level);
  }
};

/// The laws that noise can have. How it enters an equation is no concern of theirs. Each has the two
/// functions of NoiseSource.
namespace noise_law {

struct Silence {
  Index width = 0;

  Increment next(const NoiseRequest& request, double step_length) const;
  Increment beginning_of_next(const NoiseRequest& request, double step_length, double fraction) const;

  template <class Archive>
  void serialize(Archive& archive) {
    archive(width);
  }
};

struct Brownian {
  BrownianPath path;

  Increment next(const NoiseRequest& request, double step_length);
  Increment beginning_of_next(const NoiseRequest& request, double step_length, double fraction);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(path);
  }
};

/// Fresh uniform draws for each substep, which hold for all of it. Levels have no path in common.
struct Uniform {
  RandomStreams streams;
  Tile draws;

  Increment next(const NoiseRequest& request, double step_length);
  Increment beginning_of_next(const NoiseRequest& request, double step_length, double fraction);

  template <class Archive>
  void serialize(Archive& archive) {
    archive(streams, draws);
  }
};

}  // namespace noise_law

/// Hands one method the noise of each substep, on one tile.
class NoiseSource {
 public:
  NoiseSource() = default;
  NoiseSource(const NoiseRequest& request, Index first_path, Index width);

  /// The next substep of a step of length `step_length`. The result lasts until the next call.
  Increment next(const NoiseRequest& request, double step_length) {
    return std::visit([&](auto& law) { return law.next(request, step_length); }, law_);
  }

  /// As many substeps as `values` has room for, one after another. Their steps must have the same length.
  void next_block(const NoiseRequest& request, double step_length, TileOut values, TileOut areas);

  /// The first `fraction` of the next substep. The source cannot go on from there, so call it on a copy.
  Increment beginning_of_next(const NoiseRequest& request, double step_length, double fraction) {
    return std::visit([&](auto& law) { return law.beginning_of_next(request, step_length, fraction); }, law_);
  }

  template <class Archive>
  void serialize(Archive& archive) {
    std::size_t index = law_.index();
    archive(index);
    if (index != law_.index()) law_ = blank_law(index);
    std::visit([&](auto& law) { archive(law); }, law_);
  }

 private:
  using Law = std::variant<noise_law::Silence, noise_law::Brownian, noise_law::Uniform>;
  static Law blank_law(std::size_t index);

  Law law_;
};

}  // namespace mirrorflow
