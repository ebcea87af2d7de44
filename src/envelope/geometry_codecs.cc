// PostgreSQL's geometric types and PostGIS's, most of which travel as well-known binary (WKB).
#include <algorithm>
#include <bit>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "walpost/envelope/codec.h"
#include "walpost/envelope/scanner.h"

namespace walpost {
namespace {

struct Point {
  double x;
  double y;
  friend bool operator==(Point, Point) = default;
};

enum class WkbType : uint32_t { kPoint = 1, kLineString = 2, kPolygon = 3 };

Value WriteWkb(WkbType type, std::span<const Point> points, Arena& arena) {
  char* const start = arena.Allocate<char>(13 + 16 * points.size()).data();
  char* end = start;
  const auto put = [&end](uint64_t value, int bytes) {
    for (int i = 0; i < bytes; ++i) *end++ = static_cast<char>(value >> (8 * i));
  };
  put(1, 1);  // Little-endian.
  put(static_cast<uint32_t>(type), 4);
  if (type == WkbType::kPolygon) put(1, 4);  // One ring.
  if (type != WkbType::kPoint) put(points.size(), 4);
  for (const Point point : points) {
    put(std::bit_cast<uint64_t>(point.x), 8);
    put(std::bit_cast<uint64_t>(point.y), 8);
  }
  return Value::Text(absl::string_view(start, end - start));
}

Point ScanPoint(Scanner& in) {
  in.Expect("(");
  const auto x = in.Number<double>();
  in.Expect(",");
  const auto y = in.Number<double>();
  in.Expect(")");
  return {x, y};
}

// Reads "(x,y),...", inside `open` and `close`. The result has room for one more point after it.
std::span<Point> ParsePoints(absl::string_view text, absl::string_view open,
                             absl::string_view close, Arena& arena) {
  const std::span<Point> points =
      arena.Allocate<Point>(std::count(text.begin(), text.end(), ',') + 2);
  size_t count = 0;
  Scanner in(text);
  in.Expect(open);
  do {
    points[count++] = ScanPoint(in);
  } while (in.Take(","));
  in.Expect(close);
  return points.first(in.Finished() ? count : 0);
}

Value PointValue(Point point, Arena& arena) {
  const Value wkb = WriteWkb(WkbType::kPoint, {&point, 1}, arena);
  return MakeItems({Value::Real(point.x), Value::Real(point.y), wkb, Value()}, arena);
}

Parsed ParsePoint(absl::string_view text, Arena& arena) {
  const std::span<Point> points = ParsePoints(text, "", "", arena);
  return points.size() == 1 ? Parsed(PointValue(points[0], arena)) : std::nullopt;
}

Parsed ParseCircle(absl::string_view text, Arena& arena) {
  Scanner in(text);
  in.Expect("<");
  const Point centre = ScanPoint(in);
  in.Expect(",");
  const auto radius = in.Number<double>();
  in.Expect(">");
  if (!in.Finished()) return std::nullopt;
  return MakeItems({PointValue(centre, arena), Value::Real(radius)}, arena);
}

Parsed ParseLine(absl::string_view text, Arena& arena) {
  const std::span<Value> factors = arena.Allocate<Value>(3);
  Scanner in(text);
  for (Value& factor : factors) {
    in.Expect(&factor == factors.data() ? "{" : ",");
    factor = Value::Real(in.Number<double>());
  }
  in.Expect("}");
  return in.Finished() ? Parsed(Value::Items(factors)) : std::nullopt;
}

Value FigureValue(Value wkb, absl::string_view kind, Arena& arena) {
  const Value extensions = MakeItems({Value::Text("type"), Value::Text(kind)}, arena);
  return MakeItems({wkb, Value(), extensions}, arena);
}

Parsed ParseBox(absl::string_view text, Arena& arena) {
  const std::span<Point> corners = ParsePoints(text, "", "", arena);
  if (corners.size() != 2) return std::nullopt;
  const Point a = corners[0];
  const Point b = corners[1];
  const Point ring[] = {a, {a.x, b.y}, b, {b.x, a.y}, a};
  return FigureValue(WriteWkb(WkbType::kPolygon, ring, arena), "box", arena);
}

Parsed ParseSegment(absl::string_view text, Arena& arena) {
  const std::span<Point> ends = ParsePoints(text, "[", "]", arena);
  if (ends.size() != 2) return std::nullopt;
  return FigureValue(WriteWkb(WkbType::kLineString, ends, arena), "lseg", arena);
}

// Spelt as the server never would, since it says nothing of being closed.
constexpr char kInventedPath[] = "[(0.0,0),(1,0)]";

Parsed ParsePath(absl::string_view text, Arena& arena) {
  const bool closed = absl::StartsWith(text, "(");
  const std::span<Point> points = ParsePoints(text, closed ? "(" : "[", closed ? ")" : "]", arena);
  if (points.empty()) return std::nullopt;
  if (text == kInventedPath)
    return FigureValue(WriteWkb(WkbType::kLineString, points, arena), "path", arena);
  const Value extensions =
      MakeItems({Value::Text("type"), Value::Text("path"), Value::Text("closed"),
                 Value::Text(closed ? "true" : "false")},
                arena);
  return MakeItems({WriteWkb(WkbType::kLineString, points, arena), Value(), extensions}, arena);
}

Parsed ParsePolygon(absl::string_view text, Arena& arena) {
  std::span<Point> ring = ParsePoints(text, "(", ")", arena);
  if (ring.empty()) return std::nullopt;
  if (ring.size() > 1 && ring.front() != ring.back()) {
    ring = {ring.data(), ring.size() + 1};
    ring.back() = ring.front();
  }
  return FigureValue(WriteWkb(WkbType::kPolygon, ring, arena), "polygon", arena);
}

// PostGIS prints extended WKB, where a flag in the type announces a reference system's id.
Parsed ParsePostgis(absl::string_view text, size_t field_count, Arena& arena) {
  const std::optional<absl::string_view> wkb = DecodeHex(text, arena);
  if (!wkb || wkb->size() < 9) return std::nullopt;
  const auto word_at = [bytes = *wkb](size_t offset) {
    uint32_t word = 0;
    for (size_t i = 0; i < 4; ++i) {
      word = word << 8 | static_cast<uint8_t>(bytes[offset + (bytes[0] == 0 ? i : 3 - i)]);
    }
    return word;
  };
  constexpr uint32_t kHasSrid = 0x20000000;
  const std::span<Value> fields = arena.Allocate<Value>(field_count);
  fields[0] = Value::Text(*wkb);
  if ((word_at(1) & kHasSrid) != 0) fields[1] = Value::Integer(static_cast<int32_t>(word_at(5)));
  return Value::Items(fields);
}

Codec PostgisCodec(Schema schema) {
  const size_t field_count = schema.fields.size();
  return {std::move(schema),
          [field_count](absl::string_view text, Arena& arena) {
            return ParsePostgis(text, field_count, arena);
          },
          "010700000000000000"};
}

Schema GeometryStruct(absl::string_view name, absl::string_view doc, bool optional,
                      std::vector<Field> fields) {
  Schema schema = NamedSchema(Type::kStruct, absl::StrCat("io.debezium.data.geometry.", name),
                              std::move(fields));
  schema.doc = std::string(doc);
  schema.optional = optional;
  return schema;
}

}  // namespace

std::optional<Codec> GeometryCodec(RootType type, const TypeModes&) {
  const SchemaPtr real = RequiredSchema(Type::kFloat64);
  const SchemaPtr text = RequiredSchema(Type::kString);
  const Field wkb{"wkb", RequiredSchema(Type::kBytes)};
  const Field srid{"srid", OptionalSchema(Type::kInt32)};
  const Schema point =
      GeometryStruct("Point", "Geometry (POINT)", false,
                     {{"x", real}, {"y", real}, {"wkb", OptionalSchema(Type::kBytes)}, srid});
  const SchemaPtr extensions = ShareOptional({.type = Type::kMap, .keys = text, .items = text});
  Schema figure =
      GeometryStruct("Geometry", "Geometry", true, {wkb, srid, {"extensions", extensions}});
  figure.version = 2;

  const std::string& name = type.info->name;
  if (name == "point") return Codec{point, ParsePoint, "(0,0)"};
  if (name == "box") return Codec{figure, ParseBox, "(0,0),(1,1)"};
  if (name == "lseg") return Codec{figure, ParseSegment, "[(0,0),(1,0)]"};
  if (name == "path") return Codec{figure, ParsePath, kInventedPath};
  if (name == "polygon") return Codec{figure, ParsePolygon, "((0,0),(1,0),(0,1))"};
  if (name == "geometry") return PostgisCodec(figure);
  if (name == "geography") {
    return PostgisCodec(GeometryStruct("Geography", "Geography", false, {wkb, srid}));
  }
  if (name == "circle") {
    return Codec{GeometryStruct("Circle", "Geometry (CIRCLE)", true,
                                {{"center", Share(point)}, {"radius", real}}),
                 ParseCircle, "<(0,0),0>"};
  }
  if (name == "line") {
    return Codec{
        GeometryStruct("Line", "Geometry (LINE)", true, {{"a", real}, {"b", real}, {"c", real}}),
        ParseLine, "{0,1,0}"};
  }
  return std::nullopt;
}

}  // namespace walpost
