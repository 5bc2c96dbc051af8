// The part of the kernel dialect that follows either back end's prelude.

// Real is the precision of a program that is built both with and without doubles.
#ifdef HK_DOUBLE
typedef double Real;
#else
typedef float Real;
#endif
#define HK_REAL_FUNCTION HK_FUNCTION
