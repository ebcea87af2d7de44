// A connector's schema registries, over HTTP. One thread.
#pragma once

#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "walpost/base/clock.h"
#include "walpost/config/settings.h"
#include "walpost/convert/schema_registry.h"

namespace walpost {

// It must outlive the converters that it has opened registries for.
class Registries final : public SchemaRegistries {
 public:
  // `offline`, it reads no file and asks no registry, whatever is allowed. `credentials` must
  // outlive it.
  Registries(const Credentials& credentials, const Clock& clock, bool offline)
      : credentials_(credentials), clock_(clock), offline_(offline) {}

  absl::StatusOr<std::shared_ptr<SchemaRegistry>> Open(RegistrySettings settings) override;

  // At first it is kNone.
  void Allow(RegistryUse use) { use_ = offline_ ? RegistryUse::kNone : use; }

  // What the preview has found out, as sentences, each with whether it is a fault. A registry that
  // no schema has gone to yet is asked whether it answers.
  std::map<std::string, bool> Findings();

 private:
  class Remote;

  const Credentials& credentials_;
  const Clock& clock_;
  bool offline_;
  RegistryUse use_ = RegistryUse::kNone;
  std::vector<std::shared_ptr<Remote>> opened_;
  std::map<std::string, bool> findings_;
};

}  // namespace walpost
