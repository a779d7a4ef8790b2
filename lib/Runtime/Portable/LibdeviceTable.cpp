#include "Runtime/Portable/LibdeviceTable.h"

#include "Runtime/Portable/SpecialFunctions.h"

#include "llvm/Support/MathExtras.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <limits>
#include <numbers>
#include <string_view>

namespace anytile {
namespace {

using Table = LibdeviceTable;
using std::numbers::sqrt2;

/// A string that can be built as the table is compiled.
struct Name {
  decltype(LibdeviceEntry::name) letters{};

  constexpr Name(const char *text = "") { *this += text; }
  constexpr std::string_view view() const { return letters.data(); }
  constexpr void operator+=(std::string_view more) {
    std::ranges::copy(more, &letters[view().size()]);
  }
  friend constexpr Name operator+(Name first, const Name &second) {
    first += second.view();
    return first;
  }
};

constexpr void add(Table &table, const Name &name,
                   decltype(LibdeviceEntry::signature) signature,
                   decltype(LibdeviceEntry::call) call) {
  table.entries[table.count++] = {("__nv_" + name).letters, signature, call};
}

template <typename T>
using BitsOf = std::conditional_t<sizeof(T) == 4, uint32_t, uint64_t>;

template <typename T>
constexpr char kLetter =
    std::is_floating_point_v<T> ? (sizeof(T) == 4 ? 'f' : 'd')
                                : (sizeof(T) == 4 ? 'i' : 'l');

/// The values of C's `FLT_ROUNDS`, which are the same on every processor.
enum Rounding : int8_t { Keep = -1, TowardZero, Nearest, Upward, Downward };

/// Adapts a lambda to `HostFunction::call`, in the given rounding mode.
template <typename Lambda, Rounding Mode, typename Result, typename... Params>
uint64_t adapt(uint64_t a, uint64_t b, uint64_t c, uint64_t d) {
  int previous = Mode == Keep ? Mode : __builtin_flt_rounds();
  if constexpr (Mode != Keep)
    __builtin_set_flt_rounds(Mode);
  // Volatile keeps the arithmetic between the two changes of mode.
  const std::array<volatile uint64_t, 4> bits = {a, b, c, d};
  volatile Result result = [&]<size_t... At>(std::index_sequence<At...>) {
    return static_cast<Result>(Lambda()(
        std::bit_cast<Params>(static_cast<BitsOf<Params>>(bits[At]))...));
  }(std::index_sequence_for<Params...>());
  if constexpr (Mode != Keep)
    __builtin_set_flt_rounds(previous);
  return std::bit_cast<BitsOf<Result>>(static_cast<Result>(result));
}

template <typename Signature>
struct Define;

template <typename Result, typename... Params>
struct Define<Result(Params...)> {
  template <Rounding Mode = Keep, typename Lambda>
  static constexpr void as(Table &table, const Name &name, Lambda) {
    add(table, name, {kLetter<Result>, kLetter<Params>...},
        adapt<Lambda, Mode, Result, Params...>);
  }

  template <typename Lambda>
  static constexpr void inEachMode(Table &table, const Name &name,
                                   Lambda lambda) {
    as<Nearest>(table, name + "_rn", lambda);
    as<TowardZero>(table, name + "_rz", lambda);
    as<Downward>(table, name + "_rd", lambda);
    as<Upward>(table, name + "_ru", lambda);
  }
};

template <typename Int>
Int saturate(double x) {
  using Limits = std::numeric_limits<Int>;
  if (std::isnan(x))
    return 0;
  if (x >= std::ldexp(1.0, Limits::digits))
    return Limits::max();
  return x <= static_cast<double>(Limits::min()) ? Limits::min()
                                                 : static_cast<Int>(x);
}

double norm(double x, double y, double z, double w = 0) {
  return std::hypot(std::hypot(x, y), std::hypot(z, w));
}

/// The functions that exist at both widths. They all compute in double.
template <typename F>
constexpr void defineReal(Table &table, const Name &f) {
#define UNARY(name, value)                                                     \
  Define<F(F)>::as(table, #name + f, [](double x) { return value; })
#define BINARY(name, value)                                                    \
  Define<F(F, F)>::as(table, #name + f,                                        \
                      [](double x, double y) { return value; })
#define FROM_LIBM(name) UNARY(name, ::name(x))
  FROM_LIBM(acos);
  FROM_LIBM(acosh);
  FROM_LIBM(asin);
  FROM_LIBM(asinh);
  FROM_LIBM(atan);
  FROM_LIBM(atanh);
  FROM_LIBM(cbrt);
  FROM_LIBM(ceil);
  FROM_LIBM(cos);
  FROM_LIBM(cosh);
  FROM_LIBM(erf);
  FROM_LIBM(erfc);
  FROM_LIBM(exp);
  FROM_LIBM(exp10);
  FROM_LIBM(exp2);
  FROM_LIBM(expm1);
  FROM_LIBM(fabs);
  FROM_LIBM(floor);
  FROM_LIBM(j0);
  FROM_LIBM(j1);
  FROM_LIBM(lgamma);
  FROM_LIBM(log);
  FROM_LIBM(log10);
  FROM_LIBM(log1p);
  FROM_LIBM(log2);
  FROM_LIBM(logb);
  FROM_LIBM(nearbyint);
  FROM_LIBM(rint);
  FROM_LIBM(round);
  FROM_LIBM(sin);
  FROM_LIBM(sinh);
  FROM_LIBM(sqrt);
  FROM_LIBM(tan);
  FROM_LIBM(tanh);
  FROM_LIBM(tgamma);
  FROM_LIBM(trunc);
  FROM_LIBM(y0);
  FROM_LIBM(y1);
  UNARY(rsqrt, 1 / std::sqrt(x));
  UNARY(rcbrt, 1 / std::cbrt(x));
  UNARY(sinpi, special::sinPi(x));
  UNARY(cospi, special::cosPi(x));
  UNARY(erfinv, special::erfInverse(x));
  UNARY(erfcinv, special::erfcInverse(x));
  UNARY(erfcx, special::erfcScaled(x));
  UNARY(normcdf, std::erfc(-x / sqrt2) / 2);
  UNARY(normcdfinv, -sqrt2 * special::erfcInverse(2 * x));
  UNARY(cyl_bessel_i0, special::besselI(0, x));
  UNARY(cyl_bessel_i1, special::besselI(1, x));
  BINARY(atan2, std::atan2(x, y));
  BINARY(copysign, std::copysign(x, y));
  BINARY(fdim, std::fdim(x, y));
  BINARY(fmod, std::fmod(x, y));
  BINARY(hypot, std::hypot(x, y));
  BINARY(rhypot, 1 / std::hypot(x, y));
  BINARY(pow, std::pow(x, y));
  BINARY(remainder, std::remainder(x, y));
#undef FROM_LIBM
#undef BINARY
#undef UNARY
  auto fused = [](F x, F y, F z) { return std::fma(x, y, z); };
  auto scale = [](F x, int n) { return std::ldexp(x, n); };
  Define<F(F, F, F)>::as(table, "fma" + f, fused);
  Define<F(F, F, F)>::inEachMode(table, "fma" + f, fused);
  Define<F(F, int)>::as(table, "ldexp" + f, scale);
  Define<F(F, int)>::as(table, "scalbn" + f, scale);
  Define<F(F, int)>::as(table, "powi" + f,
                        [](double x, int n) { return std::pow(x, n); });
  Define<F(int, F)>::as(table, "jn" + f,
                        [](int n, double x) { return ::jn(n, x); });
  Define<F(int, F)>::as(table, "yn" + f,
                        [](int n, double x) { return ::yn(n, x); });
  Define<F(F, F)>::as(table, "nextafter" + f,
                      [](F x, F y) { return std::nextafter(x, y); });
  Define<F(F, F, F)>::as(table, "norm3d" + f,
                         [](auto... x) { return norm(x...); });
  Define<F(F, F, F)>::as(table, "rnorm3d" + f,
                         [](auto... x) { return 1 / norm(x...); });
  Define<F(F, F, F, F)>::as(table, "norm4d" + f,
                            [](auto... x) { return norm(x...); });
  Define<F(F, F, F, F)>::as(table, "rnorm4d" + f,
                            [](auto... x) { return 1 / norm(x...); });
  Define<int(F)>::as(table, "ilogb" + f, [](F x) { return std::ilogb(x); });
  Define<int64_t(F)>::as(table, "llrint" + f,
                         [](F x) { return saturate<int64_t>(std::rint(x)); });
  Define<int64_t(F)>::as(table, "llround" + f,
                         [](F x) { return saturate<int64_t>(std::round(x)); });

  Name letter = sizeof(F) == 4 ? "f" : "d";
  Define<int(F)>::as(table, "isinf" + letter,
                     [](F x) { return std::isinf(x); });
  Define<int(F)>::as(table, "isnan" + letter,
                     [](F x) { return std::isnan(x); });
  Define<int(F)>::as(table, "signbit" + letter,
                     [](F x) { return std::signbit(x); });
  Define<int(F)>::as(table, sizeof(F) == 8 ? "isfinited" : "finitef",
                     [](F x) { return std::isfinite(x); });
  Define<F(F, F)>::inEachMode(table, letter + "add",
                              [](F x, F y) { return x + y; });
  Define<F(F, F)>::inEachMode(table, letter + "sub",
                              [](F x, F y) { return x - y; });
  Define<F(F, F)>::inEachMode(table, letter + "mul",
                              [](F x, F y) { return x * y; });
  Define<F(F, F)>::inEachMode(table, letter + "div",
                              [](F x, F y) { return x / y; });
  Define<F(F)>::inEachMode(table, letter + "rcp", [](F x) { return 1 / x; });
  Define<F(F)>::inEachMode(table, letter + "sqrt",
                           [](F x) { return std::sqrt(x); });
}

template <typename Int>
constexpr void defineConversions(Table &table, const Name &name) {
  auto toInteger = [](double x) { return saturate<Int>(std::nearbyint(x)); };
  auto same = [](Int x) { return x; };
  Define<Int(float)>::inEachMode(table, "float2" + name, toInteger);
  Define<Int(double)>::inEachMode(table, "double2" + name, toInteger);
  Define<float(Int)>::inEachMode(table, name + "2float", same);
  Define<double(Int)>::inEachMode(table, name + "2double", same);
}

template <typename U>
constexpr void defineBitwise(Table &table, const Name &suffix) {
  Define<int(U)>::as(table, "clz" + suffix,
                     [](U x) { return std::countl_zero(x); });
  Define<int(U)>::as(table, "popc" + suffix,
                     [](U x) { return std::popcount(x); });
  Define<int(U)>::as(table, "ffs" + suffix,
                     [](U x) { return x ? std::countr_zero(x) + 1 : 0; });
  Define<U(U)>::as(table, "brev" + suffix,
                   [](U x) { return llvm::reverseBits(x); });
  Define<U(U)>::as(table, suffix + "abs",
                   [](U x) { return std::countl_one(x) ? -x : x; });
}

template <typename Int, typename Long, typename Wide>
constexpr void defineInteger(Table &table, const Name &u) {
  Define<Int(Int, Int)>::as(table, u + "hadd",
                            [](Long x, Long y) { return (x + y) >> 1; });
  Define<Int(Int, Int)>::as(table, u + "rhadd",
                            [](Long x, Long y) { return (x + y + 1) >> 1; });
  Define<Int(Int, Int)>::as(table, u + "mulhi",
                            [](Long x, Long y) { return (x * y) >> 32; });
  Define<Long(Long, Long)>::as(table, u + "mul64hi",
                               [](Wide x, Wide y) { return (x * y) >> 64; });
  Define<Int(Int, Int)>::as(table, u + "mul24", [](Int x, Int y) {
    return static_cast<Long>(x << 8 >> 8) * static_cast<Long>(y << 8 >> 8);
  });
  Define<Int(Int, Int, uint32_t)>::as(
      table, u + "sad",
      [](Long x, Long y, Long z) { return (x > y ? x - y : y - x) + z; });
}

constexpr void defineReinterpretations(Table &table) {
  auto same = [](uint64_t x, uint64_t, uint64_t, uint64_t) { return x; };
  for (Name integer : {"int", "uint"}) {
    add(table, "float_as_" + integer, {"if"}, same);
    add(table, integer + "_as_float", {"fi"}, same);
  }
  add(table, "double_as_longlong", {"ld"}, same);
  add(table, "longlong_as_double", {"dl"}, same);
  Define<int(double)>::as(table, "double2loint",
                          [](double x) { return std::bit_cast<uint64_t>(x); });
  Define<int(double)>::as(table, "double2hiint", [](double x) {
    return std::bit_cast<uint64_t>(x) >> 32;
  });
  Define<double(uint32_t, uint32_t)>::as(
      table, "hiloint2double", [](uint64_t high, uint64_t low) {
        return std::bit_cast<double>(high << 32 | low);
      });
  Define<uint32_t(uint32_t, uint32_t, uint32_t)>::as(
      table, "byte_perm", [](uint64_t x, uint64_t y, uint32_t picks) {
        uint64_t result = 0;
        for (int byte = 0; byte < 4; ++byte)
          result |= ((y << 32 | x) >> 8 * (picks >> 4 * byte & 7) & 0xFF)
                    << 8 * byte;
        return result;
      });
}

constexpr Table makeTable() {
  Table table{};
  defineReal<float>(table, "f");
  defineReal<double>(table, "");
  defineConversions<int32_t>(table, "int");
  defineConversions<uint32_t>(table, "uint");
  defineConversions<int64_t>(table, "ll");
  defineConversions<uint64_t>(table, "ull");
  defineBitwise<uint32_t>(table, "");
  defineBitwise<uint64_t>(table, "ll");
  defineInteger<int32_t, int64_t, __int128_t>(table, "");
  defineInteger<uint32_t, uint64_t, __uint128_t>(table, "u");
  defineReinterpretations(table);
  Define<float(double)>::inEachMode(table, "double2float",
                                    [](double x) { return x; });
  Define<float(float)>::as(table, "saturatef", [](float x) {
    return std::fmin(std::fmax(x, 0.F), 1.F);
  });
  // An approximation may as well be exact.
  auto alias = [&](const Name &name, const Name &exact) {
    auto entry = std::ranges::find(
        table.all(), ("__nv_" + exact).view(),
        [](const LibdeviceEntry &entry) { return entry.name.data(); });
    add(table, name, entry->signature, entry->call);
  };
  for (Name name : {"cosf", "exp10f", "expf", "log10f", "log2f", "logf", "powf",
                    "sinf", "tanf"})
    alias("fast_" + name, name);
  alias("fast_fdividef", "fdiv_rn");
  alias("frsqrt_rn", "rsqrtf");
  alias("rcp64h", "drcp_rn");
  return table;
}

} // namespace

constinit const LibdeviceTable kLibdeviceTable = makeTable();

} // namespace anytile
