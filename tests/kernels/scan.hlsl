// An inclusive prefix sum over each workgroup, of the odd values alone.
StructuredBuffer<uint> values : register(t0);
RWStructuredBuffer<uint> sums : register(u0);
groupshared uint totals[16];

[numthreads(64, 1, 1)]
void main(uint3 id : SV_DispatchThreadID, uint thread : SV_GroupIndex)
{
    uint value = values[id.x];
    uint wave = thread / WaveGetLaneCount();
    unsigned int own = value * (value & 1);
    uint total = WaveActiveSum(own);
    uint prefix = WavePrefixSum(own);
    if ((value & 1) == 0)
        own = WaveActiveMin(own);
    if (WaveGetLaneIndex() == 0)
        totals[wave] = total;
    GroupMemoryBarrierWithGroupSync();
    for (uint earlier = 0; earlier < wave; earlier++)
        prefix += totals[earlier];
    sums[id.x] = prefix + own;
}
