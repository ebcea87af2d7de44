#include "walpost/text/encoding.h"

#include <gtest/gtest.h>

namespace walpost {
namespace {

TEST(EncodingTest, ConvertsAsPostgresDoes) {
  EXPECT_EQ(ToUtf8("LATIN1", "caf\xe9"), "café");
  EXPECT_EQ(ToUtf8("LATIN9", "\xa4"), "€");
  EXPECT_EQ(ToUtf8("WIN1252", "\x80\x80"), "€€");
  EXPECT_EQ(ToUtf8("WIN866", "\xa0"), "а");
  EXPECT_EQ(ToUtf8("KOI8R", "\xc1"), "а");
  EXPECT_EQ(ToUtf8("EUC_JP", "a\xc6\xfc\xcb\xdc"), "a日本");
  EXPECT_EQ(ToUtf8("WIN1258",
                   "a\xec"
                   "e"),
            "a\u0301e");
  EXPECT_EQ(ToUtf8("SQL_ASCII", "café"), "café");
  EXPECT_EQ(ToUtf8("LATIN1", ""), "");
}

TEST(EncodingTest, RefusesWhatHasNoUtf8Form) {
  EXPECT_EQ(ToUtf8("WIN1252", "a\x81"), std::nullopt);
  EXPECT_EQ(ToUtf8("EUC_JP", "a\xc6"), std::nullopt);
  EXPECT_EQ(ToUtf8("SQL_ASCII", "caf\xe9"), std::nullopt);
  EXPECT_EQ(ToUtf8("UTF8", "\xed\xa0\x80"), std::nullopt);
  EXPECT_EQ(ToUtf8("MULE_INTERNAL", "\x81\xe9"), std::nullopt);
  EXPECT_EQ(ToUtf8("MULE_INTERNAL", "plain"), "plain");
}

TEST(EncodingTest, KnowsEveryServerEncodingThatPostgresCanConvert) {
  for (const char* name :
       {"EUC_CN",     "EUC_JP",     "EUC_JIS_2004", "EUC_KR",    "EUC_TW",  "ISO_8859_5",
        "ISO_8859_6", "ISO_8859_7", "ISO_8859_8",   "KOI8R",     "KOI8U",   "LATIN1",
        "LATIN2",     "LATIN3",     "LATIN4",       "LATIN5",    "LATIN6",  "LATIN7",
        "LATIN8",     "LATIN9",     "LATIN10",      "SQL_ASCII", "UTF8",    "WIN866",
        "WIN874",     "WIN1250",    "WIN1251",      "WIN1252",   "WIN1253", "WIN1254",
        "WIN1255",    "WIN1256",    "WIN1257",      "WIN1258"}) {
    EXPECT_TRUE(Utf8Converter(name).is_supported()) << name;
  }
}

}  // namespace
}  // namespace walpost
