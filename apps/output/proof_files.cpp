#include <mirrorflow/apps/output/file.hpp>
#include <mirrorflow/apps/output/proof_files.hpp>
#include <mirrorflow/apps/output/version.hpp>

#include <fmt/compile.h>
#include <nlohmann/json.hpp>

#include <algorithm>

namespace mirrorflow {
namespace {

std::string json_text(const nlohmann::json& value) {
  return value.dump(-1, ' ', false, nlohmann::json::error_handler_t::replace);
}

/// Not through a JSON tree, which would take longer to build than the proof did.
void append_form(const gram::Form& form, std::string& text) {
  text += '[';
  for (const gram::Product& product : form.products) {
    fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}[{}"),
                   &product == form.products.data() ? "" : ",", product.weight);
    for (const gram::Vec* side : {&product.left, &product.right}) {
      text += ",[";
      for (const gram::Coefficient& entry : side->entries)
        fmt::format_to(std::back_inserter(text), FMT_COMPILE("{}[{},{}]"),
                       &entry == side->entries.data() ? "" : ",", entry.symbol, entry.value);
      text += ']';
    }
    text += ']';
  }
  text += ']';
}

std::vector<std::string> kinds_of_files(const Proof& proof) {
  std::vector<std::string> kinds;
  for (const auto& file : proof.files) kinds.push_back(file.first);
  if (!proof.certificates.empty()) kinds.emplace_back("certificate");
  return kinds;
}

}  // namespace

std::map<std::string, std::string> proof_files(const Outcome& outcome, const std::string& method) {
  std::map<std::string, int> counts;
  for (const MethodChoice& choice : outcome.experiment.methods) {
    for (const std::string& kind : kinds_of_files(outcome.proofs.at(choice.spec.name))) ++counts[kind];
    if (choice.spec.name == method) break;
  }
  std::map<std::string, std::string> names;
  for (const std::string& kind : kinds_of_files(outcome.proofs.at(method))) {
    std::string stem = kind;
    std::ranges::replace(stem, '_', '-');
    names[kind] = stem + (counts[kind] > 1 ? fmt::format("-{}", counts[kind]) : "") +
                  (kind == "certificate" ? ".json" : ".toml");
  }
  return names;
}

void write_certificates(const Proof& proof, const std::filesystem::path& path) {
  OutputFile file(path);
  file.write(fmt::format("{{\"format\":{},\"certificates\":[\n", format_version));
  for (const proof::Checked& own : proof.certificates) {
    std::string text =
        fmt::format(R"({}{{"subject":{},"at":{},"slack":{},"symbols":{},"claim":)",
                    &own == proof.certificates.data() ? "" : ",\n", json_text(own.subject),
                    own.when ? json_text(*own.when) : "null", own.slack, json_text(own.symbols));
    append_form(own.certificate.claim, text);
    text += R"(,"facts":[)";
    for (const gram::Certificate::Fact& fact : own.certificate.facts) {
      text += fmt::format(R"({}{{"text":{},"weight":{},"equality":{},"form":)",
                          &fact == own.certificate.facts.data() ? "" : ",", json_text(fact.text), fact.weight,
                          fact.is_equality);
      append_form(fact.form, text);
      text += '}';
    }
    file.write(text + "]}");
  }
  file.write("\n]}\n");
  file.close();
}

}  // namespace mirrorflow
