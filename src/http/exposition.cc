#include "walpost/http/exposition.h"

#include <prometheus/metric_family.h>
#include <prometheus/text_serializer.h>
#include <sys/resource.h>
#include <unistd.h>

#include <filesystem>
#include <fstream>
#include <limits>

#include "absl/container/flat_hash_map.h"
#include "absl/time/clock.h"

namespace walpost {
namespace {

const int64_t kProcessStartUs = absl::ToUnixMicros(absl::Now());

double CountEntries(const char* directory) {
  std::error_code error;
  return static_cast<double>(std::distance(std::filesystem::directory_iterator(directory, error),
                                           std::filesystem::directory_iterator()));
}

}  // namespace

struct Exposition::Families {
  prometheus::ClientMetric& Add(absl::string_view name, absl::string_view help,
                                prometheus::MetricType type, const Labels& labels) {
    const auto [place, is_new] = index.try_emplace(name, all.size());
    if (is_new) all.push_back({std::string(name), std::string(help), type});
    prometheus::ClientMetric& metric = all[place->second].metric.emplace_back();
    for (const auto& [label, value] : labels) metric.label.push_back({label, ValidUtf8(value)});
    return metric;
  }

  std::vector<prometheus::MetricFamily> all;
  absl::flat_hash_map<std::string, size_t> index;
};

Exposition::Exposition() : families_(std::make_unique<Families>()) {}

Exposition::~Exposition() = default;

void Exposition::Gauge(absl::string_view name, absl::string_view help, const Labels& labels,
                       double value) {
  families_->Add(name, help, prometheus::MetricType::Gauge, labels).gauge.value = value;
}

void Exposition::Counter(absl::string_view name, absl::string_view help, const Labels& labels,
                         double value) {
  families_->Add(name, help, prometheus::MetricType::Counter, labels).counter.value = value;
}

void Exposition::Histogram(absl::string_view name, absl::string_view help, const Labels& labels,
                           std::span<const double> bounds, std::span<const int64_t> counts,
                           double sum) {
  auto& histogram = families_->Add(name, help, prometheus::MetricType::Histogram, labels).histogram;
  histogram.sample_sum = sum;
  for (size_t i = 0; i < counts.size(); ++i) {
    histogram.sample_count += counts[i];
    histogram.bucket.push_back(
        {histogram.sample_count,
         i < bounds.size() ? bounds[i] : std::numeric_limits<double>::infinity()});
  }
}

void Exposition::AddProcess() {
  Gauge("walpost_build_info", "Always 1, with the version as a label.",
        {{"version", WALPOST_VERSION}}, 1);
  timespec cpu = {};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &cpu);
  Counter("process_cpu_seconds_total", "User and system CPU time.", {},
          absl::ToDoubleSeconds(absl::DurationFromTimespec(cpu)));
  double virtual_pages = 0;
  double resident_pages = 0;
  std::ifstream("/proc/self/statm") >> virtual_pages >> resident_pages;
  Gauge("process_resident_memory_bytes", "Resident memory.", {}, resident_pages * getpagesize());
  Gauge("process_virtual_memory_bytes", "Virtual memory.", {}, virtual_pages * getpagesize());
  Gauge("process_open_fds", "Open file descriptors.", {}, CountEntries("/proc/self/fd"));
  rlimit files = {};
  getrlimit(RLIMIT_NOFILE, &files);
  Gauge("process_max_fds", "The limit of open file descriptors.", {},
        static_cast<double>(files.rlim_cur));
  Gauge("process_threads", "Threads.", {}, CountEntries("/proc/self/task"));
  Gauge("process_start_time_seconds", "When the process started, since 1970.", {},
        static_cast<double>(kProcessStartUs) / 1e6);
}

HttpReply Exposition::ToReply() const {
  return {.content_type = "text/plain; version=0.0.4; charset=utf-8",
          .body = prometheus::TextSerializer().Serialize(families_->all)};
}

}  // namespace walpost
