#include "walpost/config/connection_settings.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/credentials.h"
#include "walpost/config/text_file.h"

namespace walpost {
namespace {

constexpr int kMaxPort = 65535;

absl::Status ReadHosts(const Options& database, Properties& out) {
  ASSIGN_OR_RETURN(const int64_t default_port, database.Integer("port", 5432, 1, kMaxPort));
  std::vector<std::string> hosts;
  std::vector<int64_t> ports;
  for (const std::string& entry : database.List("hostname")) {
    absl::string_view host = entry;
    int64_t port = default_port;
    // Colons in an IPv6 address do not start a port, unless brackets close the address.
    const size_t colon = host.rfind(':');
    if (colon != absl::string_view::npos && (host.find(':') == colon || host[colon - 1] == ']')) {
      if (!absl::SimpleAtoi(host.substr(colon + 1), &port)) port = 0;
      host = host.substr(0, colon);
    }
    if (absl::ConsumePrefix(&host, "[")) absl::ConsumeSuffix(&host, "]");
    if (host.empty() || port < 1 || port > kMaxPort || absl::StrContains(host, "//")) {
      return database.Invalid("hostname", "must be HOST or HOST:PORT, or a list of them");
    }
    hosts.emplace_back(host);
    ports.push_back(port);
  }
  if (hosts.empty()) return database.Invalid("hostname", "is required; add it to the config");
  out["host"] = absl::StrJoin(hosts, ",");
  out["port"] = absl::StrJoin(ports, ",");
  return absl::OkStatus();
}

// The JDBC driver reads two forms of key that libpq does not.
absl::Status CheckClientKey(const Options& database) {
  const std::string path = database.String("sslkey", "");
  std::error_code ignored;
  const std::string whole = std::filesystem::absolute(path, ignored);
  const std::string files =
      absl::StrCat(" -in ", ShellWord(whole), " -out ", ShellWord(whole + ".pem"));
  if (absl::EndsWithIgnoreCase(path, ".p12") || absl::EndsWithIgnoreCase(path, ".pfx")) {
    return database.Invalid(
        "sslkey",
        absl::StrCat(
            "libpq cannot read PKCS#12. Convert it with `openssl pkcs12", files,
            "`, giving the same password, and name the new file here and in `database.sslcert`"));
  }
  // A DER sequence with a length of one or two bytes, and then not the version that a plain key
  // has.
  const std::string key = ReadBinaryFile(path).value_or("");
  if ((absl::StartsWith(key, "\x30\x81") || absl::StartsWith(key, "\x30\x82")) && key.size() > 4 &&
      key[key[1] == '\x81' ? 3 : 4] == '\x30') {
    return database.Invalid(
        "sslkey", absl::StrCat("libpq cannot read an encrypted DER key. Convert it with `openssl "
                               "pkey -inform DER -aes256",
                               files, "`, giving the same password, and name the new file here"));
  }
  return absl::OkStatus();
}

absl::Status ReadDatabaseTls(const Options& database, Properties& out) {
  ASSIGN_OR_RETURN(const bool ssl, database.Boolean("ssl", false));
  ASSIGN_OR_RETURN(std::string mode, database.Word("sslmode", ssl ? "verify-full" : "prefer",
                                                   {"disable", "allow", "prefer", "require",
                                                    "verify-ca", "verify-full"}));
  constexpr char kNonValidating[] = "org.postgresql.ssl.NonValidatingFactory";
  ASSIGN_OR_RETURN(
      const std::string factory,
      database.Word("sslfactory", "", {"org.postgresql.ssl.LibPQFactory", kNonValidating}));
  if (factory == kNonValidating && absl::StartsWith(mode, "verify")) {
    if (!database.String("sslmode", "").empty()) {
      return database.Invalid("sslfactory", "contradicts `database.sslmode`; remove one of them");
    }
    mode = "require";
  }
  out["sslmode"] = mode;
  RETURN_IF_ERROR(CheckClientKey(database));
  const std::vector<absl::string_view> levels = {"disable", "prefer", "require"};
  ASSIGN_OR_RETURN(out["channel_binding"], database.Word("channelBinding", "", levels));
  // The JDBC driver does not try GSS encryption unless it is asked to. libpq would, ahead of TLS.
  ASSIGN_OR_RETURN(const std::string gss, database.Word("gssEncMode", "disable",
                                                        {"disable", "allow", "prefer", "require"}));
  out["gssencmode"] = gss == "allow" ? "disable" : gss;
  return absl::OkStatus();
}

// Debezium's factory, or the AWS JDBC wrapper's own key.
absl::StatusOr<bool> AsksForRdsIam(const Options& database) {
  const std::string factory = database.String("connection.factory.class", "");
  if (!factory.empty() && !absl::EndsWithIgnoreCase(factory, ".PostgresAwsIamConnectionFactory")) {
    return database.Invalid("connection.factory.class",
                            "custom Java classes cannot run in walpost; of the factories it knows "
                            "only Debezium's PostgresAwsIamConnectionFactory");
  }
  const std::vector<std::string> plugins = database.List("wrapperPlugins");
  for (const std::string& plugin : plugins) {
    if (!absl::EqualsIgnoreCase(plugin, "iam"))
      return database.Invalid("wrapperPlugins", "only iam is supported; remove the others");
  }
  return !factory.empty() || !plugins.empty();
}

absl::StatusOr<RdsIamSettings> ReadRdsIam(const Options& database) {
  ASSIGN_OR_RETURN(const int64_t port, database.Integer("iamDefaultPort", 0, 1, kMaxPort));
  ASSIGN_OR_RETURN(const int64_t seconds, database.Integer("iamExpiration", 900, 1, 900));
  return RdsIamSettings{.region = absl::AsciiStrToLower(database.String("iamRegion", "")),
                        .profile = database.String("awsProfile", ""),
                        .host = database.String("iamHost", ""),
                        .port = port == 0 ? "" : absl::StrCat(port),
                        .lifetime = absl::Seconds(seconds)};
}

}  // namespace

absl::StatusOr<std::shared_ptr<DatabaseLogin>> ReadDatabaseLogin(const Settings& settings) {
  const Options database = settings.options.Scope("database.");
  auto login = std::make_shared<DatabaseLogin>();
  login->credentials = settings.credentials;
  ASSIGN_OR_RETURN(const bool iam, AsksForRdsIam(database));
  if (!iam) {
    for (const char* key :
         {"iamRegion", "iamHost", "iamDefaultPort", "iamExpiration", "awsProfile"}) {
      if (!database.String(key, "").empty())
        return database.Invalid(key,
                                "needs `database.wrapperPlugins=iam`; add that, or remove the key");
    }
    return login;
  }
  ASSIGN_OR_RETURN(login->iam, ReadRdsIam(database));
  if (settings.database.connection.at("sslmode") == "disable")
    return database.Invalid("sslmode", "an IAM token is sent only over TLS; write verify-full");
  if (const IdentityLimits* limits = settings.kafka.identity_limits.get()) {
    for (const absl::string_view host :
         absl::StrSplit(settings.database.connection.at("host"), ','))
      RETURN_IF_ERROR(limits->CheckHost("database.hostname", std::string(host)));
  }
  return login;
}

absl::StatusOr<Properties> ReadConnectionSettings(const Options& database) {
  Properties out;
  RETURN_IF_ERROR(ReadHosts(database, out));
  ASSIGN_OR_RETURN(out["user"], database.Required("user"));
  ASSIGN_OR_RETURN(out["dbname"], database.Required("dbname"));
  RETURN_IF_ERROR(ReadDatabaseTls(database, out));
  for (const char* key :
       {"password", "sslrootcert", "sslcert", "sslkey", "sslpassword", "options"}) {
    out[key] = database.String(key, "");
  }
  out["krbsrvname"] = database.String("kerberosServerName", "");
  out["application_name"] = database.String("ApplicationName", "");
  ASSIGN_OR_RETURN(const int64_t timeout_s, database.Integer("connectTimeout", 0, 0, 86'400));
  if (timeout_s > 0) out["connect_timeout"] = absl::StrCat(timeout_s);
  if (const std::string schema = database.String("currentSchema", ""); !schema.empty()) {
    // The server splits `options` at white space that has no backslash before it.
    absl::StrAppend(&out["options"], " -c search_path=");
    for (const char c : schema) {
      if (c == '\\' || absl::ascii_isspace(c)) out["options"].push_back('\\');
      out["options"].push_back(c);
    }
  }
  std::erase_if(out, [](const auto& entry) { return entry.second.empty(); });
  return out;
}

}  // namespace walpost
