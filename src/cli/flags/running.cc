// The flags of the commands that set up, start, watch and retire a connector.
#include <memory>
#include <string>
#include <vector>

#include "absl/strings/str_cat.h"
#include "flags.h"
#include "walpost/cli/init_command.h"

namespace walpost {
namespace {

void AddWatchOptions(CLI::App& command, WatchOptions& options) {
  command.add_flag("--watch", options.repeat, "Report again and again, until interrupted");
  AddJsonFlag(command, options.format, "Report as JSON, one line each time");
  AddDuration(command, "--interval", options.interval, "The time between readings; 1s by default",
              absl::Milliseconds(100));
}

}  // namespace

Action DefineInit(CLI::App& command) {
  auto arguments = std::make_shared<InitArguments>();
  command
      .add_option("--dsn", arguments->dsn, "The database, as a URI or as libpq's key=value pairs")
      ->type_name("DSN")
      ->envname("WALPOST_DSN")
      ->required();
  command
      .add_option("--bootstrap-servers", arguments->brokers, "The Kafka brokers, as host:port,...")
      ->type_name("LIST")
      ->required();
  command
      .add_option("--table", arguments->tables,
                  "A table to capture; repeatable. By default, the outbox")
      ->type_name("TABLE")
      ->allow_extra_args(false);
  command
      .add_option("--role", arguments->role,
                  "The role that the relay logs in as, which may be new; by default the DSN's")
      ->type_name("NAME");
  command
      .add_option("--name", arguments->name,
                  "Of the connector, slot and publication; also the topic prefix")
      ->type_name("NAME");
  auto format = std::make_shared<Format>();
  AddJsonFlag(command, *format, "Report the config and the SQL as JSON");
  return [=](const Clock& clock) { return InitCommand(*arguments, *format, clock); };
}

Action DefineRun(CLI::App& command) {
  auto sources = AddConfigOptions(command);
  auto options = std::make_shared<RunOptions>();
  command.add_option(
      "CONNECTOR", options->connector_paths,
      absl::StrCat(kConnectorHelp,
                   "; or a folder of such files. With none, the REST API registers them"));
  const auto add = [&](const char* flag, auto& value, const char* type, const std::string& help) {
    return command.add_option(flag, value, help)->type_name(type)->allow_extra_args(false);
  };
  add("--listen", options->listen, "HOST:PORT",
      absl::StrCat("For metrics, health, the page and the REST API; by default ", kDefaultListen))
      ->envname("WALPOST_LISTEN");
  add("--state-dir", options->state_directory, "DIR",
      "Where registered connectors are kept; with no CONNECTOR, ~/.local/state/walpost")
      ->envname("WALPOST_STATE_DIR");
  add("--token-file", options->token_path, "FILE",
      "The token that changes over the REST API need; or set WALPOST_TOKEN")
      ->envname("WALPOST_TOKEN_FILE");
  add("--allow-path", options->allowed_paths, "DIR",
      "Let providers in registered configs read below this; repeatable");
  add("--allow-env", options->allowed_variables, "REGEX",
      "Let registered configs read the variables that match; repeatable");
  add("--allow-secret", options->allowed_secrets, "REGEX",
      "Let registered configs read the secrets whose ALIAS:PATH matches; repeatable");
  add("--allow-identity", options->identity_hosts, "REGEX",
      "Let registered configs log in as walpost itself at the hosts that match; repeatable");
  add("--allow-host", options->host_names, "NAME",
      "Answer on loopback to this host name too; repeatable");
  add("--log-format", options->log_format, "FORMAT", "How log lines are written")
      ->transform(CLI::IsMember({"text", "json"}, CLI::ignore_case))
      ->envname("WALPOST_LOG_FORMAT");
  command
      .add_flag("--no-retry", options->no_retry,
                "Leave a failed connector failed; with files only, exit once all have ended")
      ->envname("WALPOST_NO_RETRY");
  command.add_flag("--show-secrets", options->show_secrets,
                   "Show registered configs unmasked to requests that bring the token");
  command.add_flag("--debezium-metrics", options->debezium_metrics,
                   "Export Debezium's debezium_metrics_* names too");
  return [=](const Clock& clock) { return RunCommand(*options, *sources, clock); };
}

Action DefineCheck(CLI::App& command) {
  auto sources = AddConnector(command);
  auto format = std::make_shared<Format>();
  command.add_flag("--offline", sources->offline, "Judge the file alone, with no server or secret");
  AddJsonFlag(command, *format, "Report as JSON, with the effective config");
  auto payload = std::make_shared<bool>();
  command.add_flag("--show-payload", *payload, "Show the value of previewed records");
  return [=](const Clock& clock) { return CheckCommand(*sources, *format, *payload, clock); };
}

Action DefineStatus(CLI::App& command) {
  auto options = AddConnectorOrName(command, CommandRequest::Verb::kStatus);
  AddWatchOptions(command, options->output);
  return [=](const Clock& clock) { return IncidentCommand(*options, clock); };
}

Action DefineSlots(CLI::App& command) {
  auto options = std::make_shared<SlotsOptions>();
  SlotLimits& limits = options->limits;
  command.add_option("--dsn", options->dsn, "The server, as a URI or as libpq's key=value pairs")
      ->type_name("DSN")
      ->envname("WALPOST_DSN")
      ->required();
  command.add_option("--slot", options->slot, "Only this slot")->type_name("NAME");
  AddWatchOptions(command, options->watch);
  const std::vector<CLI::Option*> for_reports = {
      command.get_option("--watch"),
      command.get_option("--json"),
      AddSize(command, "--max-lag", limits.max_lag_bytes, "Exit with 1 if a slot lags by more"),
      AddSize(command, "--max-retained", limits.max_retained_bytes,
              "Exit with 1 if a slot retains more WAL"),
      AddSize(command, "--min-headroom", limits.min_headroom_bytes,
              "Exit with 1 if less WAL than this would invalidate a slot"),
      AddDuration(command, "--min-time-left", limits.min_time_left,
                  "Exit with 1 if a slot will be invalidated sooner"),
      AddDuration(command, "--abandoned-after", limits.abandoned_after,
                  "How long an unused slot may idle; 1h by default")};
  CLI::Option* listen =
      command.add_option("--listen", options->listen, "Serve Prometheus metrics instead")
          ->type_name("HOST:PORT");
  for (CLI::Option* option : for_reports) listen->excludes(option);
  return [=](const Clock& clock) { return SlotsCommand(*options, clock); };
}

Action DefineDrop(CLI::App& command) {
  auto sources = AddConnector(command);
  auto confirmed = std::make_shared<bool>();
  command.add_flag("--yes", *confirmed, "Do not ask for confirmation");
  return [=](const Clock& clock) { return DropCommand(*sources, *confirmed, clock); };
}

}  // namespace walpost
