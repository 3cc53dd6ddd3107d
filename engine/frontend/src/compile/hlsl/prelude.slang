// What dxc has and slangc lacks. Without these overloads slangc converts the arguments, and computes other results.

vector<bool, N> WaveActiveAllEqual<T : __BuiltinType, let N : int>(vector<T, N> value)
{
    vector<bool, N> equal;
    [ForceUnroll] for (int i = 0; i < N; i++) equal[i] = WaveActiveAllEqual(value[i]);
    return equal;
}

matrix<bool, R, C> WaveActiveAllEqual<T : __BuiltinType, let R : int, let C : int>(matrix<T, R, C> value)
{
    matrix<bool, R, C> equal;
    [ForceUnroll] for (int i = 0; i < R; i++) equal[i] = WaveActiveAllEqual(value[i]);
    return equal;
}

// The type of the value decides whether the comparison is signed.
#define WAVEDBG_ORDERED(NAME, NAME64) \
    void NAME(uint at, int value) { ::NAME(__getEquivalentStructuredBuffer<int>(this)[at / 4], value); } \
    void NAME(uint at, int value, out uint old) \
    { \
        int found; \
        ::NAME(__getEquivalentStructuredBuffer<int>(this)[at / 4], value, found); \
        old = found; \
    } \
    void NAME64(uint at, uint64_t value) { ::NAME(__getEquivalentStructuredBuffer<uint64_t>(this)[at / 8], value); }

extension RWByteAddressBuffer
{
    WAVEDBG_ORDERED(InterlockedMin, InterlockedMin64)
    WAVEDBG_ORDERED(InterlockedMax, InterlockedMax64)
}

// slangc takes a lowest level only together with a residency code.
extension<T : ITexelElement, Shape : __ITextureShape, let isArray : int, let samples : int, let isShadow : int, let format : int>
    _Texture<T, Shape, isArray, 0, samples, 0, isShadow, 0, format>
{
    [ForceInline] T SampleBias(SamplerState state, vector<float, Shape.dimensions + isArray> at, float bias,
        constexpr vector<int, Shape.planeDimensions> offset, float lowest)
    {
        return spirv_asm {
            OpCapability MinLod;
            %both : __sampledImageType(this) = OpSampledImage $this $state;
            %texel : __sampledType(T) = OpImageSampleImplicitLod %both $at Bias|ConstOffset|MinLod $bias $offset $lowest;
            __truncate $$T result __sampledType(T) %texel;
        };
    }

    [ForceInline] float SampleCmp(SamplerComparisonState state, vector<float, Shape.dimensions + isArray> at, float against,
        constexpr vector<int, Shape.planeDimensions> offset, float lowest)
    {
        return spirv_asm {
            OpCapability MinLod;
            %both : __sampledImageType(this) = OpSampledImage $this $state;
            result : $$float = OpImageSampleDrefImplicitLod %both $at $against ConstOffset|MinLod $offset $lowest;
        };
    }
}
