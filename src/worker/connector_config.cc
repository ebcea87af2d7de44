#include "walpost/worker/connector_config.h"

#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/printed_commands.h"
#include "walpost/base/status.h"
#include "walpost/config/posted.h"
#include "walpost/secrets/stores.h"

namespace walpost {

ConnectorConfig::Summary ConnectorConfig::Summary::Of(const Connector& connector) {
  const Settings& settings = connector.settings;
  return {.topic_prefix = settings.topic_prefix,
          .position_topic = settings.kafka.position_topic,
          .slot = connector.uses_slot() ? std::optional(settings.database) : std::nullopt,
          .masked = settings.masked,
          .stamp = {DigestOfConfig(settings.masked), connector.written_us},
          .polled = connector.uses_slot() ? nullptr : std::make_shared<Settings>(settings),
          .snapshot_only =
              connector.uses_slot() && settings.snapshot.mode == SnapshotMode::kInitialOnly};
}

bool ConnectorConfig::Summary::SharesSlotWith(const Summary& other) const {
  return slot && other.slot && slot->slot_name == other.slot->slot_name &&
         slot->connection.at("host") == other.slot->connection.at("host") &&
         slot->connection.at("port") == other.slot->connection.at("port");
}

const char* ConnectorConfig::Summary::FindShared(const Summary& other) const {
  if (!position_topic.empty() && position_topic == other.position_topic)
    return "topic.prefix and slot.name";
  return SharesSlotWith(other) ? "server and slot.name" : nullptr;
}

void ConnectorConfig::Summary::WarnIfSlotIsLeft(const Summary& next) const {
  if (!slot || (next.slot && next.slot->slot_name == slot->slot_name)) return;
  LogWarning("no connector here reads the slot ", slot->slot_name,
             " any more. It keeps WAL until its config is back, or is retired with `walpost drop`");
}

std::string ConnectorConfig::Drift::Describe() const {
  if (!differs) return "";
  return absl::StrCat("the file differs from the config that runs",
                      refusal.empty() ? "; reload to run it" : ", and was refused: ", refusal);
}

ConnectorConfig::Files ConnectorConfig::files() const {
  const std::lock_guard lock(mutex_);
  return files_;
}

absl::StatusOr<ConfigFiles> ConnectorConfig::ReadFiles() const {
  return ConfigFiles::Read(sources_, files().get(), process_);
}

absl::StatusOr<std::unique_ptr<Connector>> ConnectorConfig::LoadFrom(const ConfigFiles& files,
                                                                     const Clock& clock) const {
  RETURN_IF_ERROR(fault_);
  const ConfigSources sources = files.Pin(sources_);
  if (sources.posted) {
    // First, because the error of a load that fails must be redacted too.
    ASSIGN_OR_RETURN(Properties references, CheckReferences(sources, RealSecretStores(clock)));
    const std::lock_guard lock(mutex_);
    references_.merge(references);
  }
  ASSIGN_OR_RETURN(Settings settings, LoadSettings(sources, RealSecretStores(clock)));
  return Connector::Create(std::move(settings), sources, files.written_us, clock);
}

absl::StatusOr<std::unique_ptr<Connector>> ConnectorConfig::Load(const Clock& clock) {
  if (files() == nullptr) {
    ASSIGN_OR_RETURN(ConfigFiles first, ReadFiles());
    const std::lock_guard lock(mutex_);
    files_ = std::make_shared<ConfigFiles>(std::move(first));
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Connector> connector, LoadCopy(clock));
  const std::lock_guard lock(mutex_);
  summary_ = std::make_shared<Summary>(Summary::Of(*connector));
  return connector;
}

absl::StatusOr<std::unique_ptr<Connector>> ConnectorConfig::LoadCopy(const Clock& clock) const {
  const Files accepted = files();
  ASSIGN_OR_RETURN(const ConfigFiles files, accepted ? *accepted : ReadFiles());
  return LoadFrom(files, clock);
}

absl::StatusOr<std::string> ConnectorConfig::ReadName() const {
  ASSIGN_OR_RETURN(const ConfigFiles files, ReadFiles());
  ConfigSources sources = files.Pin(sources_);
  sources.offline = true;
  ASSIGN_OR_RETURN(const Settings settings, LoadSettings(sources));
  return settings.name;
}

absl::StatusOr<bool> ConnectorConfig::Renew(const Clock& clock, Judge judge) {
  const std::lock_guard renewing(renewing_);
  const Files accepted = files();
  const absl::StatusOr<ConfigFiles> next = ReadFiles();
  const bool same = next.ok() && accepted && next->SaySameAs(*accepted, sources_);
  std::shared_ptr<const Summary> next_summary;
  const auto try_next = [&]() -> absl::Status {
    if (same || !next.ok()) return next.status();
    ASSIGN_OR_RETURN(const std::unique_ptr<Connector> candidate, LoadFrom(*next, clock));
    next_summary = std::make_shared<Summary>(Summary::Of(*candidate));
    return judge(*candidate);
  };
  if (absl::Status fault = try_next(); !fault.ok()) {
    if (Classify(fault) != Fault::kStop) Remember(next, fault);
    return fault;
  }
  // Also if only their time has changed, which is how an older config is made the newest.
  const std::lock_guard lock(mutex_);
  files_ = std::make_shared<ConfigFiles>(*next);
  refusal_ = {};
  if (next_summary) std::exchange(summary_, next_summary)->WarnIfSlotIsLeft(*next_summary);
  return !same;
}

void ConnectorConfig::Refuse(const absl::Status& why) { Remember(ReadFiles(), why); }

void ConnectorConfig::Remember(const absl::StatusOr<ConfigFiles>& files, const absl::Status& why) {
  Refusal refusal = {files.ok() ? std::optional(*files) : std::nullopt, Redact(why.message())};
  const std::lock_guard lock(mutex_);
  if (refusal.why != refusal_.why)
    LogError("keeping the config that was loaded from ", sources_.connector_path, ": ",
             refusal.why);
  refusal_ = std::move(refusal);
}

ConnectorConfig::Drift ConnectorConfig::drift() const {
  const Files accepted = files();
  const absl::StatusOr<ConfigFiles> now = ReadFiles();
  if (!accepted || (now.ok() && now->SaySameAs(*accepted, sources_))) return {};
  const std::lock_guard lock(mutex_);
  const std::optional<ConfigFiles>& refused = refusal_.files;
  const bool was_tried =
      now.ok() ? refused && refused->connector == now->connector && refused->worker == now->worker
               : !refused;
  return {.differs = true, .refusal = was_tried ? refusal_.why : ""};
}

std::shared_ptr<const ConnectorConfig::Summary> ConnectorConfig::summary() const {
  const std::lock_guard lock(mutex_);
  return summary_;
}

std::string ConnectorConfig::Redact(absl::string_view message) const {
  const std::lock_guard lock(mutex_);
  // A command has no word from the config, but a role may well be called walpost.
  return ChangeAroundCommands(
      message, [&](absl::string_view text) { return absl::StrReplaceAll(text, references_); });
}

}  // namespace walpost
