// Each thread appends up to three items; which wave or turn comes first is left open.
RWStructuredBuffer<uint> count;
RWStructuredBuffer<float2> items;

[numthreads(32, 1, 1)]
void main(uint thread : SV_GroupIndex)
{
    for (uint turn = 0; turn < thread % 4; turn++)
    {
        float weight = 1;
        if (thread % 3 == 0)
            weight = 0.1 * thread;
        uint lanes = WaveActiveCountBits(true);
        uint start = 0;
        if (WaveIsFirstLane())
            InterlockedAdd(count[0], lanes, start);
        items[WaveReadLaneFirst(start) + WavePrefixCountBits(true)] = float2(weight, turn);
    }
}
