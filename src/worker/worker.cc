#include "walpost/worker/worker.h"

#include <cstdlib>

#include "absl/algorithm/container.h"
#include "walpost/base/fault.h"
#include "walpost/base/log.h"
#include "walpost/base/status.h"
#include "walpost/otlp/span_exporter.h"
#include "walpost/secrets/vault_renewer.h"
#include "walpost/worker/own_address.h"
#include "walpost/worker/routes.h"

namespace walpost {
namespace {

std::string Variable(const char* name) {
  return std::string(absl::NullSafeStringView(std::getenv(name)));
}

absl::StatusOr<HttpOptions> ReadHttpOptions(const RunOptions& options) {
  HttpOptions http = {.host_names = options.host_names};
  ASSIGN_OR_RETURN(http.address,
                   ListenAddress::Parse(options.listen.empty() ? kDefaultListen : options.listen));
  ASSIGN_OR_RETURN(http.token, ReadToken(options.token_path));
  if (options.show_secrets && http.token.empty())
    return absl::InvalidArgumentError("--show-secrets needs a token; give --token-file FILE");
  http.token_shows_secrets = options.show_secrets;
  return http;
}

absl::StatusOr<std::vector<Regex>> CompileAll(const std::vector<std::string>& patterns,
                                              const char* flag) {
  std::vector<Regex> all;
  for (const std::string& pattern : patterns) {
    const absl::StatusOr<Regex> regex = Regex::Compile(pattern);
    if (!regex.ok()) return Annotate(regex.status(), flag);
    all.push_back(*regex);
  }
  return all;
}

absl::StatusOr<Allowance> ReadAllowance(const RunOptions& options) {
  Allowance allowance = {options.allowed_paths};
  if (absl::c_linear_search(allowance.paths, ""))
    return absl::InvalidArgumentError("--allow-path is empty");
  ASSIGN_OR_RETURN(allowance.variables, CompileAll(options.allowed_variables, "--allow-env"));
  ASSIGN_OR_RETURN(allowance.secrets, CompileAll(options.allowed_secrets, "--allow-secret"));
  ASSIGN_OR_RETURN(allowance.identity_hosts,
                   CompileAll(options.identity_hosts, "--allow-identity"));
  return allowance;
}

// Null for a process that runs files only.
absl::StatusOr<std::unique_ptr<ConnectorStore>> OpenStore(const RunOptions& options,
                                                          const ConfigSources& common) {
  if (options.state_directory.empty() && !options.connector_paths.empty()) return nullptr;
  RETURN_IF_ERROR(ReadWorkerFile(common).status());
  if (!options.state_directory.empty()) return ConnectorStore::Open(options.state_directory);
  if (const std::string state = Variable("XDG_STATE_HOME"); !state.empty())
    return ConnectorStore::Open(state + "/walpost");
  if (const std::string home = Variable("HOME"); !home.empty())
    return ConnectorStore::Open(home + "/.local/state/walpost");
  return absl::InvalidArgumentError("name a connector file, or a --state-dir for registered ones");
}

absl::StatusOr<std::unique_ptr<HttpServer>> Listen(HttpOptions http, bool any_port_will_do,
                                                   Routes& routes) {
  const auto handler = [&routes](const HttpRequest& request) { return routes.Serve(request); };
  absl::StatusOr<std::unique_ptr<HttpServer>> server = HttpServer::Start(http, handler);
  if (server.ok()) return server;
  if (!any_port_will_do)
    return absl::UnavailableError(
        absl::StrCat(server.status().message(), "; give another --listen"));
  LogWarning(server.status().message(), "; taking a free port. Choose one with --listen");
  http.address.port = 0;
  return HttpServer::Start(http, handler);
}

}  // namespace

absl::StatusOr<std::vector<absl::Status>> RunWorker(const RunOptions& options, ConfigSources common,
                                                    CommandHandler commands, const Clock& clock) {
  ASSIGN_OR_RETURN(const HttpOptions http, ReadHttpOptions(options));
  ASSIGN_OR_RETURN(common.allowance, ReadAllowance(options));
  ASSIGN_OR_RETURN(std::unique_ptr<ConnectorStore> store, OpenStore(options, common));
  const bool ends_at_gap = store == nullptr && options.no_retry;
  // Scripts look for a worker at its address. A relay of files can do without: it may be a standby.
  const bool any_port_will_do = options.listen.empty() && store == nullptr;
  const std::string saved_in =
      store ? "; registered connectors are kept in " + store->directory() : "";
  ASSIGN_OR_RETURN(const auto span_exporter, SpanExporter::FromEnvironment(clock));
  Supervisor supervisor(std::move(common), std::move(store), !options.no_retry, clock);
  if (const absl::Status status = supervisor.Load(options.connector_paths); !status.ok()) {
    if (Classify(status) == Fault::kStop) return std::vector<absl::Status>();
    return absl::InvalidArgumentError(status.message());
  }
  Routes routes(supervisor, options.debezium_metrics, std::move(commands));
  ASSIGN_OR_RETURN(const std::unique_ptr<HttpServer> server,
                   Listen(http, any_port_will_do, routes));
  SetOwnAddress({.address = LocalAddress(server->address()),
                 .takes_changes = server->takes_changes(),
                 .has_token = !http.token.empty(),
                 .ends_at_gap = ends_at_gap,
                 .token_path = options.token_path});
  LogInfo("listening on http://", server->address().ToString(), saved_in);
  const VaultRenewer renewer(clock);
  return supervisor.Run();
}

}  // namespace walpost
