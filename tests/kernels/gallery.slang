// One wave op of each family, and something for each pane of the screen.
RWStructuredBuffer<uint> results;
groupshared uint totals[32];

struct Pair { uint key; float2 weights; };

uint twice(uint x)
{
    if (x == 3)
        return 0;
    return x * 2;
}

[MaximallyReconverges]
[numthreads(128, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint lane = WaveGetLaneIndex();
    Pair pair = { lane % 3, float2(lane, 0.5) };
    uint scan = 0;
    if (lane % 4 != 1)
        scan = WavePrefixSum(lane);
    else
        scan = twice(lane);
    uint2 pairs = WaveActiveSum(uint2(1, lane));
    uint4 odd = WaveActiveBallot(lane % 2 == 1);
    uint next = WaveReadLaneAt(lane * 10, (lane + 1) % WaveGetLaneCount());
    uint swaps = QuadReadAcrossX(lane) + QuadReadAcrossY(lane) + QuadReadAcrossDiagonal(lane);
    uint4 peers = WaveMatch(pair.key);
    uint rank = WaveMultiPrefixSum(1u, peers);
    for (uint turn = 0; turn < lane % 4; turn++)
        scan += WaveActiveCountBits(true);
    if (WaveIsFirstLane())
        totals[thread / WaveGetLaneCount()] = pairs.x;
    GroupMemoryBarrierWithGroupSync();
    if (lane == 2)
        return;
    results[thread] = totals[0] + scan + odd.x + next + swaps + rank + QuadReadLaneAt(lane, 2);
}
