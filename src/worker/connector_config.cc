#include "walpost/worker/connector_config.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/status.h"
#include "walpost/config/posted.h"
#include "walpost/config/text_file.h"
#include "walpost/secrets/stores.h"

namespace walpost {

absl::StatusOr<std::unique_ptr<Connector>> ConnectorConfig::Load(const Clock& clock) {
  RETURN_IF_ERROR(fault_);
  if (sources_.posted) {
    // First, because the error of a load that fails must be redacted too.
    ASSIGN_OR_RETURN(Properties references, CheckReferences(sources_, RealSecretStores(clock)));
    const std::lock_guard lock(mutex_);
    references_ = std::move(references);
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Connector> connector, Connector::Load(sources_, clock));
  const Settings& settings = connector->settings;
  const std::lock_guard lock(mutex_);
  summary_ = std::make_shared<Summary>(Summary{
      settings.topic_prefix, settings.kafka.position_topic,
      connector->uses_slot() ? std::optional(settings.database) : std::nullopt, settings.masked});
  return connector;
}

absl::StatusOr<std::unique_ptr<Connector>> ConnectorConfig::LoadCopy(const Clock& clock) const {
  if (sources_.posted) RETURN_IF_ERROR(CheckReferences(sources_, RealSecretStores(clock)).status());
  return Connector::Load(sources_, clock);
}

std::shared_ptr<const ConnectorConfig::Summary> ConnectorConfig::summary() const {
  const std::lock_guard lock(mutex_);
  return summary_;
}

std::string ConnectorConfig::CommandLine() const {
  std::string line = ShellWord(sources_.connector_path);
  if (!sources_.worker_path.empty())
    absl::StrAppend(&line, " --worker ", ShellWord(sources_.worker_path));
  if (!sources_.bootstrap_servers.empty())
    absl::StrAppend(&line, " --bootstrap-servers ", ShellWord(sources_.bootstrap_servers));
  // The values of --set are left out, since they may be secret.
  return sources_.overrides.empty() ? line : line + " --set ...";
}

std::string ConnectorConfig::Redact(absl::string_view message) const {
  const std::lock_guard lock(mutex_);
  return absl::StrReplaceAll(message, references_);
}

}  // namespace walpost
