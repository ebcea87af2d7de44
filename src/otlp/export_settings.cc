#include "walpost/otlp/export_settings.h"

#include <unistd.h>

#include <algorithm>
#include <utility>

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "walpost/base/status.h"
#include "walpost/config/text_file.h"
#include "walpost/secrets/environment.h"

namespace walpost {
namespace {

constexpr char kGrpcMethod[] = "/opentelemetry.proto.collector.trace.v1.TraceService/Export";
constexpr int64_t kLongestMs = 3'600'000;
constexpr int64_t kMostSpans = 1'000'000'000;
// These frame the request, so a second value would corrupt it.
constexpr absl::string_view kFramingHeaders[] = {"content-type",   "content-encoding",
                                                 "content-length", "transfer-encoding",
                                                 "grpc-encoding",  "te"};

// The exporter's variable for traces if that is set, and otherwise the one for all signals.
std::string ExporterVariable(const Options& otel, absl::string_view suffix) {
  std::string own = absl::StrCat("OTEL_EXPORTER_OTLP_TRACES_", suffix);
  return otel.Find(own) ? own : absl::StrCat("OTEL_EXPORTER_OTLP_", suffix);
}

// For a variable that holds no secret.
absl::StatusOr<std::string> SupportedWord(const Options& otel, absl::string_view variable,
                                          const std::vector<absl::string_view>& words) {
  absl::StatusOr<std::string> word = otel.Word(variable, words.front(), words);
  if (word.ok()) return word;
  return absl::InvalidArgumentError(absl::StrCat(word.status().message(), "; walpost has no ",
                                                 otel.String(variable, "").substr(0, 40)));
}

// NAME=VALUE,NAME=VALUE, with percent escapes.
absl::StatusOr<NamedValues> ReadPairs(const Options& otel, absl::string_view variable) {
  NamedValues pairs;
  for (const std::string& entry : otel.List(variable)) {
    const std::pair<absl::string_view, absl::string_view> parts =
        absl::StrSplit(entry, absl::MaxSplits('=', 1));
    if (parts.first.empty() || parts.first.size() == entry.size()) {
      return otel.Invalid(variable,
                          absl::StrCat("entry ", pairs.size() + 1,
                                       " is not NAME=VALUE; write a comma in a value as %2C"));
    }
    pairs.emplace_back(UrlDecode(absl::StripAsciiWhitespace(parts.first)),
                       UrlDecode(absl::StripAsciiWhitespace(parts.second)));
  }
  return pairs;
}

absl::StatusOr<NamedValues> ReadExportHeaders(const Options& otel) {
  const std::string variable = ExporterVariable(otel, "HEADERS");
  ASSIGN_OR_RETURN(NamedValues headers, ReadPairs(otel, variable));
  for (size_t i = 0; i < headers.size(); ++i) {
    const auto& [name, value] = headers[i];
    // After a slip of the pen the name is part of the secret, so only its place is given.
    if (!CheckHeader(name, value).ok()) {
      return otel.Invalid(variable, absl::StrCat("entry ", i + 1,
                                                 " must be NAME=VALUE, with one word for a name "
                                                 "and no line break in the value"));
    }
    if (absl::c_linear_search(kFramingHeaders, absl::AsciiStrToLower(name)))
      return otel.Invalid(variable, absl::StrCat("walpost sets ", name, " itself; remove it"));
  }
  return headers;
}

absl::Status ReadEndpoint(const Options& otel, ExportSettings& settings) {
  const std::string variable = ExporterVariable(otel, "ENDPOINT");
  std::string url =
      otel.String(variable, settings.grpc ? "http://localhost:4317" : "http://localhost:4318");
  if (settings.grpc && !absl::StrContains(url, "://")) {
    ASSIGN_OR_RETURN(const bool insecure, otel.Boolean(ExporterVariable(otel, "INSECURE"), false));
    url.insert(0, insecure ? "http://" : "https://");
  }
  const absl::StatusOr<UrlParts> parts = SplitUrl(url);
  if (!parts.ok()) return otel.Invalid(variable, parts.status().message());
  // The start of such a login would be taken for the host, and so be logged and looked up.
  if (url.find('@', url.find_first_of("/?#", url.find("://") + 3)) != std::string::npos)
    return otel.Invalid(variable, "has an @ after its host; percent-escape the login, or that @");
  settings.origin = parts->Origin();
  if (settings.grpc && parts->path != "/")
    return otel.Invalid(variable, "must have no path with the protocol grpc");
  if (!settings.grpc && absl::StrContains(variable, "_TRACES_")) {
    settings.url = std::move(url);
    return absl::OkStatus();
  }
  if (url.find_first_of("?#") != std::string::npos) {
    return otel.Invalid(variable,
                        "must have no query, since walpost adds a path to it. Over HTTP, "
                        "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT takes a whole URL");
  }
  settings.url = JoinUrl(url, settings.grpc ? kGrpcMethod : "v1/traces");
  return absl::OkStatus();
}

absl::Status ReadPemFiles(const Options& otel, ExportSettings& settings) {
  const auto file = [&](absl::string_view suffix) {
    const std::string variable = ExporterVariable(otel, suffix);
    return PemFile{variable, otel.String(variable, "")};
  };
  settings.trusted = file("CERTIFICATE");
  settings.chain = file("CLIENT_CERTIFICATE");
  settings.key = file("CLIENT_KEY");
  if (settings.chain.path.empty() != settings.key.path.empty()) {
    return otel.Invalid(settings.key.variable,
                        absl::StrCat("must be set together with ", settings.chain.variable));
  }
  return settings.ReadTls().status();
}

absl::Status ReadBatching(const Options& otel, ExportSettings& settings) {
  const auto read_duration = [&](absl::string_view variable, int64_t fallback_ms,
                                 absl::Duration if_zero, absl::Duration& out) {
    const absl::StatusOr<int64_t> ms = otel.Integer(variable, fallback_ms, 0, kLongestMs);
    if (ms.ok()) out = *ms == 0 ? if_zero : absl::Milliseconds(*ms);
    return ms.status();
  };
  const absl::Duration longest = absl::Milliseconds(kLongestMs);
  RETURN_IF_ERROR(
      read_duration(ExporterVariable(otel, "TIMEOUT"), 10'000, longest, settings.request_timeout));
  RETURN_IF_ERROR(
      read_duration("OTEL_BSP_EXPORT_TIMEOUT", 30'000, longest, settings.batch_timeout));
  RETURN_IF_ERROR(
      read_duration("OTEL_BSP_SCHEDULE_DELAY", 5000, absl::ZeroDuration(), settings.batch_delay));
  ASSIGN_OR_RETURN(settings.queue_spans,
                   otel.Integer("OTEL_BSP_MAX_QUEUE_SIZE", 16'384, 1, kMostSpans));
  ASSIGN_OR_RETURN(settings.batch_spans,
                   otel.Integer("OTEL_BSP_MAX_EXPORT_BATCH_SIZE", 512, 1, kMostSpans));
  settings.batch_spans = std::min(settings.batch_spans, settings.queue_spans);
  return absl::OkStatus();
}

absl::StatusOr<Sampler> ReadSampler(const Options& otel) {
  ASSIGN_OR_RETURN(
      const std::string word,
      SupportedWord(otel, "OTEL_TRACES_SAMPLER",
                    {"parentbased_always_on", "parentbased_always_off", "parentbased_traceidratio",
                     "always_on", "always_off", "traceidratio"}));
  absl::string_view name = word;
  Sampler sampler = {.follows_parent = absl::ConsumePrefix(&name, "parentbased_")};
  if (name == "always_off") sampler.ratio = 0;
  if (name != "traceidratio") return sampler;
  constexpr char kRatio[] = "OTEL_TRACES_SAMPLER_ARG";
  if (absl::SimpleAtod(otel.String(kRatio, "1"), &sampler.ratio) && sampler.ratio >= 0 &&
      sampler.ratio <= 1) {
    return sampler;
  }
  return otel.Invalid(kRatio, "must be a number from 0 to 1");
}

absl::StatusOr<Properties> ReadResource(const Options& otel) {
  ASSIGN_OR_RETURN(const NamedValues pairs, ReadPairs(otel, "OTEL_RESOURCE_ATTRIBUTES"));
  Properties resource = {{"service.name", "walpost"}, {"service.version", WALPOST_VERSION}};
  for (const auto& [name, value] : pairs) resource[name] = value;
  resource["service.name"] = otel.String("OTEL_SERVICE_NAME", resource["service.name"]);
  return resource;
}

absl::StatusOr<bool> ExportIsOn(const Options& otel) {
  if (absl::EqualsIgnoreCase(otel.String("OTEL_SDK_DISABLED", ""), "true")) return false;
  constexpr char kExporter[] = "OTEL_TRACES_EXPORTER";
  ASSIGN_OR_RETURN(const std::string exporter, SupportedWord(otel, kExporter, {"otlp", "none"}));
  return exporter == "otlp" &&
         (otel.Find(kExporter) || otel.Find(ExporterVariable(otel, "ENDPOINT")));
}

}  // namespace

absl::StatusOr<TlsOptions> ExportSettings::ReadTls() const {
  TlsOptions tls;
  for (const auto& [file, pem] : {std::pair(&trusted, &tls.trusted), std::pair(&chain, &tls.chain),
                                  std::pair(&key, &tls.key)}) {
    if (file->path.empty()) continue;
    *pem = ReadTextFile(file->path).value_or("");
    // The path is not quoted, since a key itself is easily put in its place.
    if (!absl::StrContains(*pem, "-----BEGIN ")) {
      return absl::InvalidArgumentError(absl::StrCat(
          "`", file->variable, "`: must be the path of a PEM file that walpost may read"));
    }
  }
  return tls;
}

std::string ExportSettings::Describe() const {
  return absl::StrCat("spans go to ", origin, " by OTLP over ", grpc ? "gRPC" : "HTTP");
}

Properties OtelVariables() {
  Properties variables;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    if (!absl::StartsWith(*entry, "OTEL_")) continue;
    variables.insert(
        std::pair<std::string, std::string>(absl::StrSplit(*entry, absl::MaxSplits('=', 1))));
  }
  return variables;
}

absl::StatusOr<std::optional<ExportSettings>> ReadExportSettings(Properties variables) {
  std::erase_if(variables, [](const auto& variable) {
    return absl::StripAsciiWhitespace(variable.second).empty();
  });
  const Options otel(std::move(variables));
  ASSIGN_OR_RETURN(const bool is_on, ExportIsOn(otel));
  if (!is_on) return std::nullopt;
  ExportSettings settings;
  ASSIGN_OR_RETURN(
      const std::string protocol,
      SupportedWord(otel, ExporterVariable(otel, "PROTOCOL"), {"http/protobuf", "grpc"}));
  settings.grpc = protocol == "grpc";
  ASSIGN_OR_RETURN(const std::string compression,
                   SupportedWord(otel, ExporterVariable(otel, "COMPRESSION"), {"none", "gzip"}));
  settings.gzip = compression == "gzip";
  if (const std::vector<std::string> formats = otel.List("OTEL_PROPAGATORS");
      !formats.empty() && !absl::c_linear_search(formats, "tracecontext")) {
    return otel.Invalid("OTEL_PROPAGATORS",
                        "must include tracecontext, the only format that walpost reads and writes");
  }
  RETURN_IF_ERROR(ReadEndpoint(otel, settings));
  ASSIGN_OR_RETURN(settings.headers, ReadExportHeaders(otel));
  RETURN_IF_ERROR(ReadPemFiles(otel, settings));
  RETURN_IF_ERROR(ReadBatching(otel, settings));
  ASSIGN_OR_RETURN(settings.sampler, ReadSampler(otel));
  ASSIGN_OR_RETURN(settings.resource, ReadResource(otel));
  return settings;
}

}  // namespace walpost
