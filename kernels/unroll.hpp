// Arrays stay in registers only where the loops over them are unrolled. A GPU thread has several loads in flight,
// and the loop around them can become vector code, only then too.
#pragma once

#define SIGNET_PRAGMA(text) _Pragma(#text)
#ifdef __CUDACC__
#define SIGNET_UNROLL(count) SIGNET_PRAGMA(unroll count)
#define SIGNET_UNROLL_ALL SIGNET_PRAGMA(unroll)
#else
#define SIGNET_UNROLL(count) SIGNET_PRAGMA(GCC unroll count)
#define SIGNET_UNROLL_ALL SIGNET_UNROLL(32)
#endif
