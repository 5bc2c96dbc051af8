// What follows either back end's prelude.

// The precision of a program that is built in both.
#ifdef HK_DOUBLE
typedef double Real;
#else
typedef float Real;
#endif
#define HK_REAL_FUNCTION HK_FUNCTION
