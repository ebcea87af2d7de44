#include "walpost/secrets/kerberos.h"

#include <gssapi/gssapi_krb5.h>
#include <krb5.h>

#include <chrono>
#include <future>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/str_cat.h"
#include "walpost/base/fault.h"
#include "walpost/secrets/expiring_cache.h"

namespace walpost {
namespace {

constexpr absl::Duration kKdcTimeout = absl::Seconds(10);

using TicketResult = absl::StatusOr<Expiring<bool>>;

std::string TicketCacheOf(const KerberosIdentity& identity) {
  if (identity.keytab.empty()) return identity.ticket_cache;
  return absl::StrCat("MEMORY:", identity.principal, " ", identity.keytab);
}

TicketResult AskKdc(const KerberosIdentity& identity) {
  krb5_context context = nullptr;
  if (krb5_init_context(&context) != 0)
    return absl::InvalidArgumentError("Kerberos cannot read its configuration; check KRB5_CONFIG");
  krb5_principal principal = nullptr;
  krb5_keytab keytab = nullptr;
  krb5_ccache cache = nullptr;
  krb5_get_init_creds_opt* options = nullptr;
  krb5_creds ticket = {};
  const absl::Cleanup release = [&] {
    krb5_free_cred_contents(context, &ticket);
    krb5_get_init_creds_opt_free(context, options);
    if (cache != nullptr) krb5_cc_close(context, cache);
    if (keytab != nullptr) krb5_kt_close(context, keytab);
    krb5_free_principal(context, principal);
    krb5_free_context(context);
  };
  krb5_error_code code = krb5_parse_name(context, identity.principal.c_str(), &principal);
  if (code == 0) code = krb5_kt_resolve(context, ("FILE:" + identity.keytab).c_str(), &keytab);
  if (code == 0) code = krb5_cc_resolve(context, TicketCacheOf(identity).c_str(), &cache);
  if (code == 0) code = krb5_get_init_creds_opt_alloc(context, &options);
  if (code == 0) code = krb5_get_init_creds_opt_set_out_ccache(context, options, cache);
  if (code == 0)
    code = krb5_get_init_creds_keytab(context, &ticket, principal, keytab, 0, nullptr, options);
  if (code == 0)
    return Expiring<bool>{true, absl::Seconds(ticket.times.endtime - ticket.times.authtime)};
  const char* reason = krb5_get_error_message(context, code);
  const std::string text =
      absl::StrCat("Kerberos gives ", identity.principal, " no ticket: ", reason);
  krb5_free_error_message(context, reason);
  if (code == KRB5_KDC_UNREACH || code == KRB5_REALM_CANT_RESOLVE ||
      code == KRB5KDC_ERR_SVC_UNAVAILABLE)
    return NoAnswer(text);
  return absl::PermissionDeniedError(absl::StrCat(text, ". Check the principal and its keytab"));
}

// The library's call cannot be interrupted, so it gets a thread, which may outlive the wait.
TicketResult AwaitKdc(const KerberosIdentity& identity, const Clock& clock) {
  std::packaged_task<TicketResult()> task([identity] { return AskKdc(identity); });
  std::future<TicketResult> result = task.get_future();
  std::thread(std::move(task)).detach();
  const absl::Time deadline = clock.Now() + kKdcTimeout;
  while (result.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
    if (clock.stop_requested()) return StopRequested();
    if (clock.Now() >= deadline) return NoAnswer("no KDC answers for ", identity.principal);
  }
  return result.get();
}

}  // namespace

absl::Status RenewKerberosTicket(const KerberosIdentity& identity, const Clock& clock) {
  if (identity.keytab.empty()) return absl::OkStatus();
  static auto& recent = *new ExpiringCache<bool>;
  return recent.Get(TicketCacheOf(identity), clock, [&] { return AwaitKdc(identity, clock); })
      .status();
}

void UseKerberosIdentity(const KerberosIdentity& identity) {
  const std::string cache = TicketCacheOf(identity);
  OM_uint32 minor = 0;
  if (!cache.empty()) gss_krb5_ccache_name(&minor, cache.c_str(), nullptr);
}

}  // namespace walpost
