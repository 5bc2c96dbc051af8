// Double precision in integer arithmetic, for OpenCL devices that have none. lower_doubles() turns
// a program's doubles into calls of these functions. +, -, *, / and sqrt round to nearest even as
// IEEE 754 asks, and so give the CPU's bits. The other functions are good to about 1e-15.

#define F64_SIGN 0x8000000000000000UL
#define F64_INFINITY 0x7ff0000000000000UL
#define F64_NAN 0x7ff8000000000000UL

// A finite number is (-1)^sign mantissa 2^exponent, where the mantissa is an integer.
static inline ulong f64_mantissa(ulong a) { return (a & 0xfffffffffffffUL) | ((a & F64_INFINITY) != 0 ? 1UL << 52 : 0); }
static inline int f64_exponent(ulong a) { return max((int)(a >> 52 & 0x7ff), 1) - 1075; }
static inline bool f64_is_zero(ulong a) { return a << 1 == 0; }
static inline bool f64_is_finite(ulong a) { return (a & ~F64_SIGN) < F64_INFINITY; }
static inline bool f64_is_nan(ulong a) { return (a & ~F64_SIGN) > F64_INFINITY; }

// Shifts right, and keeps in the lowest ("sticky") bit whether anything was lost.
static inline ulong f64_shift_sticky(ulong m, int by) {
  if (by >= 64) return m != 0;
  return m >> by | (m >> by << by != m);
}

// Rounds m 2^exponent. If the lowest bit of m is sticky, m must have at least 55 bits.
static ulong f64_round(ulong sign, int exponent, ulong m) {
  if (m == 0) return sign;
  const int zeros = (int)clz(m);
  const int biased = exponent - zeros + 1086;
  if (biased >= 2047) return sign | F64_INFINITY;
  m = f64_shift_sticky(m << zeros, max(1 - biased, 0));
  const ulong kept = (m >> 11) + ((m & 0x7ff) + (m >> 11 & 1) > 0x400);
  // The leading bit, and a carry out of the mantissa, each raise the exponent by one.
  return sign | (((ulong)max(biased - 1, 0) << 52) + kept);
}

static ulong f64_add(ulong first, ulong second) {
  const ulong a = first << 1 >= second << 1 ? first : second;
  const ulong b = a ^ first ^ second;
  if (!f64_is_finite(a)) return (a ^ b) == F64_SIGN ? F64_NAN : a;
  const ulong larger = f64_mantissa(a) << 10;
  const ulong smaller = f64_shift_sticky(f64_mantissa(b) << 10, f64_exponent(a) - f64_exponent(b));
  const ulong sum = ((a ^ b) & F64_SIGN) != 0 ? larger - smaller : larger + smaller;
  return f64_round((sum != 0 ? a : a & b) & F64_SIGN, f64_exponent(a) - 10, sum);
}

static inline ulong f64_subtract(ulong a, ulong b) { return f64_add(a, b ^ F64_SIGN); }

static ulong f64_multiply(ulong a, ulong b) {
  const ulong sign = (a ^ b) & F64_SIGN;
  if (!f64_is_finite(a) || !f64_is_finite(b)) {
    return f64_is_nan(a) || f64_is_nan(b) || f64_is_zero(a) || f64_is_zero(b) ? F64_NAN : sign | F64_INFINITY;
  }
  const int lift_a = (int)clz(f64_mantissa(a)), lift_b = (int)clz(f64_mantissa(b));
  const ulong p = f64_mantissa(a) << lift_a, q = f64_mantissa(b) << lift_b;
  return f64_round(sign, f64_exponent(a) + f64_exponent(b) + 64 - lift_a - lift_b, mul_hi(p, q) | (p * q != 0));
}

static ulong f64_divide(ulong a, ulong b) {
  const ulong sign = (a ^ b) & F64_SIGN;
  const bool is_huge = !f64_is_finite(a) || f64_is_zero(b), is_nil = f64_is_zero(a) || !f64_is_finite(b);
  if (f64_is_nan(a) || f64_is_nan(b) || (is_huge && is_nil)) return F64_NAN;
  if (is_huge || is_nil) return is_huge ? sign | F64_INFINITY : sign;
  const int lift_a = (int)clz(f64_mantissa(a)) - 1, lift_b = (int)clz(f64_mantissa(b)) - 1;
  const ulong divisor = f64_mantissa(b) << lift_b;
  ulong rest = f64_mantissa(a) << lift_a, quotient = 0;
  for (int bit = 0; bit < 57; ++bit) {
    quotient = quotient << 1 | (rest >= divisor);
    rest = (rest >= divisor ? rest - divisor : rest) << 1;
  }
  return f64_round(sign, f64_exponent(a) - lift_a - f64_exponent(b) + lift_b - 57, quotient << 1 | (rest != 0));
}

// An integer that sorts as the number does.
static inline long f64_rank(ulong a) { return (a & F64_SIGN) != 0 ? -(long)(a ^ F64_SIGN) : (long)a; }
static inline bool f64_are_ordered(ulong a, ulong b) { return !f64_is_nan(a) && !f64_is_nan(b); }
static inline bool f64_less(ulong a, ulong b) { return f64_are_ordered(a, b) && f64_rank(a) < f64_rank(b); }
static inline bool f64_greater(ulong a, ulong b) { return f64_less(b, a); }
static inline bool f64_at_most(ulong a, ulong b) { return f64_are_ordered(a, b) && f64_rank(a) <= f64_rank(b); }
static inline bool f64_at_least(ulong a, ulong b) { return f64_at_most(b, a); }
static inline bool f64_equal(ulong a, ulong b) { return f64_are_ordered(a, b) && f64_rank(a) == f64_rank(b); }
static inline bool f64_unequal(ulong a, ulong b) { return !f64_equal(a, b); }

static ulong f64_from_long(long n) { return f64_round(n < 0 ? F64_SIGN : 0, 0, abs(n)); }

static long f64_to_long(ulong a) {
  const int exponent = f64_exponent(a);
  const long size = (long)(f64_mantissa(a) << clamp(exponent, 0, 10) >> clamp(-exponent, 0, 63));
  return (a & F64_SIGN) != 0 ? -size : size;
}

static ulong f64_from_float(float x) {
  const ulong sign = (ulong)(as_uint(x) >> 31) << 63, fraction = as_uint(x) & 0x7fffff;
  const int biased = (int)(as_uint(x) >> 23 & 0xff);
  if (biased == 0xff) return sign | F64_INFINITY | fraction << 29;
  return f64_round(sign, max(biased, 1) - 150, biased != 0 ? fraction | 0x800000 : fraction);
}

static float f64_to_float(ulong a) {
  const float size = f64_is_nan(a) ? NAN : ldexp((float)f64_mantissa(a), clamp(f64_exponent(a), -250, 128));
  return (a & F64_SIGN) != 0 ? -size : size;
}

// The rest stand in for the built-in functions of the same names, and are themselves lowered.

static double f64_sqrt(double x) {
  const ulong a = as_ulong(x);
  if (f64_is_zero(a) || a >= F64_INFINITY) return f64_is_zero(a) || a == F64_INFINITY ? x : as_double(F64_NAN);
  int lift = (int)clz(f64_mantissa(a));
  lift -= (f64_exponent(a) - lift) & 1;
  ulong digits = f64_mantissa(a) << lift, rest = 0, root = 0;
  for (int bit = 0; bit < 56; ++bit) {
    const ulong trial = root << 2 | 1;
    rest = rest << 2 | digits >> 62;
    digits <<= 2;
    root = root << 1 | (rest >= trial);
    rest -= rest >= trial ? trial : 0;
  }
  return as_double(f64_round(0, (f64_exponent(a) - lift - 50) / 2, root << 1 | (rest != 0)));
}

static inline double f64_fabs(double x) { return as_double(as_ulong(x) & ~F64_SIGN); }
static inline double f64_min(double x, double y) { return y < x ? y : x; }
static inline double f64_max(double x, double y) { return x < y ? y : x; }

// From 2^52 on, doubles are whole numbers.
static double f64_rint(double x) {
  const double whole = 4503599627370496.0;
  return fabs(x) < whole ? as_double(as_ulong(fabs(x) + whole - whole) | (as_ulong(x) & F64_SIGN)) : x;
}
static double f64_floor(double x) {
  const double nearest = rint(x);
  return nearest > x ? nearest - 1 : nearest;
}
static inline double f64_ceil(double x) { return -floor(-x); }

// The sum of x^n first! / (first + step n)! up to n = terms. Scaled by its last factorial, it has whole
// coefficients and needs only one division.
static double f64_taylor(double x, int step, int first, int terms) {
  double sum = 1;
  long coefficient = 1;
  for (int n = first + step * terms; n > first; --n) {
    coefficient *= n;
    if ((n - 1 - first) % step == 0) sum = sum * x + coefficient;
  }
  return sum / coefficient;
}

// Arguments are reduced by constants in two parts, of which the first has few bits (Cody and Waite
// 1980, Software Manual for the Elementary Functions).
static double f64_exp(double x) {
  if (!(fabs(x) < 800)) return x < 0 ? 0.0 : x * 1e308;
  const double twos = rint(x * 1.4426950408889634);
  const ulong rest = as_ulong(f64_taylor(x - twos * 0.6931471803691238 - twos * 1.9082149292705877e-10, 1, 0, 13));
  return as_double(f64_round(0, f64_exponent(rest) + (int)twos, f64_mantissa(rest)));
}

// sin(x + quarters pi / 2), for |x| up to 1e6.
static double f64_shifted_sine(double x, int quarters) {
  const double turns = rint(x * 0.6366197723675814);
  const double rest = x - turns * 1.5707963267341256 - turns * 6.077100506506192e-11;
  const int quadrant = ((int)turns + quarters) & 3;
  const double series = f64_taylor(-rest * rest, 2, 1 - quadrant % 2, 8);
  const double size = quadrant % 2 == 0 ? rest * series : series;
  return quadrant < 2 ? size : -size;
}
static inline double f64_sin(double x) { return f64_shifted_sine(x, 0); }
static inline double f64_cos(double x) { return f64_shifted_sine(x, 1); }

// The error of the angle in single precision is so small that it equals its own tangent.
static double f64_atan2(double y, double x) {
  const double rough = atan2((float)y, (float)x);
  const double cosine = cos(rough), sine = sin(rough);
  return x == 0 && y == 0 ? rough : rough + (y * cosine - x * sine) / (x * cosine + y * sine);
}

// For x >= 0, and good to 1e-15 in absolute terms. Small x take the Maclaurin series of erf, and the
// others the trapezoid rule with a step of 1/2 (Matta and Reichel 1971, Math. Comp. 25, 339).
static double f64_erfc(double x) {
  const double squared = x * x;
  if (x < 0.5) {
    double sum = 0;
    for (int n = 11; n >= 0; --n) sum = (n + 1 - sum * squared * (2 * n + 1)) / ((n + 1) * (2 * n + 1));
    return 1 - 1.1283791670955126 * x * sum;
  }
  double above = 0.5, below = squared, weight = 1, ratio = 0.7788007830714049;
  for (int n = 1; n <= 12; ++n) {
    const double next = squared + 0.25 * n * n;
    weight *= ratio;
    ratio *= 0.6065306597126334;
    above = above * next + weight * below;
    below *= next;
  }
  const double pole = x < 6 ? 2 / (1 - exp(12.566370614359172 * x)) : 0.0;
  return 0.3183098861837907 * x * exp(-squared) * above / below + pole;
}
