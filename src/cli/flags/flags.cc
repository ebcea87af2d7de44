#include "flags.h"

#include "absl/strings/str_cat.h"
#include "walpost/base/log.h"

namespace walpost {
namespace {

void AddConfigOptions(CLI::App& command, ConfigSources* sources) {
  command
      .add_option("--worker", sources->worker_path,
                  "A Connect worker's properties: brokers, converters, security, providers")
      ->type_name("FILE");
  command
      .add_option("--bootstrap-servers", sources->bootstrap_servers,
                  "The Kafka brokers, as host:port,...")
      ->type_name("LIST");
  command.add_option("--set", sources->overrides, "Override a key of the connector; repeatable")
      ->type_name("KEY=VALUE")
      ->allow_extra_args(false);
  command.add_flag_callback(
      "--verbose", [] { SetLogLevel(LogLevel::kDebug); },
      "Log the Kafka client's own messages too");
}

}  // namespace

std::shared_ptr<ConfigSources> AddConfigOptions(CLI::App& command) {
  auto sources = std::make_shared<ConfigSources>();
  AddConfigOptions(command, sources.get());
  return sources;
}

std::shared_ptr<ConfigSources> AddConnector(CLI::App& command) {
  auto sources = AddConfigOptions(command);
  command.add_option("CONNECTOR", sources->connector_path, kConnectorHelp)->required();
  return sources;
}

std::shared_ptr<IncidentOptions> AddConnectorOrName(CLI::App& command, CommandRequest::Verb verb) {
  auto options = std::make_shared<IncidentOptions>();
  options->request.verb = verb;
  AddConfigOptions(command, &options->sources);
  command
      .add_option("CONNECTOR", options->sources.connector_path,
                  "The name of a connector in a running relay, or a connector file")
      ->required();
  command
      .add_option("--relay", options->relay.address,
                  absl::StrCat("The relay to ask; by default WALPOST_RELAY, WALPOST_LISTEN or ",
                               kDefaultListen))
      ->type_name("HOST:PORT")
      ->check([](const std::string& address) { return address.empty() ? "is empty" : ""; })
      ->excludes("--worker", "--bootstrap-servers", "--set");
  command
      .add_option("--token-file", options->relay.token_path,
                  "The relay's token, if it has one, for a change; or set WALPOST_TOKEN")
      ->type_name("FILE")
      ->envname("WALPOST_TOKEN_FILE");
  return options;
}

void AddJsonFlag(CLI::App& command, Format& format, const char* description) {
  command.add_flag_function(
      "--json", [&format](int64_t count) { format = count > 0 ? Format::kJson : Format::kText; },
      description);
}

}  // namespace walpost
