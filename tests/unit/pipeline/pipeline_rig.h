// A real pipeline over a hand-made table, for tests, fuzzers and microbenchmarks.
#pragma once

#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "walpost/base/status.h"
#include "walpost/pipeline/pipeline.h"

namespace walpost {

// A column of one of the built-in types below.
inline Column RigColumn(const std::string& name, const std::string& type,
                        std::optional<std::string> default_expression = {}) {
  const std::map<std::string, uint32_t> oids = {
      {"bool", 16},      {"bytea", 17},  {"int8", 20},        {"int4", 23},
      {"text", 25},      {"json", 114},  {"timestamp", 1114}, {"timestamptz", 1184},
      {"numeric", 1700}, {"uuid", 2950}, {"jsonb", 3802},     {"money", 790},
      {"interval", 1186}};
  return {.name = name,
          .type = std::make_shared<TypeInfo>(TypeInfo{.oid = oids.at(type), .name = type}),
          .default_expression = std::move(default_expression)};
}

// The first column is the key.
inline Table RigTable(const std::string& name, std::vector<Column> columns) {
  columns[0].nullable = false;
  columns[0].in_replica_identity = true;
  return {.oid = 1, .schema = "public", .name = name, .columns = std::move(columns), .key = {0}};
}

// id, aggregatetype, aggregateid, payload, and `extra`.
inline Table RigOutbox(const std::string& payload_type = "jsonb",
                       const std::vector<Column>& extra = {}) {
  std::vector<Column> columns = {RigColumn("id", "uuid"), RigColumn("aggregatetype", "text"),
                                 RigColumn("aggregateid", "text"),
                                 RigColumn("payload", payload_type)};
  columns.insert(columns.end(), extra.begin(), extra.end());
  return RigTable("outbox", std::move(columns));
}

// `config` is KEY=VALUE words, and "t." is short for "transforms.". Unless it says otherwise, keys
// are strings, values are JSON without schemas, and there are no context headers.
inline Settings RigSettings(absl::string_view config) {
  Properties properties = {
      {"key.converter", "StringConverter"},          {"value.converter", "JsonConverter"},
      {"header.converter", "SimpleHeaderConverter"}, {"key.converter.schemas.enable", "false"},
      {"value.converter.schemas.enable", "false"},   {"extended.headers.enabled", "false"}};
  for (const absl::string_view word : absl::StrSplit(config, ' ', absl::SkipEmpty())) {
    std::pair<std::string, std::string> entry = absl::StrSplit(word, absl::MaxSplits('=', 1));
    if (entry.first.starts_with("t.")) entry.first.replace(0, 1, "transforms");
    properties[entry.first] = entry.second;
  }
  Settings settings;
  settings.topic_prefix = "db";
  settings.heartbeat_interval = absl::Seconds(1);
  settings.kafka.position_topic = "position";
  settings.options = Options(properties);
  const auto converter = [&](const std::string& key) {
    return ConverterSettings{key, properties[key], settings.options.Scope(key + ".")};
  };
  settings.key_converter = converter("key.converter");
  settings.value_converter = converter("value.converter");
  settings.header_converter = converter("header.converter");
  return settings;
}

// "topic[partition] key value {header=value,...}" for each record, or the error.
inline std::string Show(const Output& output) {
  if (!output.ok()) return absl::StrCat("error: ", output.status().message());
  return absl::StrJoin(*output, "\n", [](std::string* out, const EncodedRecord& record) {
    absl::StrAppend(out, record.topic,
                    record.partition ? absl::StrCat("[", *record.partition, "]") : "", " ",
                    record.key.value_or("<null>"), " ", record.value.value_or("<null>"), " {");
    for (const EncodedHeader& header : record.headers) {
      absl::StrAppend(out, &header == record.headers.data() ? "" : ",", header.name, "=",
                      header.value.value_or("<null>"));
    }
    *out += '}';
  });
}

// Null pointers are NULLs.
inline std::vector<Cell> RigCells(const std::vector<const char*>& texts) {
  std::vector<Cell> cells;
  cells.reserve(texts.size());
  for (const char* text : texts) cells.push_back(text == nullptr ? Cell::Null() : Cell::Text(text));
  return cells;
}

struct PipelineRig {
  using Row = std::vector<const char*>;
  static constexpr Provenance kProvenance = {
      .lsn = {100}, .xid = 7, .commit_time_us = 4'000, .now_us = 5'000};

  PipelineRig(const Settings& settings, const Table& table)
      : pipeline(Pipeline::Create(settings, "run").value()), plan(pipeline->Compile(table)) {}
  PipelineRig(absl::string_view config, const Table& table)
      : PipelineRig(RigSettings(config), table) {}

  Output Process(Operation operation, const Row& before, const Row& after) const {
    return plan->Process({operation, RigCells(before), false, RigCells(after)}, kProvenance);
  }
  std::string Insert(const Row& row) const { return Show(Process(Operation::kInsert, {}, row)); }
  std::string Update(const Row& before, const Row& after) const {
    return Show(Process(Operation::kUpdate, before, after));
  }
  std::string Delete(const Row& row) const { return Show(Process(Operation::kDelete, row, {})); }
  // With only the replica identity's cells in the old row, as PostgreSQL sends it by default.
  Output ProcessKeyOnly(Operation operation, const Row& before, const Row& after) const {
    return plan->Process({operation, RigCells(before), true, RigCells(after)}, kProvenance);
  }
  std::string Message(absl::string_view content) const {
    return Show(pipeline->ProcessMessage({true, "outbox", content}, kProvenance));
  }

  std::unique_ptr<Pipeline> pipeline;
  std::unique_ptr<Plan> plan;
};

// Why the config is refused. Empty if it is not.
inline std::string ConfigFault(absl::string_view config) {
  return std::string(Pipeline::Create(RigSettings(config), "run").status().message());
}

}  // namespace walpost
