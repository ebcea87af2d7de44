#include "walpost/postgres/sql_error.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include "walpost/base/fault.h"

namespace walpost {
namespace {

Fault FaultOfState(const char* state, const char* schema = "", const char* severity = "ERROR") {
  return Classify(SqlError{state, severity, schema, "text"}.ToStatus());
}

TEST(SqlErrorTest, OnlyWhatPassesByItselfIsAnOutage) {
  for (const char* state : {"", "08006", "25006", "40P01", "42710", "53300", "55006", "57P01"})
    EXPECT_EQ(FaultOfState(state), Fault::kOutage) << state;
  for (const char* state : {"22P02", "23514", "28000", "42501", "42P01", "53400", "P0001"})
    EXPECT_EQ(FaultOfState(state), Fault::kFatal) << state;
  EXPECT_EQ(FaultOfState("XX000", "", "FATAL"), Fault::kOutage);
}

TEST(SqlErrorTest, AUniqueViolationIsARaceOnlyInASystemCatalog) {
  EXPECT_EQ(FaultOfState("23505", "pg_catalog"), Fault::kOutage);
  EXPECT_EQ(FaultOfState("23505", "public"), Fault::kFatal);
}

TEST(SqlErrorTest, KeepsTheState) {
  EXPECT_EQ(SqlStateOf(SqlError{.state = "55006"}.ToStatus()), "55006");
  EXPECT_EQ(SqlStateOf(absl::UnavailableError("lost")), "");
}

std::string Attempt(const char* host, const char* cause) {
  return absl::StrCat("connection to server at \"", host, "\", port 5432 failed: ", cause, "\n");
}

Fault FaultOfAttempts(const char* first, const char* second) {
  return Classify(ConnectError{Attempt("db", first) + Attempt("db", second)}.ToStatus());
}

constexpr char kNoPlainText[] = "FATAL:  28000: no pg_hba.conf entry, no encryption";

TEST(ConnectErrorTest, TheOtherTransportsRefusalDoesNotHideAnOutage) {
  for (const char* outage : {"SSL SYSCALL error: EOF detected", "SSL error: wrong version number",
                             "FATAL:  53300: sorry, too many clients already"}) {
    EXPECT_EQ(FaultOfAttempts(outage, kNoPlainText), Fault::kOutage) << outage;
    EXPECT_EQ(FaultOfAttempts(kNoPlainText, outage), Fault::kOutage) << outage;
  }
}

TEST(ConnectErrorTest, ARefusalIsFatal) {
  for (const char* refusal :
       {"FATAL:  28000: no pg_hba.conf entry, SSL encryption", "FATAL:  28P01: password failed",
        "SSL error: certificate verify failed", "FATAL:  3D000: database does not exist"}) {
    EXPECT_EQ(FaultOfAttempts(refusal, kNoPlainText), Fault::kFatal) << refusal;
  }
  const ConnectError second_address = {Attempt("::1", "Connection refused") +
                                       Attempt("127.0.0.1", kNoPlainText)};
  EXPECT_EQ(Classify(second_address.ToStatus()), Fault::kFatal);
}

TEST(ConnectErrorTest, AnUnknownHostIsAnOutage) {
  EXPECT_EQ(Classify(ConnectError{"could not translate host name \"db\"\n"}.ToStatus()),
            Fault::kOutage);
}

}  // namespace
}  // namespace walpost
