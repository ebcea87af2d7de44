#include "walpost/config/old_names.h"

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"

namespace walpost {
namespace {

struct OldName {
  absl::string_view old_key;
  absl::string_view key;
  // For a key whose words changed too: pairs of an old word and its new one.
  std::vector<std::pair<absl::string_view, absl::string_view>> words;
  // Debezium 2.0 and later ignore the old key. In a config that runs on those, applying it would
  // change the records.
  bool only_version_1 = false;
};

std::vector<OldName> OldConnectorNames() {
  return {
      {"database.server.name", "topic.prefix"},
      {"schema.whitelist", "schema.include.list"},
      {"schema.blacklist", "schema.exclude.list"},
      {"table.whitelist", "table.include.list"},
      {"table.blacklist", "table.exclude.list"},
      {"column.whitelist", "column.include.list"},
      {"column.blacklist", "column.exclude.list"},
      {"truncate.handling.mode", "skipped.operations", {{"include", "none"}, {"skip", "t"}}},
      {"flush.lsn.source", "lsn.flush.mode", {{"true", "connector"}, {"false", "manual"}}},
      {"sanitize.field.names", "field.name.adjustment.mode", {{"true", "avro"}, {"false", "none"}}},
      {"toasted.value.placeholder", "unavailable.value.placeholder", {}, true},
      {"heartbeat.topics.prefix", "topic.heartbeat.prefix", {}, true},
  };
}

std::vector<OldName> OldRouterNames() {
  return {
      {"debezium.op.invalid.behavior", "table.op.invalid.behavior"},
      {"table.fields.additional.error.on.missing",
       "table.field.additional.missing",
       {{"true", "error"}, {"false", "ignore"}}},
      {"table.field.event.payload.id", "table.field.event.key", {}, true},
  };
}

void RenameKey(const OldName& name, absl::string_view prefix, bool version_1, RawConfig& raw) {
  const auto old = raw.connector.extract(absl::StrCat(prefix, name.old_key));
  if (!old) return;
  const std::string key = absl::StrCat(prefix, name.key);
  absl::string_view value = absl::StripAsciiWhitespace(old.mapped());
  for (const auto& [old_word, word] : name.words) {
    if (absl::EqualsIgnoreCase(value, old_word)) value = word;
  }
  const bool applies = (version_1 || !name.only_version_1) && !raw.connector.contains(key);
  if (applies) raw.connector[key] = std::string(value);
  raw.warnings.push_back(absl::StrCat("`", old.key(), "` is an old name, ",
                                      applies ? "read as `" : "ignored in favour of `", key, "`"));
}

void RenameWord(const std::string& key, absl::string_view old_word, absl::string_view word,
                RawConfig& raw) {
  const auto found = raw.connector.find(key);
  if (found == raw.connector.end() ||
      !absl::EqualsIgnoreCase(absl::StripAsciiWhitespace(found->second), old_word)) {
    return;
  }
  found->second = std::string(word);
  raw.warnings.push_back(
      absl::StrCat("`", key, "`: ", old_word, " is an old name, read as ", word));
}

// The old key gave the whole topic, and the new one gives what follows the prefix. Any other topic
// stays under the old key, which is then refused.
void RenameTransactionTopic(bool version_1, RawConfig& raw) {
  const Options options(raw.connector);
  const std::string written = options.String("transaction.topic", "");
  absl::string_view topic = written;
  if (version_1 && !absl::ConsumePrefix(&topic, "${database.server.name}.") &&
      !absl::ConsumePrefix(&topic, options.String("topic.prefix", "") + ".")) {
    return;
  }
  if (!written.empty()) raw.connector["transaction.topic"] = std::string(topic);
  RenameKey({"transaction.topic", "topic.transaction", {}, true}, "", version_1, raw);
}

}  // namespace

void RenameOldKeys(RawConfig& raw) {
  const bool version_1 = !raw.connector.contains("topic.prefix");
  for (const OldName& name : OldConnectorNames()) RenameKey(name, "", version_1, raw);
  RenameTransactionTopic(version_1, raw);
  const Options options(raw.connector);
  for (const std::string& alias : options.List("transforms")) {
    const std::string prefix = absl::StrCat("transforms.", alias, ".");
    if (!absl::EndsWithIgnoreCase(options.String(prefix + "type", ""), "EventRouter")) continue;
    for (const OldName& name : OldRouterNames()) RenameKey(name, prefix, version_1, raw);
  }
  // Aiven's spelling. The JDBC driver ignores it, which leaves a connection weaker than was asked.
  if (const auto mode = raw.connector.extract("database.ssl.mode"))
    raw.connector.emplace("database.sslmode", mode.mapped());
  // Both prefixes lead to the JDBC driver.
  for (const auto& [key, value] : options.Scope("driver.").All()) {
    raw.connector.erase("driver." + key);
    raw.connector.emplace("database." + key, value);
  }
  RenameWord("snapshot.mode", "never", "no_data", raw);
  RenameWord("snapshot.mode", "schema_only", "no_data", raw);
  RenameWord("snapshot.mode", "exported", "initial", raw);
}

}  // namespace walpost
