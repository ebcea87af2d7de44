#include "walpost/ops/init.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "walpost/base/status.h"
#include "walpost/config/java_properties.h"
#include "walpost/config/load.h"
#include "walpost/ops/first_config.h"
#include "walpost/postgres/catalog_listing.h"
#include "walpost/postgres/dsn.h"
#include "walpost/postgres/postgres_slot.h"

namespace walpost {
namespace {

struct InitChoice {
  std::vector<CatalogTable> tables;
  std::optional<OutboxColumns> outbox;
  bool creates_outbox = false;
};

std::string ListOfTables(const std::vector<CatalogTable>& tables) {
  return absl::StrJoin(tables, ", ",
                       [](std::string* out, const CatalogTable& table) { *out += SqlName(table); });
}

std::vector<CatalogTable> TablesWhere(const std::vector<CatalogTable>& all, auto matches) {
  std::vector<CatalogTable> found;
  std::copy_if(all.begin(), all.end(), std::back_inserter(found), matches);
  return found;
}

// People write a name as it is, or as SQL needs it, or in the wrong case.
absl::StatusOr<CatalogTable> FindNamedTable(Connection& sql, const std::vector<CatalogTable>& all,
                                            const std::string& text) {
  ASSIGN_OR_RETURN(const uint32_t oid, ResolveTableName(sql, text));
  std::vector<CatalogTable> found = TablesWhere(all, [&](const CatalogTable& table) {
    return table.QualifiedName() == text || (table.name == text && table.oid == oid);
  });
  if (found.empty())
    found = TablesWhere(all, [&](const auto& table) { return table.name == text; });
  if (found.empty()) found = TablesWhere(all, [&](const auto& table) { return table.oid == oid; });
  if (found.empty()) {
    found = TablesWhere(all, [&](const CatalogTable& table) {
      return absl::EqualsIgnoreCase(table.QualifiedName(), text) ||
             absl::EqualsIgnoreCase(table.name, text);
    });
  }
  if (found.size() == 1) return found.front();
  return absl::InvalidArgumentError(
      found.empty() ? absl::StrCat("--table: this database has no table ", text)
                    : absl::StrCat("--table: ", text, " may be any of ", ListOfTables(found),
                                   "; write one of those"));
}

absl::StatusOr<InitChoice> ChooseTables(Connection& sql, const std::vector<CatalogTable>& all,
                                        const std::vector<std::string>& named) {
  ASSIGN_OR_RETURN(auto columns, ReadOutboxLikeColumns(sql));
  const auto outbox_of = [&](const CatalogTable& table) {
    return OutboxColumns::Find(columns[table.oid]);
  };
  InitChoice choice;
  for (const std::string& text : named) {
    ASSIGN_OR_RETURN(CatalogTable table,
                     FindNamedTable(sql, all, std::string(absl::StripAsciiWhitespace(text))));
    if (TablesWhere(choice.tables, [&](const auto& other) {
          return other.oid == table.oid;
        }).empty())
      choice.tables.push_back(std::move(table));
  }
  if (named.empty()) {
    choice.tables =
        TablesWhere(all, [&](const auto& table) { return table.parent == 0 && outbox_of(table); });
  }
  const std::vector<CatalogTable> outboxes =
      TablesWhere(choice.tables, [&](const auto& table) { return outbox_of(table).has_value(); });
  if (!outboxes.empty() && choice.tables.size() > 1) {
    return absl::InvalidArgumentError(
        absl::StrCat("an outbox gets a connector of its own; name just one with --table: ",
                     ListOfTables(outboxes)));
  }
  if (!outboxes.empty()) choice.outbox = outbox_of(outboxes.front());
  if (!choice.tables.empty()) return choice;
  const CatalogTable proposed = ProposedOutbox();
  const auto is_in_the_way = [&](const auto& table) {
    return table.table_name() == proposed.table_name();
  };
  if (!TablesWhere(all, is_in_the_way).empty()) {
    return absl::InvalidArgumentError(
        "public.outbox lacks one of the columns id, aggregatetype, aggregateid and payload. Name "
        "it with --table, and add the event router with its columns to the config; see "
        "docs/reference/transforms.md");
  }
  return InitChoice{{proposed}, OutboxColumns::Find(ProposedOutboxColumns()), true};
}

bool HasTwinInOtherCase(const std::vector<CatalogTable>& all, const CatalogTable& chosen) {
  return std::any_of(all.begin(), all.end(), [&](const CatalogTable& table) {
    return table.oid != chosen.oid &&
           absl::EqualsIgnoreCase(table.QualifiedName(), chosen.QualifiedName());
  });
}

// As `check` will read it, so that the SQL is for what the file really says.
absl::StatusOr<Settings> LoadFirstConfig(const std::string& text, const FirstConfig& config) {
  ASSIGN_OR_RETURN(Properties keys, ParseJavaProperties(text));
  ASSIGN_OR_RETURN(Settings settings, LoadSettings({.offline = true, .posted = std::move(keys)}));
  for (const char* keyword : {"user", "dbname"}) {
    if (settings.database.connection[keyword] != config.keywords.at(keyword)) {
      return absl::InvalidArgumentError(absl::StrCat("a config cannot hold this ", keyword,
                                                     ", as it has ${ or white space at one end"));
    }
  }
  return settings;
}

void AddNotes(const FirstConfig& config, const InitChoice& choice, const SetupSql& setup,
              std::vector<std::string>& notes) {
  if (choice.creates_outbox) {
    notes.emplace_back(
        "No outbox was found, so the SQL creates one. To capture other tables, pass --table.");
  }
  if (config.keywords.contains("password")) {
    notes.push_back(absl::StrCat("The config reads the password of ", config.keywords.at("user"),
                                 " from the variable ", kPasswordVariable, "."));
  }
  if (setup.role_is_superuser) {
    notes.emplace_back(
        "The role is a superuser. For one with only the rights that it needs, pass --role "
        "walpost.");
  }
  if (setup.slot_exists) {
    notes.push_back(absl::StrCat("The slot ", config.name,
                                 " exists, and this connector would take it over. If another "
                                 "connector uses it, pass --name."));
  }
}

}  // namespace

absl::StatusOr<InitOutcome> RunInit(const InitArguments& arguments, const Clock& clock) {
  if (PlainName(arguments.name) != arguments.name) {
    return absl::InvalidArgumentError(
        "--name must be at most 48 lower-case letters, digits and underscores");
  }
  if (absl::StripAsciiWhitespace(arguments.brokers).empty())
    return absl::InvalidArgumentError("--bootstrap-servers must name a broker, as host:port");
  ASSIGN_OR_RETURN(Properties given, ParseDsn(arguments.dsn));
  given["target_session_attrs"] = "primary";
  ASSIGN_OR_RETURN(Connection sql, OpenDsn(given, clock));
  ASSIGN_OR_RETURN(const CatalogListing catalog, ReadCatalogListing(sql, Settings()));
  ASSIGN_OR_RETURN(const InitChoice choice, ChooseTables(sql, catalog.tables, arguments.tables));

  FirstConfig config = {
      .keywords = EffectiveKeywords(sql), .brokers = arguments.brokers, .outbox = choice.outbox};
  if (absl::StrContains(given["host"], ',')) {
    config.keywords["host"] = given["host"];
    config.keywords["port"] = given["port"];
    config.failover_slot = sql.server_version() >= kFailoverSlotsSince;
  }
  if (!arguments.role.empty() && arguments.role != config.keywords["user"]) {
    config.keywords["user"] = arguments.role;
    config.keywords["password"] = "";
    // These are the other role's.
    for (const char* keyword : {"sslcert", "sslkey", "sslpassword"}) config.keywords.erase(keyword);
  }
  const std::string& database = config.keywords["dbname"];
  const CatalogTable& first = choice.tables.front();
  config.prefix = arguments.name.empty() ? PlainName(database) : arguments.name;
  config.name =
      arguments.name.empty()
          ? PlainName(absl::StrCat(database, "_",
                                   first.schema == "public" ? "" : first.schema + "_", first.name))
          : arguments.name;
  // PostgreSQL reserves some names that start like this.
  if (absl::StartsWith(config.name, "pg_")) config.name.insert(0, "walpost_");
  InitOutcome outcome = {.is_outbox = choice.outbox.has_value()};
  for (const CatalogTable& table : choice.tables) {
    config.tables.push_back(table.table_name());
    config.minds_case |= HasTwinInOtherCase(catalog.tables, table);
    outcome.tables.push_back(table.QualifiedName());
  }
  outcome.config = WriteFirstConfig(config);
  ASSIGN_OR_RETURN(const Settings settings, LoadFirstConfig(outcome.config, config));
  ASSIGN_OR_RETURN(const SetupSql setup,
                   PlanSetup(sql, settings, outcome.is_outbox, choice.creates_outbox));
  if (setup.bypasses_row_security && arguments.role.empty()) {
    return absl::InvalidArgumentError(absl::StrCat(
        "the relay's role must bypass row-level security, and the application may log in as ",
        config.keywords["user"],
        " too. Name a role that only the relay uses, as in --role walpost"));
  }
  outcome.sql = setup.script;
  AddNotes(config, choice, setup, outcome.notes);
  return outcome;
}

}  // namespace walpost
