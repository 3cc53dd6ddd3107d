//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// A prefix sum over a workgroup, at any wave size. Each wave scans its own lanes, the waves leave
// their totals in groupshared memory, and after a barrier each adds those of the waves before it.
//
// Try `wave 1`, then `origin sums[40]`. Run it with --wave-size 8, or take the barrier out and
// read the finding.

//TEST_INPUT:ubuffer(count=64, stride=4):out,name=sums
RWStructuredBuffer<uint> sums;

static const uint THREADS = 64;
// A wave has at least four lanes.
groupshared uint waveTotals[THREADS / 4];

[numthreads(THREADS, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint value = thread % 7 + 1;
    uint wave = thread / WaveGetLaneCount();

    uint inWave = WavePrefixSum(value) + value;
    uint total = WaveActiveSum(value);
    if (WaveIsFirstLane())
        waveTotals[wave] = total;
    GroupMemoryBarrierWithGroupSync();

    uint before = 0;
    for (uint earlier = 0; earlier < wave; earlier++)
        before += waveTotals[earlier];
    sums[thread] = before + inWave;
}
