// Writes what narrow.ptx should give, by the host code of the CUDA toolkit's headers.
#include <cuda_fp4.h>
#include <cuda_fp6.h>
#include <cuda_fp8.h>

#include <cstdint>
#include <cstdio>
#include <cstring>

template <typename To, typename From> static To cast(From from) {
    To to;
    std::memcpy(static_cast<void *>(&to), &from, sizeof to);
    return to;
}

int main() {
    for (uint32_t i = 0; i < 3 << 16; i++) {
        const uint32_t bits = (i << 16) + (i >> 16) - 1;
        const float2 pair = {1.5F, cast<float>(bits)};
        const auto halves = cast<__nv_bfloat162_raw>(i << 16 | 0x4040);
        const uint32_t words[] = {
            __nv_cvt_float2_to_fp4x2(pair, __NV_E2M1, cudaRoundNearest),
            __nv_cvt_float2_to_fp6x2(pair, __NV_E2M3, cudaRoundNearest),
            __nv_cvt_float2_to_fp6x2(pair, __NV_E3M2, cudaRoundNearest),
            __nv_cvt_float2_to_e8m0x2(pair, __NV_NOSAT, cudaRoundZero),
            __nv_cvt_float2_to_e8m0x2(pair, __NV_NOSAT, cudaRoundPosInf),
            __nv_cvt_float2_to_e8m0x2(pair, __NV_SATFINITE, cudaRoundZero),
            __nv_cvt_float2_to_e8m0x2(pair, __NV_SATFINITE, cudaRoundPosInf),
            __nv_cvt_bfloat162raw_to_e8m0x2(halves, __NV_SATFINITE, cudaRoundPosInf),
            cast<uint32_t>(__nv_cvt_fp4x2_to_halfraw2(i & 0xff, __NV_E2M1)),
            cast<uint32_t>(__nv_cvt_fp6x2_to_halfraw2(i & 0x3f3f, __NV_E2M3)),
            cast<uint32_t>(__nv_cvt_fp6x2_to_halfraw2(i & 0x3f3f, __NV_E3M2)),
            cast<uint32_t>(__nv_cvt_e8m0x2_to_bf162raw(i & 0xffff)),
        };
        std::fwrite(words, sizeof words, 1, stdout);
    }
}
