//TEST:COMPARE_COMPUTE:-vk -compute -output-using-type

// Divergence and reconvergence. A wave op sees only the lanes that are active, so the same call
// gives the sum of the odd values in one branch, of the even values in the other, and of all of
// them once the lanes have rejoined.
//
// Step through it, and watch the mask beside each line. `why 1` tells why lane 1 is off.

//TEST_INPUT:ubuffer(data=[3 8 1 6 6 9 4 7 2 5 11 10 13 12 14 1 20 3 3 8 15 16 17 2 4 4 19 21 6 7 18 5], stride=4):name=values
StructuredBuffer<uint> values;
//TEST_INPUT:ubuffer(data=[0 0 0], stride=4):out,name=totals
RWStructuredBuffer<uint> totals;

[MaximallyReconverges]
[numthreads(32, 1, 1)]
void computeMain(uint thread : SV_GroupIndex)
{
    uint value = values[thread];
    if (value % 2 == 1)
    {
        uint odd = WaveActiveSum(value);
        if (WaveIsFirstLane())
            InterlockedAdd(totals[0], odd);
    }
    else
    {
        uint even = WaveActiveSum(value);
        if (WaveIsFirstLane())
            InterlockedAdd(totals[1], even);
    }
    uint both = WaveActiveSum(value);
    if (WaveIsFirstLane())
        InterlockedAdd(totals[2], both);
}
