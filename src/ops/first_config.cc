#include "walpost/ops/first_config.h"

#include <initializer_list>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/stable_hash.h"
#include "walpost/config/keys.h"

namespace walpost {
namespace {

PlainColumn FindColumn(const std::vector<PlainColumn>& columns,
                       std::initializer_list<absl::string_view> names) {
  for (const absl::string_view name : names) {
    for (const PlainColumn& column : columns) {
      if (absl::EqualsIgnoreCase(absl::StrReplaceAll(column.name, {{"_", ""}}), name))
        return column;
    }
  }
  return {};
}

bool HoldsJson(const PlainColumn& column) {
  return column.type == "json" || column.type == "jsonb";
}

// A regular expression that matches just this text. Lists of them are trimmed, so white space is
// written as its code.
std::string PatternOfText(const std::string& text) {
  std::string pattern;
  for (const char c : text) {
    if (absl::ascii_isspace(c) || absl::ascii_iscntrl(c)) {
      absl::StrAppendFormat(&pattern, "\\x%02x", c);
      continue;
    }
    if (absl::ascii_ispunct(c) && c != '_' && c != '-') pattern += '\\';
    pattern += c;
  }
  return pattern;
}

std::string IncludeListOf(const FirstConfig& config) {
  return absl::StrJoin(config.tables, ",", [&](std::string* out, const TableName& table) {
    // Every name that is matched has a dot, so a pattern's only dot can match nothing else.
    const bool has_dots = absl::StrContains(table.schema + table.name, '.');
    absl::StrAppend(out, config.minds_case ? "(?-i)" : "", PatternOfText(table.schema),
                    has_dots ? "\\." : ".", PatternOfText(table.name));
  });
}

class PropertiesText {
 public:
  void Section(absl::string_view comment) {
    absl::StrAppend(&text_, text_.empty() ? "" : "\n", "# ", comment, "\n");
  }
  void Comment(absl::string_view comment) { absl::StrAppend(&text_, "# ", comment, "\n"); }
  void Add(absl::string_view key, absl::string_view value) {
    absl::StrAppend(&text_, key, "=",
                    absl::StrReplaceAll(value, {{"\\", "\\\\"}, {"\n", "\\n"}, {"\r", "\\r"}}),
                    "\n");
  }
  void AddUnless(absl::string_view key, absl::string_view value, absl::string_view usual) {
    if (!value.empty() && value != usual) Add(key, value);
  }
  const std::string& text() const { return text_; }

 private:
  std::string text_;
};

void WriteDatabase(const FirstConfig& config, PropertiesText& out) {
  const Options keywords(config.keywords);
  const std::vector<Properties> hosts = Connection::SplitHosts({.connection = config.keywords});
  out.Add("database.hostname", absl::StrJoin(hosts, ",", [&](std::string* list, const auto& one) {
            const std::string& host = one.at("host");
            absl::StrAppend(list, absl::StrContains(host, ':') ? "[" + host + "]" : host);
            if (hosts.size() > 1 && !one.at("port").empty())
              absl::StrAppend(list, ":", one.at("port"));
          }));
  if (hosts.size() == 1) out.AddUnless("database.port", keywords.String("port", ""), "");
  out.Add("database.dbname", keywords.String("dbname", ""));
  out.Add("database.user", keywords.String("user", ""));
  if (config.keywords.contains("password"))
    out.Add("database.password", absl::StrCat("${env:", kPasswordVariable, "}"));
  if (config.keywords.contains("sslpassword"))
    out.Add("database.sslpassword", "${env:DB_SSL_PASSWORD}");
  constexpr std::pair<const char*, const char*> kKeys[] = {
      {"sslmode", "sslmode"},       {"sslrootcert", "sslrootcert"},
      {"sslcert", "sslcert"},       {"sslkey", "sslkey"},
      {"gssencmode", "gssEncMode"}, {"channel_binding", "channelBinding"},
      {"options", "options"},       {"krbsrvname", "kerberosServerName"}};
  for (const auto& [keyword, key] : kKeys) {
    // A proxy may take a password as one of the server's options.
    const std::string value = keywords.String(keyword, "");
    const bool is_secret = absl::string_view(keyword) == "options" && IsSecretKey(value);
    out.AddUnless(absl::StrCat("database.", key), is_secret ? "${env:DB_OPTIONS}" : value, "");
  }
}

void WriteOutbox(const OutboxColumns& columns, PropertiesText& out) {
  out.Section(absl::StrCat("Each row goes to the topic <", columns.route, ">.events, with ",
                           columns.key, " as its key."));
  out.Add("transforms", "outbox");
  const auto add = [&](const char* key, absl::string_view value, absl::string_view usual = "") {
    out.AddUnless(absl::StrCat("transforms.outbox.", key), value, usual);
  };
  add("type", "io.debezium.transforms.outbox.EventRouter");
  add("route.topic.replacement", "${routedByValue}.events");
  add("route.by.field", columns.route, "aggregatetype");
  add("table.field.event.id", columns.id, "id");
  add("table.field.event.key", columns.key, "aggregateid");
  add("table.field.event.payload", columns.payload.name, "payload");
  if (!columns.type.empty())
    add("table.fields.additional.placement", columns.type + ":header:eventType");
  if (HoldsJson(columns.payload)) add("table.expand.json.payload", "true");
  out.AddUnless("walpost.headers.column", columns.headers, "");
  out.AddUnless("walpost.trace.column", columns.trace, "");
  constexpr char kString[] = "org.apache.kafka.connect.storage.StringConverter";
  out.Add("key.converter", kString);
  if (HoldsJson(columns.payload)) {
    out.Add("value.converter", "org.apache.kafka.connect.json.JsonConverter");
    out.Add("value.converter.schemas.enable", "false");
  } else {
    out.Add("value.converter", columns.payload.type == "bytea"
                                   ? "org.apache.kafka.connect.converters.ByteArrayConverter"
                                   : kString);
  }
}

void WritePlainTables(PropertiesText& out) {
  out.Section("Each change goes to the topic <topic.prefix>.<schema>.<table>, as JSON.");
  for (const char* converter : {"key.converter", "value.converter"}) {
    out.Add(converter, "org.apache.kafka.connect.json.JsonConverter");
    out.Add(absl::StrCat(converter, ".schemas.enable"), "false");
  }
}

}  // namespace

std::optional<OutboxColumns> OutboxColumns::Find(const std::vector<PlainColumn>& columns) {
  const PlainColumn headers = FindColumn(columns, {"headers"});
  OutboxColumns found = {.id = FindColumn(columns, {"eventid", "id", "uuid"}).name,
                         .route = FindColumn(columns, {"aggregatetype"}).name,
                         .key = FindColumn(columns, {"aggregateid"}).name,
                         .payload = FindColumn(columns, {"payload", "eventpayload"}),
                         .type = FindColumn(columns, {"type", "eventtype"}).name,
                         .headers = HoldsJson(headers) ? headers.name : "",
                         .trace = FindColumn(columns, {"traceparent"}).name};
  if (found.id.empty() || found.route.empty() || found.key.empty() || found.payload.name.empty())
    return std::nullopt;
  return found;
}

std::string WriteFirstConfig(const FirstConfig& config) {
  PropertiesText out;
  out.Section("Written by walpost init. The keys are Debezium's, unless they start with walpost.");
  out.Add("name", config.name);
  out.Add("connector.class", "io.debezium.connector.postgresql.PostgresConnector");
  out.Add("topic.prefix", config.prefix);
  WriteDatabase(config, out);

  out.Section("The slot keeps WAL until it is read. `walpost drop` retires it.");
  out.Add("plugin.name", "pgoutput");
  out.Add("slot.name", config.name);
  if (config.failover_slot) out.Add("slot.failover", "true");
  out.Add("publication.name", config.name);
  out.Add("publication.autocreate.mode", "disabled");
  out.Add("table.include.list", IncludeListOf(config));
  out.Comment("The first start sends the rows that are there already. With no_data it does not.");
  out.Add("snapshot.mode", "initial");

  if (config.outbox) {
    WriteOutbox(*config.outbox, out);
  } else {
    WritePlainTables(out);
  }

  out.Section("For TLS or SASL, add the Java client's keys after producer.override.");
  out.Add("producer.override.bootstrap.servers", config.brokers);
  out.Comment("walpost creates missing topics. -1 is the brokers' default.");
  out.Add("topic.creation.default.partitions", "-1");
  out.Add("topic.creation.default.replication.factor", "-1");
  return out.text();
}

std::string PlainName(const std::string& text) {
  constexpr size_t kMostBytes = 48;
  std::string name = absl::AsciiStrToLower(text.substr(0, kMostBytes));
  for (char& c : name) {
    if (!absl::ascii_isalnum(c)) c = '_';
  }
  return name == text ? name : absl::StrFormat("%s_%04x", name, StableHash(text) >> 24 & 0xffff);
}

}  // namespace walpost
