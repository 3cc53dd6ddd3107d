// The mean of 256 floats and the sum of their squares, stored as raw words. Rounding differs with
// the wave size.
RWByteAddressBuffer moments;
groupshared float2 partial[64];

[numthreads(256, 1, 1)]
void main(uint thread : SV_GroupIndex)
{
    float value = sin(thread * 0.37) * 100 + 3;
    float2 sums = WaveActiveSum(float2(value, value * value));
    if (WaveIsFirstLane())
        partial[thread / WaveGetLaneCount()] = sums;
    GroupMemoryBarrierWithGroupSync();
    if (thread == 0)
    {
        float2 all = 0;
        for (uint wave = 0; wave < 256 / WaveGetLaneCount(); wave++)
            all += partial[wave];
        moments.Store2(0, asuint(float2(all.x / 256, all.y)));
    }
}
