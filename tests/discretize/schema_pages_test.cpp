// Generates docs/keys.md and Python's types from the schema. MIRRORFLOW_REGENERATE=1 writes them anew.

#include "../support.hpp"
#include <mirrorflow/discretize/kinds/catalog.hpp>
#include <mirrorflow/discretize/study/schema.hpp>

#include <fstream>
#include <sstream>

namespace mirrorflow::testing {
namespace {

std::string each_formatted(const std::vector<std::string>& words, std::string_view quote) {
  return fmt::format("{0}{1}{0}", quote, fmt::join(words, fmt::format("{0}, {0}", quote)));
}

/// Taken before any test registers a kind of its own.
const std::vector<std::string> shipped_kinds = method_kinds();

std::vector<std::string> all_setting_names() {
  std::set<std::string> names;
  for (const std::string& kind : shipped_kinds) {
    for (const std::string& name : setting_names(kind)) names.insert(name);
  }
  return {names.begin(), names.end()};
}

struct TypeNames {
  std::string words;
  std::string python;
};

std::string class_name(std::string_view key) {
  return static_cast<char>(std::toupper(key[0])) + std::string(key.substr(1));
}

TypeNames type_names(const KeyType& type, std::string_view key) {
  const TypeNames inner = type.element ? type_names(*type.element, key) : TypeNames{};
  switch (type.shape) {
    case KeyType::flag:
      return {"`true` or `false`", "bool"};
    case KeyType::whole:
      return {type.most == std::numeric_limits<Index>::max()
                  ? fmt::format("whole number from {}", type.least)
                  : fmt::format("whole number from {} to {:g}", type.least, static_cast<double>(type.most)),
              "int"};
    case KeyType::number:
      return {"number", "float"};
    case KeyType::positive:
      return {"number > 0", "float"};
    case KeyType::not_negative:
      return {"number ≥ 0", "float"};
    case KeyType::bound:
      return {"number or ±`inf`", "float"};
    case KeyType::text:
      return {"string", "str"};
    case KeyType::choice:
      return {each_formatted(type.choices, "`"), "Literal[" + each_formatted(type.choices, "\"") + "]"};
    case KeyType::formula:
      return {"formula", "Formula"};
    case KeyType::column:
      return {"name or number from 1", "str | int"};
    case KeyType::substeps:
      return {"power of two, or `auto`", "int | Literal[\"auto\"]"};
    case KeyType::matrix:
      return {"square matrix", "Listed[Listed[float]]"};
    case KeyType::list:
      return {"list; each a " + inner.words, "Listed[" + inner.python + "]"};
    case KeyType::one_or_list:
      return {inner.words + (type.element->element ? ", or a matrix" : ", or a list of those"),
              fmt::format("{0} | Listed[{0}]", inner.python)};
    case KeyType::named:
      return {"{ name = " + inner.words + " }", "Mapping[str, " + inner.python + "]"};
    default:
      return {"table", class_name(key)};
  }
}

/// Null for a key that holds no table of the schema.
const std::vector<SchemaKey>* keys_under(const SchemaKey& key) {
  return key.type.element ? key.type.element->keys : key.type.keys;
}

std::string key_rows(const std::vector<SchemaKey>& keys, const std::string& prefix) {
  std::string rows;
  for (const SchemaKey& key : keys) {
    const std::string name = prefix + std::string(key.name);
    rows += fmt::format("| {} | {} | {} | {} |\n",
                        each_formatted(name.empty() ? all_setting_names() : std::vector{name}, "`"),
                        type_names(name.empty() ? *key.type.element : key.type, key.name).words, key.usual,
                        key.meaning);
    if (const auto* inner = keys_under(key)) rows += key_rows(*inner, name + ".");
  }
  return rows;
}

std::string keys_page() {
  std::string page =
      "<!-- Generated from discretize/study/schema.cpp by tests/discretize/schema_pages_test.cpp. -->\n"
      "# Keys\n\nThese are the keys of an [experiment file](experiments.md), of [Python's](python.md) "
      "tables and of a [C++ study](cpp.md).\n";
  for (const SchemaKey& table : *study_schema().keys) {
    page += fmt::format("\n## `[{}{}]`\n\n{}\n\n| key | takes | default | meaning |\n|---|---|---|---|\n{}",
                        table.name, table.type.element ? ".NAME" : "", table.meaning,
                        key_rows(*keys_under(table), ""));
  }
  return page;
}

/// What Python takes beside, or in place of, the values of a file.
const std::map<std::string, std::map<std::string, std::string>> python_extras{
    {"Problem", {{"objective", "Function"}, {"gradient", "Function"}, {"probe", "bool"}, {"data", "Any"}}},
    {"Sde", {{"drift", "Function"}, {"diffusion", "Function"}, {"noise", "str"}, {"probe", "bool"}}},
    {"Run", {{"increments", "PathLike[str] | ArrayLike"}}},
    {"Method", {{"step", "Function"}, {"ledger", "bool"}, {"probe", "bool"}}}};

std::string python_classes(const std::string& title, const std::vector<SchemaKey>& keys) {
  std::string before;
  std::string body;
  auto extras =
      python_extras.contains(title) ? python_extras.at(title) : std::map<std::string, std::string>{};
  const auto add = [&](const std::string& name, const std::string& type) {
    const auto extra = extras.extract(name);
    body += fmt::format("    {}: {}{} | None\n", name, type, extra ? " | " + extra.mapped() : "");
  };
  for (const SchemaKey& key : keys) {
    if (const auto* inner = keys_under(key)) before += python_classes(class_name(key.name), *inner);
    for (const std::string& name :
         key.name.empty() ? all_setting_names() : std::vector{std::string(key.name)})
      add(name, type_names(key.name.empty() ? *key.type.element : key.type, key.name).python);
  }
  for (const auto& [name, type] : extras) body += fmt::format("    {}: {} | None\n", name, type);
  return fmt::format("{}\n\nclass {}(TypedDict, total=False):\n{}", before, title, body);
}

std::string python_types() {
  return R"py(# Generated from discretize/study/schema.cpp by tests/discretize/schema_pages_test.cpp.
# ruff: noqa: E501
# fmt: off
"""The tables of an experiment, for type checkers and editors. docs/keys.md says what each key means."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, TypeAlias, TypedDict, TypeVar

from numpy.typing import ArrayLike, NDArray

_Entry = TypeVar("_Entry")
Listed: TypeAlias = Sequence[_Entry] | NDArray[Any]
Formula: TypeAlias = str | float
Function: TypeAlias = Callable[..., Any]
)py" + python_classes("Tables", *study_schema().keys);
}

void check_is_current(const std::string& name, const std::string& text) {
  const std::string path = SOURCE_FOLDER "/" + name;
  if (std::getenv("MIRRORFLOW_REGENERATE") != nullptr) std::ofstream(path) << text;
  std::ostringstream stored;
  stored << std::ifstream(path).rdbuf();
  CHECK_MESSAGE((stored.str() == text), name, " is out of date; run this test with MIRRORFLOW_REGENERATE=1");
}

}  // namespace

TEST_CASE("the reference of keys and Python's types are those of the schema") {
  check_is_current("docs/keys.md", keys_page());
  check_is_current("apps/python/mirrorflow/tables.py", python_types());
}

}  // namespace mirrorflow::testing
