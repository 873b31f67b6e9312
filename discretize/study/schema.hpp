#pragma once

// The keys of a study. Readers, writers, checks, docs/keys.md and Python's types all follow from this schema.

#include <mirrorflow/discretize/study/description.hpp>
#include <mirrorflow/discretize/study/field.hpp>

namespace mirrorflow {

inline constexpr Index max_dimension = 10'000'000;

struct SchemaKey;

/// What a key takes.
struct KeyType {
  enum Shape : std::uint8_t {
    flag,
    whole,  ///< from `least` to `most`
    number,
    positive,
    not_negative,
    bound,  ///< a number that may be infinite
    text,
    choice,
    formula,
    column,    ///< a name, or a number
    substeps,  ///< a power of two, or "auto"
    matrix,    ///< a square one
    list,      ///< of `element`, as the next two
    one_or_list,
    named,  ///< a table whose keys the user chooses
    table   ///< of `keys`
  };

  Shape shape;
  Index least = 0;
  Index most = std::numeric_limits<Index>::max();
  std::vector<std::string> choices{};
  std::shared_ptr<const KeyType> element{};
  const std::vector<SchemaKey>* keys = nullptr;
};

/// Which objectives, data or methods take a key.
enum class KeyUse : std::uint8_t {
  any,
  quadratic,
  formula,
  envelope,
  any_data,
  columns,
  delimited_text,
  integrator
};

struct SchemaKey {
  /// Empty for the member that takes all other keys of its table.
  std::string_view name;
  /// These take the struct of the key's table. `set` takes a value that has been checked, or is absent.
  KeyValue (*get)(const void* table, const KeyType& type);
  void (*set)(void* table, const KeyValue& value, const KeyType& type);
  KeyType type;
  std::string_view usual;  ///< the default, in words
  std::string_view meaning;
  KeyUse use;
};

/// The table whose keys are the tables of an experiment file.
const KeyType& study_schema();

const std::vector<SchemaKey>& method_keys();
std::vector<std::string> problem_keys(std::initializer_list<KeyUse> uses);
/// Those that only objectives over rows of data take.
std::vector<std::string> data_keys();

/// The keys that have a value, without the objects.
KeyValue encode(const Study& study);
/// Gives every key the value that it has in `tables`, which must pass check_keys(). The objects stay.
void decode(const KeyValue& tables, Study& study);

/// Refuses a key that is unknown or misplaced, or whose value it could take in no study.
void check_keys(const KeyValue& tables, const Origin& origin);

}  // namespace mirrorflow
