#include <mirrorflow/apps/session/archive.hpp>

#include <cereal/archives/binary.hpp>
#include <cereal/types/array.hpp>
#include <cereal/types/bitset.hpp>
#include <cereal/types/map.hpp>
#include <cereal/types/optional.hpp>
#include <cereal/types/string.hpp>
#include <cereal/types/vector.hpp>

#include <sstream>

namespace cereal {

template <class Dense>
concept EigenStorage = std::is_base_of_v<Eigen::PlainObjectBase<Dense>, Dense>;

template <class Archive, EigenStorage Dense>
void save(Archive& archive, const Dense& dense) {
  archive(dense.rows(), dense.cols(), binary_data(dense.data(), dense.size() * sizeof(double)));
}

template <class Archive, EigenStorage Dense>
void load(Archive& archive, Dense& dense) {
  Eigen::Index rows = 0;
  Eigen::Index cols = 0;
  archive(rows, cols);
  dense.resize(rows, cols);
  archive(binary_data(dense.data(), dense.size() * sizeof(double)));
}

}  // namespace cereal

namespace mirrorflow {

template <class Value>
std::string to_bytes(const Value& value) {
  std::ostringstream stream;
  cereal::BinaryOutputArchive archive(stream);
  archive(value);
  return std::move(stream).str();
}

template <class Value>
Value from_bytes(const std::string& bytes) {
  std::istringstream stream(bytes);
  cereal::BinaryInputArchive archive(stream);
  Value value;
  archive(value);
  return value;
}

template std::string to_bytes(const Checkpoint&);
template std::string to_bytes(const std::vector<TileRun>&);
template std::string to_bytes(const std::vector<MethodResults>&);
template Checkpoint from_bytes(const std::string&);
template std::vector<TileRun> from_bytes(const std::string&);
template std::vector<MethodResults> from_bytes(const std::string&);

}  // namespace mirrorflow
