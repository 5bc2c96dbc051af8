// Vec3 and Mat3 for kernels, which have no operators. On the host they are core's own types. The
// dot and cross products are `inner` and `crossed`, since OpenCL reserves the usual names.
#pragma once

#include "harker/core/vector.h"
#include "harker/device/dialect.h"

HK_BEGIN

#ifdef HK_ON_DEVICE
#define kPi 3.141592653589793
HK_STRUCT(Vec3) { double x, y, z; };
HK_STRUCT(Mat3) { Vec3 rows[3]; };
#endif

HK_FUNCTION Vec3 vec(double x, double y, double z) {
  const Vec3 v = {x, y, z};
  return v;
}
HK_FUNCTION Vec3 plus(Vec3 a, Vec3 b) { return vec(a.x + b.x, a.y + b.y, a.z + b.z); }
HK_FUNCTION Vec3 minus(Vec3 a, Vec3 b) { return vec(a.x - b.x, a.y - b.y, a.z - b.z); }
HK_FUNCTION Vec3 times(Vec3 v, double f) { return vec(v.x * f, v.y * f, v.z * f); }
HK_FUNCTION double inner(Vec3 a, Vec3 b) { return a.x * b.x + a.y * b.y + a.z * b.z; }
HK_FUNCTION Vec3 crossed(Vec3 a, Vec3 b) {
  return vec(a.y * b.z - a.z * b.y, a.z * b.x - a.x * b.z, a.x * b.y - a.y * b.x);
}
HK_FUNCTION double length_of(Vec3 v) { return sqrt(inner(v, v)); }
HK_FUNCTION Vec3 unit_of(Vec3 v) { return times(v, 1 / length_of(v)); }
HK_FUNCTION Vec3 applied(Mat3 m, Vec3 v) {
  return vec(inner(m.rows[0], v), inner(m.rows[1], v), inner(m.rows[2], v));
}

HK_END
