// Files and variables that last for one test, and loading them.
#pragma once

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <vector>

#include "gmock/gmock.h"
#include "gtest/gtest.h"
#include "walpost/config/load.h"

namespace walpost {

// The least that a connector needs. A later line for the same key wins.
inline constexpr char kLeastConnector[] =
    "connector.class=io.debezium.connector.postgresql.PostgresConnector\n"
    "database.hostname=db\ndatabase.user=relay\ndatabase.dbname=shop\ntopic.prefix=shop\n";

class ConfigFilesTest : public testing::Test {
 protected:
  ConfigFilesTest() : directory_(testing::TempDir() + "walpost-config-XXXXXX") {
    EXPECT_NE(mkdtemp(directory_.data()), nullptr);
    sources_.bootstrap_servers = "broker:9092";
  }

  ~ConfigFilesTest() override {
    std::error_code ignored;
    std::filesystem::remove_all(directory_, ignored);
    for (const std::string& name : variables_) unsetenv(name.c_str());
  }

  std::string Write(const std::string& name, const std::string& text) const {
    std::string path = directory_ + "/" + name;
    std::ofstream(path, std::ios::binary) << text;
    return path;
  }

  void Export(const std::string& name, const std::string& value) {
    setenv(name.c_str(), value.c_str(), 1);
    variables_.push_back(name);
  }

  void UseWorker(const std::string& text) { sources_.worker_path = Write("worker", text); }

  absl::StatusOr<Settings> TryFile(const std::string& text, const std::string& name = "connector") {
    sources_.connector_path = Write(name, text);
    return LoadSettings(sources_);
  }

  Settings LoadFile(const std::string& text, const std::string& name = "connector") {
    absl::StatusOr<Settings> settings = TryFile(text, name);
    EXPECT_EQ(settings.status(), absl::OkStatus());
    return settings.value_or(Settings());
  }

  // The message of the config fault that loading or reviewing the file gives.
  std::string FileFault(const std::string& text, const std::string& name = "connector") {
    const absl::StatusOr<Settings> settings = TryFile(text, name);
    const absl::Status status =
        settings.ok() ? ReviewUnreadKeys(*settings).status() : settings.status();
    EXPECT_EQ(status.code(), absl::StatusCode::kInvalidArgument) << text.substr(0, 500);
    return std::string(status.message());
  }

  Settings Load(const std::string& lines) { return LoadFile(kLeastConnector + lines); }
  std::string Fault(const std::string& lines) { return FileFault(kLeastConnector + lines); }

  std::string directory_;
  ConfigSources sources_;

 private:
  std::vector<std::string> variables_;
};

}  // namespace walpost
