#pragma once

// The bytes of what moves between ranks and into checkpoints.

#include <mirrorflow/sde/ensemble.hpp>

namespace mirrorflow {

struct Checkpoint {
  std::map<std::size_t, std::string> finished;  ///< the results of earlier stages, by number, as bytes
  std::size_t stage = 0;
  std::optional<Ensemble::Position> position;  ///< in that stage

  template <class Archive>
  void serialize(Archive& archive) {
    archive(finished, stage, position);
  }
};

/// For Checkpoint, std::vector<TileRun> and std::vector<MethodResults>.
template <class Value>
std::string to_bytes(const Value& value);

template <class Value>
Value from_bytes(const std::string& bytes);

}  // namespace mirrorflow
