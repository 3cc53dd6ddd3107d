//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type
//TEST_INPUT:ubuffer(count=64, stride=4):out,name=sums
RWStructuredBuffer<uint> sums;

groupshared uint waveTotals[16];

// A running total over the workgroup. It has a bug: see docs/tutorial.md.
[numthreads(64, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint value = thread % 7 + 1;
    uint lanes = WaveGetLaneCount();
    uint wave = thread / lanes;

    uint inWave = WavePrefixSum(value);
    if (WaveGetLaneIndex() == lanes - 1)
        waveTotals[wave] = inWave;
    GroupMemoryBarrierWithGroupSync();

    uint before = 0;
    for (uint earlier = 0; earlier < wave; earlier++)
        before += waveTotals[earlier];
    sums[thread] = before + inWave + value;
}
