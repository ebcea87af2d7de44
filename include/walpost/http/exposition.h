// Metrics in Prometheus's text format, gathered afresh for each scrape.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "absl/strings/string_view.h"
#include "walpost/http/server.h"

namespace walpost {

class Exposition {
 public:
  using Labels = std::map<std::string, std::string>;  // Values may be any bytes.

  static Labels With(Labels labels, const std::string& name, const std::string& value) {
    labels[name] = value;
    return labels;
  }

  Exposition();
  ~Exposition();

  // Samples of one name may come in any order, between those of others.
  void Gauge(absl::string_view name, absl::string_view help, const Labels& labels, double value);
  void Counter(absl::string_view name, absl::string_view help, const Labels& labels, double value);
  // `counts` are not cumulative, and one more than `bounds`.
  void Histogram(absl::string_view name, absl::string_view help, const Labels& labels,
                 std::span<const double> bounds, std::span<const int64_t> counts, double sum);
  // The usual process_* metrics, and walpost_build_info.
  void AddProcess();

  HttpReply ToReply() const;

 private:
  struct Families;
  std::unique_ptr<Families> families_;
};

}  // namespace walpost
