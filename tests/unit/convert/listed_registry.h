// A schema registry that is a list.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "walpost/base/fault.h"
#include "walpost/base/status.h"
#include "walpost/convert/schema_registry.h"

namespace walpost {

class ListedRegistry final : public SchemaRegistry, public SchemaRegistries {
 public:
  absl::StatusOr<std::shared_ptr<SchemaRegistry>> Open(RegistrySettings) override {
    return std::shared_ptr<SchemaRegistry>(std::shared_ptr<void>(), this);
  }

  absl::StatusOr<RegisteredSchema> Resolve(const Subject& subject,
                                           const SchemaText& schema) override {
    RETURN_IF_ERROR(failure);
    subjects.push_back(subject.name);
    if (allowed == RegistryUse::kPreview) return RegisteredSchema{0, "", true};
    texts.push_back(latest.empty() ? schema.text : latest);
    return RegisteredSchema{static_cast<int64_t>(texts.size()), latest};
  }

  absl::StatusOr<std::vector<std::string>> TextsOf(int64_t id) override {
    if (id < 1 || id > static_cast<int64_t>(texts.size())) return TableFault("no such schema");
    return std::vector<std::string>{texts[id - 1]};
  }

  RegistryUse use() const override { return allowed; }

  RegistryUse allowed = RegistryUse::kRegister;
  absl::Status failure;
  std::string latest;  // If set, every record is to be written in this.
  std::vector<std::string> subjects;
  std::vector<std::string> texts;
};

}  // namespace walpost
