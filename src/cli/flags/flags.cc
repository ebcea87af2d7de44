#include "flags.h"

#include "walpost/base/log.h"

namespace walpost {

std::shared_ptr<ConfigSources> AddConfigOptions(CLI::App& command) {
  auto sources = std::make_shared<ConfigSources>();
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
  return sources;
}

std::shared_ptr<ConfigSources> AddConnector(CLI::App& command) {
  auto sources = AddConfigOptions(command);
  command.add_option("CONNECTOR", sources->connector_path, kConnectorHelp)->required();
  return sources;
}

void AddJsonFlag(CLI::App& command, Format& format, const char* description) {
  command.add_flag_function(
      "--json", [&format](int64_t count) { format = count > 0 ? Format::kJson : Format::kText; },
      description);
}

}  // namespace walpost
