#pragma once

#include <mirrorflow/discretize/study/key_value.hpp>
#include <mirrorflow/lib/error.hpp>

#include <functional>
#include <map>
#include <optional>

namespace mirrorflow {

/// Where a value is in a study, such as sde.drift[2].
class KeyPath {
 public:
  /// A table's key, or a place in a list, from 0.
  using Part = std::variant<std::string, std::size_t>;

  KeyPath() = default;
  KeyPath(const char* dotted);

  KeyPath operator/(Part part) const;
  const std::vector<Part>& parts() const { return parts_; }
  std::string text() const;
  /// Its value under `root`, which may be absent.
  const KeyValue& in(const KeyValue& root) const;
  /// Gives a key of a table its value, or takes it out if that is absent.
  void put(KeyValue& root, const KeyValue& value, std::size_t depth = 0) const;

  [[noreturn]] void fail(std::string_view rule) const;
  /// Runs `work`, and lays an InputError from it at this key's door.
  template <class Work>
  auto blame(Work work) const;
  /// Refuses a list of `count` entries that is empty or, with `size`, has another length.
  void need_entries(std::size_t count, std::optional<Index> size = {}, std::string_view each = "") const;

 private:
  std::vector<Part> parts_;
};

/// Bad input that one key is to blame for.
class KeyError : public InputError {
 public:
  KeyError(KeyPath key, std::string rule, const std::string& message)
      : InputError(message), key(std::move(key)), rule(std::move(rule)) {}

  KeyPath key;
  std::string rule;            ///< that its value breaks
  std::string context;         ///< such as the method for which the value was read
  bool is_for_quotes = false;  ///< text stands where a number or a flag should
};

template <class Work>
auto KeyPath::blame(Work work) const {
  try {
    return work();
  } catch (const KeyError&) {
    throw;
  } catch (const InputError& error) {
    fail(error.what());
  }
}

/// Where a study came from. Whoever reads one from a file fills this in.
struct Origin {
  struct Written {
    KeyValue value;
    std::size_t line = 0;  ///< 0 if it comes from a setting or a program
  };

  std::string name = "experiment";  ///< for messages
  std::string folder{};             ///< that the study's paths are relative to
  /// A key's value as the user wrote it.
  std::function<Written(const KeyPath&)> find{};
  /// Whether mirrorflow wrote the file, and nothing tells which keys are the user's.
  bool is_saved = false;
  /// Of the files that a saved experiment read, by name.
  std::map<std::string, std::string> checksums{};

  /// Throws the error again with the file, line, key, value and rule. `value` is the key's in the study.
  [[noreturn]] void explain(const KeyError& error, const KeyValue& value) const;
};

}  // namespace mirrorflow
