#include <algorithm>
#include <memory>
#include <set>
#include <thread>

#include "walpost/app/commands.h"
#include "walpost/app/connector.h"
#include "walpost/base/log.h"
#include "walpost/postgres/heartbeat_query.h"
#include "walpost/relay/relay.h"

namespace walpost {
namespace {

int RunConnector(Connector& connector) {
  const Settings& settings = connector.settings;
  LogInfo("walpost " WALPOST_VERSION " starts the connector ", settings.name, ": database ",
          settings.database.name, ", slot ", settings.database.slot_name, ", ",
          settings.exactly_once ? "exactly-once" : "at-least-once");
  for (const std::string& warning : connector.warnings) LogWarning(warning);
  for (const std::string& note : connector.pipeline->Notes()) LogInfo(note);
  const HeartbeatQuery heartbeat_query(settings, connector.host);
  const int code = ExitFor(RunRelay(connector.parts()));
  if (code == kExitSuccess) LogInfo("stopped");
  return code;
}

}  // namespace

int RunCommand(const std::vector<ConfigSources>& sources, const Host& host) {
  std::vector<std::unique_ptr<Connector>> connectors;
  std::set<std::string> position_topics;
  for (const ConfigSources& source : sources) {
    absl::StatusOr<std::unique_ptr<Connector>> connector = Connector::Load(source, host);
    if (!connector.ok()) return ExitForConfig(connector.status());
    if (!position_topics.insert((*connector)->settings.kafka.position_topic).second) {
      return ExitForConfig(absl::InvalidArgumentError(absl::StrCat(
          source.connector_path,
          ": another connector has the same topic.prefix and slot.name; change one of them")));
    }
    connectors.push_back(*std::move(connector));
  }
  if (connectors.size() == 1) return RunConnector(*connectors.front());
  // One that fails leaves the others running.
  std::vector<int> codes(connectors.size());
  std::vector<std::thread> threads;
  threads.reserve(connectors.size());
  for (size_t i = 0; i < connectors.size(); ++i) {
    threads.emplace_back([&, i] {
      ShowLogConnectors();
      SetLogConnector(connectors[i]->settings.name);
      codes[i] = RunConnector(*connectors[i]);
    });
  }
  for (std::thread& thread : threads) thread.join();
  return *std::max_element(codes.begin(), codes.end());
}

}  // namespace walpost
