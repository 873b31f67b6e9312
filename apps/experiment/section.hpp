#pragma once

#include <mirrorflow/apps/experiment/toml.hpp>
#include <mirrorflow/lib/error.hpp>
#include <mirrorflow/lib/formula/parser.hpp>

#include <optional>

namespace mirrorflow {

/// One value of an experiment file, checked as it is read. An error gives the file, key, value and rule.
class Field {
 public:
  Field(toml::node* node, std::string key, const std::string& file)
      : node_(node), key_(std::move(key)), file_(&file) {}

  explicit operator bool() const { return node_ != nullptr; }
  bool is_list() const { return node_ != nullptr && node_->is_array(); }
  bool is_table() const { return node_ != nullptr && node_->is_table(); }
  bool is_text() const { return node_ != nullptr && node_->is_string(); }

  [[noreturn]] void fail(std::string_view rule) const;
  /// Runs `work`, and lays an InputError from it at this value's door.
  template <class Work>
  auto blame(Work work) const {
    try {
      return work();
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  /// All of these refuse a value that is missing.
  double number(bool may_be_infinite = false) const;
  double positive() const;
  double not_negative() const;
  Index integer(Index least, Index most = std::numeric_limits<Index>::max()) const;
  bool boolean() const;
  std::string text() const;
  std::string choice(const std::vector<std::string>& choices) const;
  /// A string, or a number as one.
  std::string formula_text() const;
  Expression formula(const Scope& scope) const;
  Expression scalar_formula(const Scope& scope) const;
  /// With `size`, exactly that many.
  std::vector<Field> list(std::optional<Index> size = std::nullopt, std::string_view each = "") const;
  Vector numbers(std::optional<Index> size = std::nullopt, std::string_view each = "") const;
  /// A list of `count` lists of equal length.
  std::vector<std::vector<Expression>> formula_rows(Index count, std::string_view each,
                                                    const Scope& scope) const;

  /// The names that its text spells, or any text within it.
  std::set<std::string> names() const;
  const std::string& key() const { return key_; }

  /// Whether the file has it, and not a setting or a program.
  bool is_in_file() const;

 protected:
  toml::node* node_;
  std::string key_;
  const std::string* file_;
};

/// A table of an experiment file, which may be absent. Resolved defaults are written back into it.
class Section : public Field {
 public:
  /// Refuses a value that is not a table.
  Section(const Field& field);

  Field operator[](const std::string& key) const;
  std::vector<std::string> keys() const;
  /// Refuses any other key, and suggests the nearest.
  void allow(const std::vector<std::string>& known) const;
  /// Refuses two or more of these.
  void allow_one_of(const std::vector<std::string>& rivals) const;

  /// The table under `key`, made if it is absent.
  Section ensure(const std::string& key) const;
  void erase(const std::string& key) const;

  template <class Value>
  void set(const std::string& key, Value&& value) const {
    node_->as_table()->insert_or_assign(key, std::forward<Value>(value));
  }

  /// The value under `key`, which is `fallback` if the user gave none.
  template <class Value>
  Field with_default(const std::string& key, Value&& fallback) const {
    node_->as_table()->insert(key, std::forward<Value>(fallback));
    return (*this)[key];
  }
};

/// Defines each entry of a `parameters` table as a constant.
void read_parameters(const Section& parameters, Scope& scope);

}  // namespace mirrorflow
