#include "walpost/config/database_settings.h"

#include <algorithm>
#include <limits>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/config/connection_settings.h"
#include "walpost/config/table_settings.h"

namespace walpost {
namespace {

constexpr size_t kMaxIdentifierBytes = 63;
constexpr int64_t kMaxReaders = 256;

// Splits at semicolons. Two in a row are a semicolon inside a statement.
std::vector<std::string> SplitStatements(absl::string_view text) {
  std::vector<std::string> statements(1);
  for (size_t i = 0; i < text.size(); ++i) {
    if (absl::StartsWith(text.substr(i), ";;")) {
      statements.back().push_back(text[i++]);
    } else if (text[i] == ';') {
      statements.emplace_back();
    } else {
      statements.back().push_back(text[i]);
    }
  }
  for (std::string& statement : statements) absl::StripAsciiWhitespace(&statement);
  std::erase(statements, "");
  return statements;
}

absl::Status ReadSlot(const Options& options, Settings& settings) {
  DatabaseSettings& database = settings.database;
  database.slot_name = options.String("slot.name", "debezium");
  const std::string& name = database.slot_name;
  if (name.empty() || name.size() > kMaxIdentifierBytes ||
      name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_") != std::string::npos) {
    return options.Invalid("slot.name",
                           "must be 1 to 63 lower-case letters, digits or underscores");
  }
  ASSIGN_OR_RETURN(database.slot_failover, options.Boolean("slot.failover", false));
  ASSIGN_OR_RETURN(
      database.bulk_backlog_bytes,
      options.Integer("walpost.bulk.backlog.bytes", database.bulk_backlog_bytes, 0, 1 << 30));
  ASSIGN_OR_RETURN(database.drop_slot_on_stop, options.Boolean("slot.drop.on.stop", false));
  ASSIGN_OR_RETURN(const std::string plugin,
                   options.Word("plugin.name", "pgoutput",
                                {"pgoutput", "decoderbufs", "wal2json", "wal2json_rds",
                                 "wal2json_streaming", "wal2json_rds_streaming"}));
  if (plugin != "pgoutput") {
    settings.warnings.push_back(absl::StrCat("`plugin.name`: walpost uses pgoutput in place of ",
                                             plugin,
                                             ", and cannot take over a slot of that plugin"));
  }
  return absl::OkStatus();
}

absl::Status ReadPublication(const Options& options, DatabaseSettings& database) {
  // Debezium passes the name to PostgreSQL unquoted, which folds it.
  database.publication_name = FoldIdentifier(options.String("publication.name", "dbz_publication"));
  if (database.publication_name.empty() || database.publication_name.size() > kMaxIdentifierBytes) {
    return options.Invalid("publication.name", "must be 1 to 63 bytes long");
  }
  ASSIGN_OR_RETURN(database.publication_mode,
                   options.Choice("publication.autocreate.mode", PublicationMode::kUnset,
                                  {{"all_tables", PublicationMode::kAllTables},
                                   {"disabled", PublicationMode::kDisabled},
                                   {"filtered", PublicationMode::kFiltered},
                                   {"no_tables", PublicationMode::kNoTables}}));
  if (!options.String("publish.via.partition.root", "").empty()) {
    ASSIGN_OR_RETURN(database.publish_via_partition_root,
                     options.Boolean("publish.via.partition.root", false));
  }
  return absl::OkStatus();
}

absl::StatusOr<SkippedOperations> ReadSkippedOperations(const Options& options) {
  const std::vector<std::string> words = options.List("skipped.operations");
  SkippedOperations skipped{.truncates = words.empty()};
  for (const std::string& written : words) {
    const std::string word = absl::AsciiStrToLower(written);
    if (word == "c") {
      skipped.inserts = true;
    } else if (word == "u") {
      skipped.updates = true;
    } else if (word == "d") {
      skipped.deletes = true;
    } else if (word == "t") {
      skipped.truncates = true;
    } else if (word != "r" && (word != "none" || words.size() > 1)) {
      return options.Invalid("skipped.operations", "must be none, or a list of c, u, d and t");
    }
  }
  return skipped;
}

absl::StatusOr<SnapshotMode> ReadSnapshotMode(const Options& options, Settings& settings) {
  const Options based = options.Scope("snapshot.mode.configuration.based.");
  ASSIGN_OR_RETURN(const bool data, based.Boolean("snapshot.data", false));
  ASSIGN_OR_RETURN(const bool stream, based.Boolean("start.stream", false));
  if (absl::EqualsIgnoreCase(options.String("snapshot.mode", ""), "custom")) {
    return options.Invalid("snapshot.mode", "custom needs a Java class, which cannot run here");
  }
  ASSIGN_OR_RETURN(const std::string mode,
                   options.Word("snapshot.mode", "initial",
                                {"initial", "always", "initial_only", "no_data", "when_needed",
                                 "configuration_based"}));
  if (mode == "configuration_based") {
    if (stream) return data ? SnapshotMode::kAlways : SnapshotMode::kNoData;
    return based.Invalid("start.stream",
                         "must be true; for a snapshot alone, set `snapshot.mode` to initial_only");
  }
  if (mode == "when_needed") {
    settings.warnings.emplace_back(
        "`snapshot.mode`: when_needed is read as initial. At a gap walpost stops, and "
        "`walpost recover --snapshot` takes the new snapshot");
  }
  if (mode == "always") return SnapshotMode::kAlways;
  if (mode == "initial_only") return SnapshotMode::kInitialOnly;
  return mode == "no_data" ? SnapshotMode::kNoData : SnapshotMode::kInitial;
}

absl::Status ReadSnapshot(const Options& options, Settings& settings) {
  SnapshotSettings& snapshot = settings.snapshot;
  ASSIGN_OR_RETURN(snapshot.mode, ReadSnapshotMode(options, settings));
  ASSIGN_OR_RETURN(snapshot.tables.include,
                   ReadPatterns(options, "snapshot.include.collection.list"));
  ASSIGN_OR_RETURN(const int64_t readers,
                   options.Integer("snapshot.max.threads", 1, 1, kMaxReaders));
  snapshot.readers = static_cast<int>(readers);
  ASSIGN_OR_RETURN(snapshot.chunk_rows, options.Integer("incremental.snapshot.chunk.size", 0, 1,
                                                        std::numeric_limits<int32_t>::max()));
  for (const std::string& table : options.List("snapshot.select.statement.overrides")) {
    const std::string key = "snapshot.select.statement.overrides." + table;
    const std::string query = options.String(key, "");
    if (query.empty()) {
      settings.warnings.push_back(
          absl::StrCat("`", key, "` is missing, so the snapshot reads that whole table"));
    } else {
      snapshot.selects[absl::StrReplaceAll(table, {{"\"", ""}})] = query;
    }
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status ReadDatabaseSettings(Settings& settings) {
  const Options& options = settings.options;
  DatabaseSettings& database = settings.database;
  ASSIGN_OR_RETURN(database.connection, ReadConnectionSettings(options.Scope("database.")));
  database.name = database.connection["dbname"];
  database.initial_statements = SplitStatements(options.String("database.initial.statements", ""));
  RETURN_IF_ERROR(ReadSlot(options, settings));
  RETURN_IF_ERROR(ReadPublication(options, database));
  ASSIGN_OR_RETURN(settings.capture.schemas, ReadNameFilter(options, "schema"));
  ASSIGN_OR_RETURN(settings.capture.tables, ReadNameFilter(options, "table"));
  ASSIGN_OR_RETURN(settings.skipped, ReadSkippedOperations(options));
  RETURN_IF_ERROR(ReadTableSettings(settings));
  RETURN_IF_ERROR(ReadSnapshot(options, settings));
  ASSIGN_OR_RETURN(
      const int64_t heartbeat_ms,
      options.Integer("heartbeat.interval.ms", 0, 0, std::numeric_limits<int32_t>::max()));
  settings.heartbeat_interval = absl::Milliseconds(heartbeat_ms);
  settings.heartbeat_query = options.String("heartbeat.action.query", "");
  return absl::OkStatus();
}

}  // namespace walpost
